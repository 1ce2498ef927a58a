"""THETAs, ETAs and EPSs in the code against those that are declared."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from nmgen.linting.analysis import WORD, Analysis, listed, rewrite, shared
from nmgen.linting.registry import BROKEN, LOST_RECORD, Findings, rule
from nmgen.linting.terms import Term, read_of
from nmgen.model.names import index_of
from nmgen.model.parameters import Parameters, RandomEffect, Theta
from nmgen.model.steps import Step
from nmgen.syntax.diagnostics import Severity
from nmgen.syntax.source import Span, upper

_RECORDS = {"THETA": "THETA", "ETA": "OMEGA", "EPS": "SIGMA"}
_AFFIXES = re.compile(
    r"^(TV|POP|LOG|LN|IIV|BSV|PPV|ETA|OM|THETA|TH)_?(?=[A-Z])|^(P|IV)(?=CL|V|KA)|_(IIV|BSV|POP|TV)$"
)
_FILLER = re.compile(
    r"(TH|THETA|ETA|EPS|OM|OMEGA|IIV|BSV|PPV|TV|POP|LOG|LN|IN|ON|FOR|OF|P|F)[0-9]*"
)
_COUNTING = (*BROKEN, "prior-count", "zero-initial-value")


class Declared(NamedTuple):
    key: str
    number: int
    span: Span
    fixed: bool
    label: str


def _members(parameters: Parameters, array: str) -> list[Theta] | list[RandomEffect]:
    if array == "THETA":
        return parameters.thetas
    return parameters.etas if array == "ETA" else parameters.epsilons


def _declared(parameters: Parameters, array: str) -> list[Declared]:
    if array == "THETA":
        return [
            Declared(f"THETA({t.index})", t.index, t.item.span, t.fixed, t.label or "")
            for t in parameters.thetas
        ]
    found = []
    for effect in parameters.etas if array == "ETA" else parameters.epsilons:
        assert effect.block
        item, row = effect.block.item, effect.index - effect.block.first
        span = item.written(row, row).span if item.values else item.span
        key = f"{array}({effect.index})"
        found.append(Declared(key, effect.index, span, effect.fixed, effect.label or ""))
    return found


@shared
def _countable(a: Analysis) -> Iterator[tuple[str, list[Declared]]]:
    """Each array whose every use can be seen, with its members."""
    for array, record in _RECORDS.items():
        is_hidden = f"{array}(*)" in a.flow.uses or a.problem.has("MSFI")
        if a.sees_all_code and a.is_read_whole(record, "PRIOR", "ABBREVIATED") and not is_hidden:
            yield array, _declared(a.model.parameters, array)


def _past_the_last(a: Analysis, parameters: Parameters, array: str) -> Findings:
    count = len(_members(parameters, array))
    keys = [key for key in a.sources.inputs if key.startswith(array)]
    indices = {key: n for key in keys if (n := index_of(key, array)) is not None}
    if beyond := [key for key, index in indices.items() if not 0 < index <= count]:
        has = f"the last is {array}({count})" if count else f"there is no ${_RECORDS[array]}"
        has += "" if parameters.problem is a.problem else " in a later problem"
        message = f"{listed(beyond)} {'is' if len(beyond) == 1 else 'are'} not declared; {has}"
        # NONMEM derives variances that are left out, and a positional prior is a THETA too.
        is_prior = all(0 < indices[key] <= len(parameters.all_thetas) for key in beyond)
        runs = is_prior if array == "THETA" else not count
        where = read_of(a.flow.uses[beyond[0]][0], beyond[0])
        yield a.finding(where, message, at_most="warning" if runs else "error")


@rule("error", unless=LOST_RECORD, blocks_edits=True)
def undeclared_parameter(a: Analysis) -> Findings:
    """Code reads a THETA, ETA or EPS past the last that is declared.

    The run fails, or reads a value that is not this model's. Add the initial estimate, or correct
    the index.

    Bad:
        V = THETA(3)*EXP(ETA(2))
    Good:
        V = THETA(2)*EXP(ETA(2))
    """
    for problem in (problem for problem in a.stream.problems if not problem.has("MSFI")):
        parameters = a.parameters[problem]
        for array, record in _RECORDS.items():
            is_stated = problem is a.problem or problem.has(record)
            if is_stated and a.is_read_whole(record, "PRIOR"):
                yield from _past_the_last(a, parameters, array)
    for term in a.terms("ETA", "EPS", "ERR"):
        subscript = term.child(0)
        is_variable = subscript.key in a.model.data_items or subscript.node.constant() is not None
        if is_variable and term.key.endswith("(*)") and term.step.target:
            yield a.finding(term, f"the index of {term.function} must be a whole number")


@shared
def _doubled(a: Analysis) -> Iterator[tuple[Declared, Term, Step]]:
    """Each parameter that nothing reads, where a neighbour's second use would be its turn."""
    for array, members in _countable(a):
        for unused in members:
            if unused.key in a.flow.uses or array in a.verbatim_words:
                continue
            for distance in (-1, 1):
                other = f"{array}({unused.number + distance})"
                users = list({s.target: s for s in a.flow.uses.get(other, ()) if s.target}.values())
                if len(users) == 2 and users[0] not in a.flow.upstream(users[1:]):
                    meant, kept = users[::distance]
                    yield unused, read_of(meant, other), kept
                    break


