"""Reordering and rewriting the values of $THETA. Labels and comments travel with their values."""

import re
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from nmgen.editing.draft import Draft
from nmgen.editing.refusal import Reason
from nmgen.editing.splicing import comment_span
from nmgen.model.parameters import Theta, read_thetas
from nmgen.syntax.parameter_terms import parse_terms
from nmgen.syntax.problem import Problem
from nmgen.syntax.records import CodeRecord, ThetaRecord
from nmgen.syntax.source import Span, line_end, line_start

SHARED = "(for several THETAs, in their old order)"
_NUMBERED = re.compile(r"(?i);[; ]*[\[(]?(TH(?:ETA)?[ _(]?)?([0-9]{1,5})(?![0-9/%]|\.[0-9])")


class Entry(NamedTuple):
    """One THETA as text."""

    name: str  # its NONMEM 7.5 label, or ""
    value: str
    comment: str  # from its ";", or ""
    is_shared: bool  # the comment closes a line of several THETAs


# Gives a THETA of a problem another value or comment, or returns the entry that it was given.
Revise = Callable[[Problem, Theta, Entry], Entry]


def rewrite_thetas(draft: Draft, numbers: dict[int, int], revise: Revise) -> None:
    """Move THETA(old) to place `numbers[old]` in every problem, and in PsN's simulation model."""
    edits: dict[Span, str] = {}
    for view in draft.views:
        for problem in view.stream.problems:
            if not problem.has("THETA") and problem is not view.problem:
                continue
            if len(read_thetas(problem)) < len(numbers):
                message = "with the ;Sim_start sections flipped, this problem has fewer THETAs"
                first = (problem.records or draft.stream.records)[0]
                raise draft.refusal(Reason.NO_SAFE_PLACE, message, first.name_span)
            rewriter = _Rewriter(draft, problem, view.stream.text, numbers)
            for span, text in rewriter.edits(revise).items():
                is_split = "\n" in text and draft.simulation_section(span.start)
                if edits.setdefault(span, text) != text or is_split:
                    message = "this THETA cannot move, or take a line of its own, in ;Sim_start"
                    raise draft.refusal(Reason.NO_SAFE_PLACE, message, span)
    for span, text in edits.items():
        if text != span.of(draft.stream.text):
            draft.replace(span, text)


