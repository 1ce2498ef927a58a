"""Where a transform's lines go, and which reads of the ETA they serve."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from nmgen.editing.draft import Draft
from nmgen.editing.refusal import Reason
from nmgen.editing.simulation_sections import MARKER
from nmgen.editing.splicing import line_below
from nmgen.model.model import Model
from nmgen.model.steps import Step
from nmgen.syntax.expressions import Reference
from nmgen.syntax.source import Span, line_start
from nmgen.syntax.statements import Command, Pseudo, Statement, Verbatim

_MODEL_BLOCKS = ("PRED", "PK", "ERROR")
_OUTSIDE_THE_MODEL = (0, 1, 3)  # ICALL at the start and the end of a run
_FORTRAN_OPENS = re.compile(r"^IF\b.*\bTHEN$|^DO\b(?! *=)|^SELECT *CASE")
_FORTRAN_CLOSES = re.compile(r"^END *(IF|DO|SELECT)\b")
_FORTRAN_JUMPS = re.compile(r"\b(GO *TO|RETURN)\b")


class Use(NamedTuple):
    view: Model
    step: Step
    reference: Reference


@dataclass
class Site:
    """One copy of a transform's lines."""

    offset: int
    indent: str
    uses: list[Use]
    redraws: list[Statement]  # each CALL SIMETA after which the lines must run again


@dataclass
class Placement:
    sites: list[Site] = field(default_factory=list)
    untouched: list[Use] = field(default_factory=list)  # reads that keep the plain ETA


def place(draft: Draft, keys: set[str]) -> Placement:
    """Plan for the ETAs with these keys."""
    placement = Placement()
    by_block: dict[str, list[Use]] = {}
    for use in _uses(draft, keys):
        if use.step.block in _MODEL_BLOCKS and use.step.icall not in _OUTSIDE_THE_MODEL:
            by_block.setdefault(use.step.block, []).append(use)
        elif isinstance(use.step.statement, Command):
            placement.untouched.append(use)  # a report, like a $TABLE
        else:
            message = "this reads the ETA where the model's own code has not run"
            raise draft.refusal(Reason.NO_SAFE_PLACE, message, use.step.line.span)
    for block, uses in by_block.items():
        if block == "ERROR" and placement.sites and _error_can_read_pk(draft):
            placement.sites[0].uses += uses
        else:
            _add_site(draft, block, uses, placement)
    return placement


def _uses(draft: Draft, keys: set[str]) -> list[Use]:
    uses: dict[tuple[Span, str, int], Use] = {}
    for view in draft.views:
        for step in view.flow.steps:
            for read in step.reads:
                if read.key in keys:
                    place = (step.line.span, step.line.text, read.reference.start)
                    uses.setdefault(place, Use(view, step, read.reference))
    return sorted(uses.values(), key=lambda use: (use.step.block == "ERROR", use.step.line.span))


def _statements(draft: Draft, block: str) -> list[Statement]:
    """The statements of a block in either view, nested ones too, in the order of the text."""
    found = {(s.span, type(s)): s for view in draft.views for s in view.statements.get(block, ())}
    return sorted(found.values(), key=lambda statement: statement.span.start)


def _commands(draft: Draft, block: str, keyword: str) -> list[Statement]:
    return [s for s in _statements(draft, block) if isinstance(s, Command) and s.keyword == keyword]


def _error_can_read_pk(draft: Draft) -> bool:
    """Whether a variable of $PK is always current in $ERROR, and visible there."""
    statements = _statements(draft, "PK") + _statements(draft, "ERROR")
    return not (
        draft.model.abbreviations.settings.get("COMRES") == "-1"
        or any(isinstance(s, Pseudo) and "COMRES" in s.line.text for s in statements)
        or any(isinstance(s, Verbatim) and _FORTRAN_JUMPS.search(s.fortran) for s in statements)
        or _commands(draft, "PK", "RETURN")
        or _commands(draft, "ERROR", "CALL SIMETA")
    )