@rule("warning", unless=_COUNTING)
def index_used_twice(a: Analysis) -> Findings:
    """Two variables read one THETA, ETA or EPS, while the one next to it is never read.

    A copied line has probably kept its index, which ties the two together. Give it its own.

    Bad:
        CL = THETA(1)*EXP(ETA(1))
        V = THETA(2)*EXP(ETA(1))
    Good:
        CL = THETA(1)*EXP(ETA(1))
        V = THETA(2)*EXP(ETA(2))
    """
    for unused, use, other in _doubled(a):
        message = f"{other.target} reads {use.key} too, and {unused.key} is never read"
        is_literal = use.text.replace(" ", "") == use.key and a.is_plain(use)
        yield a.finding(use, message, rewrite(use.span, unused.key) if is_literal else None)


@rule("warning", unless=(*_COUNTING, "overwritten-before-read"))
def unused_parameter(a: Analysis) -> Findings:
    """A THETA, ETA or EPS cannot reach the prediction.

    The data say nothing about it, so its gradient is 0 and the covariance step fails. Use it where
    it was meant to go, or remove or fix it.

    A fixed parameter gets a note, if nothing reads it.

    Bad:
        TVV = THETA(2)
        V = 25*EXP(ETA(2))
    Good:
        TVV = THETA(2)
        V = TVV*EXP(ETA(2))
    """
    explained = {unused.key for unused, _, _ in _doubled(a)}
    # A simulation may draw a value only to put it into a table.
    tabled = [] if a.estimates else [s for s in a.assignments if s.target in a.output_words]
    needed = a.live | a.flow.upstream(tabled, through_tests=True)
    reached = {read.key for step in needed for read in step.reads}
    for array, members in _countable(a):
        if array in a.verbatim_words or (array != "THETA" and a.problem.has("LEVEL")):
            continue
        for member in members:
            key, record, n = member.key, _RECORDS[array], member.number
            if key in reached or not reached.isdisjoint((f"{record}({n})", f"{record}({n},{n})")):
                continue
            if key not in a.flow.uses and key not in explained:
                severity: Severity = "note" if member.fixed else "warning"
                yield a.finding(member.span, f"{key} is never read", at_most=severity)
            elif key in a.flow.uses and not member.fixed:
                step = a.flow.uses[key][0]
                way = f"only goes into {step.target}, which" if step.target else "is read, but"
                yield a.finding(read_of(step, key), f"{key} {way} does not reach the prediction")


@lru_cache(maxsize=5_000)
def _stem(name: str) -> str:
    """CL for TVCL, IIV_CL and their like."""
    return _AFFIXES.sub("", _AFFIXES.sub("", name))


@lru_cache(maxsize=5_000)
def _stems(label: str) -> list[str]:
    return [_stem(word) for word in WORD.findall(upper(label))]


@rule("warning", unless=(*_COUNTING, "index-used-twice"))
def label_mismatch(a: Analysis) -> Findings:
    """The comment on an initial estimate names a variable that another parameter goes into.

    Either the estimates are in the wrong order, or the results will be reported under the wrong
    names. Put the records in the order of the code, or correct the comment.

    Bad:
        $THETA (0,25) ; V
        $THETA (0,3)  ; CL
    Good:
        $THETA (0,3)  ; CL
        $THETA (0,25) ; V
    """
    feeding: dict[str, int] = {}
    for step in a.assignments:
        stem = _stem(step.target or "")
        feeding[stem] = feeding.get(stem, 0) | a.sources.of(step)
    for _, members in _countable(a):
        labels = {member.key: _stems(member.label) for member in members}
        family = a.sources.mask(labels)
        wrong = []
        for member in (member for member in members if member.key in a.flow.uses):
            own = a.sources.mask([member.key])
            if any(feeding.get(word, 0) & own for word in labels[member.key]):
                continue
            if not (words := [w for w in labels[member.key] if not _FILLER.fullmatch(w)]):
                continue
            others = a.sources.keys(feeding.get(words[0], 0) & family)
            if others and all(words[0] not in labels[other] for other in others):
                wrong.append((member, words[0], others))
        for member, name, others in wrong[:1]:
            message = f"{member.key} is labelled {name}, but {name} comes from {listed(others)}"
            rest = listed(other.key for other, _, _ in wrong[1:])
            yield a.finding(member.span, message + (rest and f"; also check {rest}"))