class _Rewriter:
    def __init__(self, draft: Draft, problem: Problem, text: str, numbers: dict[int, int]) -> None:
        self._draft = draft
        self._problem = problem
        self._text = text
        self._numbers = numbers
        self._all = read_thetas(problem)
        self._thetas = self._all[: len(numbers)]
        self._old = {new: old for old, new in numbers.items()}
        self._copies = [list(copies) for _, copies in groupby(self._all, lambda t: t.item)]
        self._lines: dict[int, list[Theta]] = {}
        for theta in self._all:
            self._lines.setdefault(line_end(text, theta.item.span.end), []).append(theta)

    def _neighbours(self, theta: Theta) -> list[Theta]:
        return self._lines[line_end(self._text, theta.item.span.end)]

    def _comment_span(self, theta: Theta) -> Span | None:
        is_last = self._neighbours(theta)[-1].item is theta.item
        return comment_span(self._text, theta.item.span.end) if is_last else None

    def _trimmed(self, span: Span) -> str:
        return re.sub(" +\n", "\n", span.of(self._text))  # a CR is a blank here

    def _entry(self, theta: Theta, copy: int) -> Entry:
        item = theta.item
        label, value = re.findall(r"(?s)^(?:(\w+) *=)? *(.*)", self._trimmed(item.span))[0]
        if item.count > 1 and item.bracket:
            tail = self._text[item.bracket.end : item.span.end]
            value = self._trimmed(item.bracket) + re.sub(r"(?i)^ ?X *[0-9]+", "", tail)
        name = (label or item.names[copy]) if copy < len(item.names) else ""
        span = self._comment_span(theta)
        comment = self._draft.stream.as_written(span).strip().lstrip("& ") if span else ""
        is_shared = bool(item.comment) and self._neighbours(theta)[0].item is not item
        return Entry(name, value, comment, is_shared)

    def edits(self, revise: Revise) -> dict[Span, str]:
        old = {t.index: self._entry(t, i) for copies in self._copies for i, t in enumerate(copies)}
        revised = old | {t.index: revise(self._problem, t, old[t.index]) for t in self._thetas}
        changed = {t.index for t in self._thetas if self._numbers[t.index] != t.index}
        changed |= {index for index, entry in old.items() if revised[index] != entry}
        edits = self._without_name_lists(changed)
        changed |= {
            n.index for t in self._thetas if t.index in changed for n in self._neighbours(t)
        }
        changed &= set(self._numbers)
        is_numbered = sum(self._number_in(old[t.index], t) is not None for t in self._thetas) > 1
        new = revised | {
            self._numbers[t.index]: self._recommented(t, revised[t.index], is_numbered)
            for t in self._thetas
            if t.index in changed
        }
        for copies in self._copies:
            if copies[0].index in changed:
                edits |= self._written(copies[-1], [new[theta.index] for theta in copies])
        self._require_labels_first(new)
        return edits | self._moved_headings()

    def _without_name_lists(self, changed: set[int]) -> dict[Span, str]:
        """Where NAMES(...) labels a record that changes, each value takes its own label."""
        edits: dict[Span, str] = {}
        for record in self._problem.find("THETA", ThetaRecord):
            # Once PsN has flipped its sections, a record may be unreadable.
            terms = [] if record.errors else parse_terms(record.body.of(self._text))
            lists = [t.span.shifted(record.body.start) for t in terms if t.keyword[:3] == "NAM"]
            inside = {t.index for t in self._all if t.item in record.items} if lists else set()
            if inside & changed:
                changed |= inside
                edits |= dict.fromkeys(lists, "")
        return edits

    @staticmethod
    def _number_in(entry: Entry, theta: Theta) -> re.Match[str] | None:
        found = _NUMBERED.match(entry.comment)
        return found if found and int(found[2]) == theta.index else None

    def _recommented(self, theta: Theta, entry: Entry, is_numbered: bool) -> Entry:
        """A comment that gives the THETA's number, or that is about a whole line, stays true."""
        comment = entry.comment
        if (found := self._number_in(entry, theta)) and (is_numbered or found[1]):
            comment = (
                f"{comment[: found.start(2)]}{self._numbers[theta.index]}{comment[found.end() :]}"
            )
        if entry.is_shared:
            comment += f" {SHARED}"
        return entry._replace(comment=comment)

    def _written(self, last: Theta, entries: list[Entry]) -> dict[Span, str]:
        """The edits that put entries in the place of an item, one to a line if they need it."""
        span, comment = last.item.span, self._comment_span(last)
        column = span.start - line_start(self._text, span.start)
        opening = re.match(r" *(\$\w+ *)?", self._text[span.start - column : span.start])
        below = "\n" + " " * (opening.end() if opening else 0)
        values = [f"{e.name}={e.value}" if e.name else e.value for e in entries]
        text = "".join(
            f"{value} {entry.comment}{below}" if entry.comment else f"{value} "
            for value, entry in zip(values[:-1], entries, strict=False)
        )
        text, remark = text + values[-1], entries[-1].comment
        if comment is None:  # other values follow on this line
            comma = re.match("(?: *,)?", self._text[span.end : line_end(self._text, span.end)])
            separated = Span(span.start, span.end + (comma.end() if comma else 0))
            return {separated: f"{text} {remark}{below[:-1] or below}"} if remark else {span: text}
        blanks = len(comment.of(self._text)) - len(comment.of(self._text).lstrip())
        gap = blanks + len(self._trimmed(span)) - len(text) if blanks else 1
        return {span: text, comment: f"{' ' * max(gap, 1)}{remark}" if remark else ""}

    def _moved_headings(self) -> dict[Span, str]:
        """Where each value has a comment line above it and none beside it, those move too."""
        spans = []
        for theta in self._thetas:
            end = line_start(self._text, theta.item.span.start) - 1
            start = line_start(self._text, max(end, 0))
            is_heading = re.match(r"(?i) *;(?!;* *sim_)", self._text[start:end])
            if not is_heading or theta.item.comment or len(self._neighbours(theta)) > 1:
                return {}
            spans.append(comment_span(self._text, start))
        texts = [self._draft.stream.as_written(span) for span in spans]
        return {span: texts[self._old[new] - 1] for new, span in enumerate(spans, 1)}

    def _require_labels_first(self, new: dict[int, Entry]) -> None:
        """NM-TRAN must meet a label before the code that uses it."""
        code = [r.span.start for r in self._problem.records if isinstance(r, CodeRecord)]
        for theta in self._thetas:
            place = self._thetas[self._numbers[theta.index] - 1].item.span
            is_passed = any(theta.item.span.start < start < place.start for start in code)
            if is_passed and new[self._numbers[theta.index]].name:
                message = "this label would move below code; put all $THETA records above the code"
                raise self._draft.refusal(Reason.THETA_ORDER, message, theta.item.span)
