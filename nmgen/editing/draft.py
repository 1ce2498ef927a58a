"""An edit in the making."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import count, pairwise

from nmgen.editing.refusal import Reason, Refusal
from nmgen.editing.simulation_sections import MARKER, differs, find_sections, flipped
from nmgen.model.estimation import read_steps
from nmgen.model.model import Model
from nmgen.model.names import is_reserved
from nmgen.syntax.edits import Edit, apply_edits
from nmgen.syntax.expressions import Expression
from nmgen.syntax.lines import Line
from nmgen.syntax.source import Source, Span, line_start, upper
from nmgen.syntax.stream import Stream


def format_number(value: float) -> str:
    """The shortest NM-TRAN number that reads back as this value."""
    return repr(float(value) + 0.0).removesuffix(".0").upper().replace("E-0", "E-")


def bare(text: str) -> str:
    """A name in the form in which two spellings of it are equal."""
    return upper(text).replace(" ", "")


class Draft:
    """Collects changes to a model's text, and remarks on them for the user."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.stream = model.stream
        self.remarks: list[str] = []
        self._edits: list[Edit] = []
        self._rewrites: dict[tuple[Span, str], tuple[Line, dict[Span, tuple[Span, str]]]] = {}
        self._sections = find_sections(self.stream.text)

    @cached_property
    def all_views(self) -> list[Model]:
        """The model, and the one that PsN would simulate from if it has `;Sim_start` sections."""
        return [self.model, flipped(self.stream)] if self._sections else [self.model]

    @cached_property
    def views(self) -> list[Model]:
        """`all_views`, without a simulation model that has the same code and THETAs."""
        return [view for view in self.all_views if view is self.model or differs(self.model, view)]

    @cached_property
    def methods(self) -> list[str]:
        """The estimation methods of all problems, each once."""
        steps = (step for problem in self.stream.problems for step in read_steps(problem))
        return list(dict.fromkeys(step.method for step in steps))

    def simulation_section(self, offset: int) -> Span | None:
        """The `;Sim_start` section into which text inserted here would fall."""
        return next((s for s in self._sections if s.start < offset < s.end), None)

    def refusal(self, reason: Reason, message: str, span: Span) -> Refusal:
        return Refusal(reason, message, self.stream, span)

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    @cached_property
    def _names_taken(self) -> set[str]:
        """Every word of the stream. Comments count only where PsN would bring them to life."""
        texts = (re.sub(r"(?m)^( *\".*)|;.*", r"\1", view.stream.text) for view in self.all_views)
        return set(re.findall(r"[A-Z][A-Z0-9_]*", upper("\n".join(texts))))

    def fresh_name(self, *choices: str) -> str:
        """The first choice that clashes with nothing, or else the last with a number added."""
        numbered = (f"{choices[-1]}_{number}" for number in count(2))
        name = next(
            name
            for group in (choices, numbered)
            for name in group
            if name not in self._names_taken and not is_reserved(name)
        )
        self._names_taken.add(name)
        return name

    def replace(self, span: Span, text: str) -> None:
        if self.stream.is_included(span):
            message = "this line would have to change, but it is in an include file; paste it in"
            raise self.refusal(Reason.HIDDEN_CODE, message, span)
        if self._sections and MARKER.search(self.stream.text, *span):
            message = "this would have to change, but a ;Sim_start section starts or ends inside it"
            raise self.refusal(Reason.NO_SAFE_PLACE, message, span)
        self._edits.append(Edit(span, text))

    def insert(self, offset: int, text: str) -> None:
        self.replace(Span(offset, offset), text)

    def insert_lines(self, offset: int, lines: Iterable[str]) -> None:
        """Put whole lines at an offset. If that is inside a line, the line is broken there."""
        text = "".join(f"{line}\n" for line in lines)
        at_line_start = offset == line_start(self.stream.text, offset)
        broken = any(edit.span == (offset, offset) for edit in self._edits)
        self.insert(offset, text if at_line_start or broken else f"\n{text}")

    @cached_property
    def _two_faced(self) -> set[str]:
        """The aliases that stand for something else in the simulation model."""
        own, twin = (
            {bare(r.left): bare(r.right) for r in view.abbreviations.replacements}
            for view in (self.model, self.views[-1])
        )
        return {alias for alias, meaning in own.items() if twin.get(alias, meaning) != meaning}

    def rewrite(self, line: Line, node: Expression, text: str) -> None:
        """Put `text` in the place of a node. An alias that holds the node is written out."""
        place = line.locate(node)
        is_shared = self._two_faced and not self.simulation_section(place.start)
        if is_shared and bare(place.of(self.stream.text)) in self._two_faced:
            message = "this must be written out, but a ;Sim_start section changes what it means"
            raise self.refusal(Reason.NO_SAFE_PLACE, message, place)
        _, nodes = self._rewrites.setdefault((line.span, line.text), (line, {}))
        nodes[Span(node.start, node.end)] = (line.extent(node), text)

    def finish(self) -> Stream:
        """The edited stream, parsed afresh."""
        rewritten: set[Edit] = set()  # two views may each have a statement that holds a node
        for line, nodes in self._rewrites.values():
            by_extent: dict[Span, list[Edit]] = {}
            for node, (extent, text) in nodes.items():
                by_extent.setdefault(extent, []).append(Edit(node.shifted(-extent.start), text))
            for extent, edits in by_extent.items():
                rewritten.add(Edit(line.locate(extent), apply_edits(extent.of(line.text), edits)))
        for edit in sorted(rewritten):
            self.replace(*edit)
        self._rewrites.clear()
        for earlier, later in pairwise(sorted(edit.span for edit in self._edits)):
            if later.start < earlier.end:
                message = "this text would have to change in two ways, as for PsN's two models"
                raise self.refusal(Reason.NO_SAFE_PLACE, message, later)
        return Stream(Source(self.stream.edited(self._edits), self.stream.path))