def _add_site(draft: Draft, block: str, uses: list[Use], placement: Placement) -> None:
    redraws = _commands(draft, block, "CALL SIMETA")
    tops = [top.span for view in draft.views for top in view.blocks.get(block, ())]
    loops = [top for top in tops if any(top.start <= r.span.start < top.end for r in redraws)]
    settled = max((loop.end for loop in loops), default=0)  # from here on the ETAs do not change
    early = [use for use in uses if use.step.line.span.start < settled]
    later = uses[len(early) :]
    if all(use.step.is_test and use.step.top.span in loops for use in early):
        # The loops only choose which normal deviates to keep, so the transform follows them.
        offset = _offset_above(draft, block, later[0], tops) if later else settled
        if offset >= settled:
            placement.untouched += early
            if later:
                placement.sites.append(Site(offset, _indent(draft, later[0].step.top), later, []))
            return
    offset = _offset_above(draft, block, uses[0], tops)
    redraws = [redraw for redraw in redraws if redraw.span.start >= offset]
    for redraw in redraws:
        if draft.simulation_section(redraw.span.end):
            message = "the transform must be repeated after this call, in a ;Sim_start section"
            raise draft.refusal(Reason.NO_SAFE_PLACE, message, redraw.span)
    placement.sites.append(Site(offset, _indent(draft, uses[0].step.top), uses, redraws))


def _offset_above(draft: Draft, block: str, use: Use, tops: list[Span]) -> int:
    """The last place above a use that is outside every IF, loop and ;Sim_start section."""
    text = draft.stream.text
    offset, previous = use.step.top.span.start, -1
    while offset != previous:
        previous = offset
        offset = next((top.start for top in tops if top.start < offset < top.end), offset)
        offset = section.start if (section := draft.simulation_section(offset)) else offset
    if not text[line_start(text, offset) : offset].strip():
        offset = _above_comments(draft, line_start(text, offset))
    _require_open_code(draft, block, offset, use)
    return offset


def _above_comments(draft: Draft, offset: int) -> int:
    """Step over the comment lines just above, which belong to the statement below them."""
    text = draft.stream.text
    while offset and not draft.stream.is_included(Span(offset - 1, offset)):
        above = line_start(text, offset - 1)
        is_include = any(above <= i.file_span.start < offset for i in draft.stream.includes)
        if (
            not text[above:offset].lstrip().startswith(";")
            or MARKER.match(text, above)
            or is_include
        ):
            break
        offset = above
    return offset


def _require_open_code(draft: Draft, block: str, offset: int, use: Use) -> None:
    """Refuse a place that is outside the block, above its preamble, or under Fortran's control."""
    depth = 0
    for view in draft.views:
        if not any(r.body.start <= offset <= r.body.end for r in view.problem.named(block)):
            message = f"the transform belongs in this ${block}, which is in a ;Sim_start section"
            raise draft.refusal(Reason.NO_SAFE_PLACE, message, use.step.line.span)
    for statement in _statements(draft, block):
        fortran = statement.fortran if isinstance(statement, Verbatim) else ""
        if statement.span.start < offset:
            depth += bool(_FORTRAN_OPENS.search(fortran)) - bool(_FORTRAN_CLOSES.search(fortran))
            depth += bool(re.search(r"\bGO *TO\b", fortran))
        elif statement.span.start < use.step.line.span.start and (
            isinstance(statement, Pseudo) or fortran == "FIRST"
        ):
            message = "the transform must go below this line, which is in a ;Sim_start section"
            raise draft.refusal(Reason.NO_SAFE_PLACE, message, statement.span)
    if depth:
        message = "a verbatim IF, DO or GOTO decides whether this line runs"
        raise draft.refusal(Reason.HIDDEN_CODE, message, use.step.line.span)


def _indent(draft: Draft, statement: Statement) -> str:
    """The blanks and tabs before a statement, as the file has them."""
    start = statement.span.start
    before = draft.stream.as_written(Span(line_start(draft.stream.text, start), start))
    return "" if before.strip(" \t") else before


def below(draft: Draft, statement: Statement) -> tuple[int, str]:
    """The offset of the line after a statement, and the indentation to use there."""
    return line_below(draft.stream.text, statement.span.end), _indent(draft, statement)
