"""Taking values out of parameter records, and putting whole records between those that stay."""

import re
from collections.abc import Iterable
from itertools import chain

from nmgen.editing.draft import Draft
from nmgen.editing.refusal import Reason
from nmgen.syntax.problem import Problem
from nmgen.syntax.records import Record, ThetaRecord, VarianceRecord, stray_text
from nmgen.syntax.source import Span, line_end, line_start

_LIST_WORDS = re.compile(r"(?im)^[^;\n]*\b(DIA|NAM|SCA)[A-Z]* *\(")  # they count on what follows


def line_below(text: str, offset: int) -> int:
    return min(line_end(text, offset) + 1, len(text))


def comment_span(text: str, offset: int) -> Span:
    """The comment that ends this line, with the blanks before it. It is empty if there is none.

    It takes in a closing "&", which values do not need and no comment may follow.
    """
    code, mark, comment = text[offset : line_end(text, offset)].partition(";")
    start = offset + len(code.rstrip("& "))
    return Span(start, offset + len((code + mark + comment).rstrip()))


class Splice:
    """Changes to the parameter records of one problem. A value is known by its item's span."""

    def __init__(self, draft: Draft, problem: Problem) -> None:
        self._draft = draft
        self._text = draft.stream.text
        self._problem = problem
        self._removed: set[Span] = set()
        self._added: dict[Span, list[str]] = {}

    def remove(self, items: Iterable[Span]) -> None:
        self._removed.update(items)

    def add_after(self, item: Span, records: list[str]) -> None:
        self._added.setdefault(item, []).extend(records)

    def finish(self) -> None:
        for record in self._problem.records:
            if isinstance(record, ThetaRecord | VarianceRecord):
                items = list(dict.fromkeys(item.span for item in record.items))
                if any(item in self._removed or item in self._added for item in items):
                    self._edit(record, items)

    def _edit(self, record: Record, items: list[Span]) -> None:
        draft, text = self._draft, self._text
        kept = [item for item in items if item not in self._removed]
        is_cut = kept and (kept != items or any(item in self._added for item in items[:-1]))
        if draft.simulation_section(items[-1].end) or (
            is_cut and _LIST_WORDS.search(record.body.of(text))
        ):
            message = "prior values belong here, in a record that nmgen cannot split or change"
            raise draft.refusal(Reason.NO_SAFE_PLACE, message, record.name_span)
        waiting: list[str] = []
        is_open = True  # whether a value here would still belong to this record
        run_start = None  # of the values being removed
        for previous, item in zip([None, *items], items, strict=False):
            if item in self._removed:
                if run_start is None:
                    run_start = item.start if previous else record.span.start
                    is_open &= previous is not None
            else:
                gap = Span(item.start if run_start is None else run_start, item.start)
                opening = "" if is_open and not waiting else f"${record.name} "
                if opening or run_start is not None:
                    draft.replace(
                        gap, self._own_lines(gap.start, waiting) * bool(opening) + opening
                    )
                waiting, is_open, run_start = [], True, None
            waiting += self._added.get(item, [])
        end = line_below(text, items[-1].end)
        if run_start is None:
            draft.insert_lines(end, waiting)
            return
        before = text[line_start(text, run_start) : run_start]
        start = run_start - len(before) + len(before.rstrip())
        draft.replace(Span(start, end), self._own_lines(start, waiting))

    def _own_lines(self, offset: int, lines: list[str]) -> str:
        """Text for this offset, which breaks the line first if something stands before it."""
        before = self._text[line_start(self._text, offset) : offset]
        return "\n" * bool(before.strip()) + "".join(f"{line}\n" for line in lines)


def below_record(text: str, record: Record) -> int:
    """The line after the record's last that is not a comment."""
    last = max(found.end() for found in re.finditer(r"(?m)^ *[^ ;\n]", record.span.of(text)))
    return line_below(text, record.span.start + last)


def insert_records(draft: Draft, within: Span, lines: Iterable[str]) -> None:
    """Put whole records at the first break between records that PsN and include files leave."""
    text = draft.stream.text
    breaks = (found.end() for found in re.compile("\n").finditer(text, *within))
    for place in chain([within.start], breaks, [within.end]):
        if draft.simulation_section(place) or draft.stream.is_included(Span(place, place)):
            continue
        rest = Span(place, len(text))
        following = (stray_text(view.stream.text, rest) for view in draft.all_views)
        if all(span is None or text[span.start] == "$" for span in following):
            return draft.insert_lines(place, lines)
    message = "the new records belong below this line, in a ;Sim_start section or an include file"
    above = Span(line_start(text, within.start - 1), within.start)
    raise draft.refusal(Reason.NO_SAFE_PLACE, message, above)
