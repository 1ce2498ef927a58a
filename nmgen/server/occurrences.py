"""Where each parameter, variable and data item is written, in whatever spelling."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from nmgen.model.model import Model
from nmgen.model.parameters import RandomEffect, Theta
from nmgen.model.steps import Read, Step, expressions_read
from nmgen.syntax.expressions import Expression, Invalid, Number, Reference
from nmgen.syntax.lines import Line
from nmgen.syntax.source import Source, Span, upper
from nmgen.syntax.statements import Assignment, Command, Statement, Unreadable

Role = Literal["declared", "set", "read"]

RECORD_OF = {"THETA": "THETA", "ETA": "OMEGA", "EPS": "SIGMA"}
_PARAMETER = re.compile(r"(THETA|ETA|EPS)\(([0-9]+)\)")
_VARIANCE = re.compile(r"(OMEGA|SIGMA)\(([0-9]+)(?:,\2)?\)")
_TABLE_ETA = re.compile(r"ETA?([0-9]{1,9})")
_NAME = re.compile(r"(?<!\w)([A-Z]\w*)(?: *\( *([0-9]{1,9}) *\))?")


class Occurrence(NamedTuple):
    key: str  # as in `Flow`: "CL", "THETA(1)"
    role: Role
    source: Source
    span: Span  # in `source`
    read: Read | None = None


def parameter_of(key: str) -> tuple[str, int] | None:
    """("ETA", 2) for "ETA(2)", and likewise for a THETA or an EPS."""
    found = _PARAMETER.fullmatch(key)
    return (found[1], int(found[2])) if found else None


def _scanned(line: Line) -> Iterator[Reference]:
    """The names in text that is not parsed: a half-typed statement, or an item of a table."""
    for found in _NAME.finditer(line.text):
        subscript = (Number(*found.span(2), int(found[2]), True),) if found[2] else ()
        yield Reference(*found.span(), found[1], subscript)


def _references(statement: Statement) -> Iterator[Reference]:
    roots = statement.arguments if isinstance(statement, Command) else expressions_read(statement)
    if isinstance(statement, Unreadable) or any(isinstance(root, Invalid) for root in roots):
        target: Expression | None = getattr(statement, "target", None)
        return (r for r in _scanned(statement.line) if not target or r.start != target.start)
    return (node for root in roots for node in root.walk() if isinstance(node, Reference))


def _declaration(parameter: Theta | RandomEffect) -> Span:
    if isinstance(parameter, Theta):
        return parameter.item.span
    block = parameter.block
    assert block is not None
    if block.item.is_block and block.has_values and not block.is_same:
        row = parameter.index - block.first
        return block.item.written(row, row).span
    return block.item.span


class Occurrences:
    def __init__(self, model: Model) -> None:
        self._model = model
        # Where the numbers of each array stop being certain, if they do.
        self.doubts = {array: self._doubt(record) for array, record in RECORD_OF.items()}

    def _doubt(self, name: str) -> Span | None:
        """A record or an include file that cannot be read may hold any number of values."""
        model = self._model
        spans = [r.name_span for r in model.problem.records if r.name in (name, "") and r.errors]
        spans += [include.file_span for include in model.stream.includes if include.hides_code]
        return min(spans, default=None)

    @cached_property
    def parameters(self) -> dict[str, Theta | RandomEffect]:
        """The parameters whose numbers are certain, by key."""
        stated = self._model.parameters
        arrays: list[Sequence[Theta | RandomEffect]] = [stated.thetas, stated.etas, stated.epsilons]
        return {
            f"{array}({parameter.index})": parameter
            for (array, doubt), parameters in zip(self.doubts.items(), arrays, strict=True)
            for parameter in parameters
            if doubt is None or _declaration(parameter) < doubt
        }

    @cached_property
    def all(self) -> list[Occurrence]:
        return [*self._declarations(), *self._in_code(), *self._in_tables()]

    @cached_property
    def own(self) -> list[Occurrence]:
        """Those outside include files, in the order of the text."""
        source = self._model.stream.source
        return sorted((one for one in self.all if one.source is source), key=lambda one: one.span)

    def at(self, offset: int) -> list[Occurrence]:
        """What the cursor touches. One text may stand for several keys, as `(0,1)x3` does."""
        near = [one for one in self.own if one.span.start <= offset <= one.span.end]

        def rank(one: Occurrence) -> tuple[bool, bool, int]:
            return offset == one.span.end, not parameter_of(one.key), one.span.end - one.span.start

        best = min(near, key=rank, default=None)
        return list({one.key: one for one in near if best and one.span == best.span}.values())

    def of(self, keys: set[str]) -> list[Occurrence]:
        """Every occurrence of these keys, and of the other labels of a data item."""
        items = self._model.data_items
        keys = keys.union(*(items[key].labels for key in keys & items.keys()))
        return [one for one in self.all if one.key in keys]

    def assignments(self, one: Occurrence) -> list[Step]:
        """Those that a read may see; for any other occurrence, all of them."""
        flow = self._model.flow
        seen = flow.definitions(one.read) if one.read else ()
        is_data = one.read and one.key in self._model.data_items
        steps = seen if seen or is_data else flow.assignments.get(one.key, ())
        return sorted(set(steps), key=lambda step: step.line.span)

    def definitions(self, one: Occurrence) -> list[tuple[Source, Span]]:
        origin = self._model.stream.origin
        places = [origin(_target_span(step.statement)) for step in self.assignments(one)]
        if places and one.read and one.read.certain:
            return places
        return [(o.source, o.span) for o in self.of({one.key}) if o.role == "declared"] + places

    def _at(self, key: str, role: Role, span: Span, read: Read | None = None) -> Occurrence:
        return Occurrence(key, role, *self._model.stream.origin(span), read)

    def _declarations(self) -> Iterator[Occurrence]:
        for key, parameter in self.parameters.items():
            yield self._at(key, "declared", _declaration(parameter))
        for column in self._model.columns:
            if column.labels and not column.dropped:
                yield self._at(column.labels[0], "declared", column.span)

    def _in_code(self) -> Iterator[Occurrence]:
        model = self._model
        reads = {(s.statement, r.reference, r.key): r for s in model.flow.steps for r in s.reads}
        for statement in (s for block in model.statements.values() for s in block):
            if isinstance(statement, Assignment):
                yield self._at(statement.target.key, "set", _target_span(statement))
            for reference in _references(statement):
                for key in self._keys(reference):
                    read = reads.get((statement, reference, key))
                    yield self._at(key, "read", statement.line.locate(reference), read)

    def _keys(self, reference: Reference) -> tuple[str, ...]:
        if variance := _VARIANCE.fullmatch(reference.key):
            return (f"{'ETA' if variance[1] == 'OMEGA' else 'EPS'}({variance[2]})",)
        return self._model.keys_read(reference)

    def _in_tables(self) -> Iterator[Occurrence]:
        model = self._model
        records = ((p, name) for p in model.stream.problems for name in ("TABLE", "SCATTERPLOT"))
        for option in (o for problem, name in records for o in problem.options(name)):
            is_variable = option.word in model.flow.assignments or option.word in model.data_items
            if option.name and (option.value is not None or not is_variable):
                continue
            line = Line(upper(option.span.of(model.stream.text)), option.span)
            line = model.abbreviations.apply(line)
            for reference in _scanned(line):
                eta = _TABLE_ETA.fullmatch(reference.key)
                key = f"ETA({int(eta[1])})" if eta else reference.key
                yield self._at(key, "read", line.locate(reference))


def _target_span(statement: Statement) -> Span:
    """The name that an assignment sets, or the whole of a CALL that sets one."""
    line = statement.line
    return line.locate(statement.target) if isinstance(statement, Assignment) else line.span
