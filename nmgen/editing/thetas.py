"""Adding THETAs to every problem of a stream."""

from typing import NamedTuple

from nmgen.editing.draft import Draft, format_number
from nmgen.editing.refusal import Reason
from nmgen.editing.splicing import insert_records, line_below
from nmgen.editing.theta_order import make_room
from nmgen.model.parameters import Parameters, Theta
from nmgen.syntax.problem import Problem
from nmgen.syntax.records import ThetaRecord
from nmgen.syntax.source import Span, line_end, line_start


class NewTheta(NamedTuple):
    label: str
    lower: float | None
    init: float
    upper: float | None
    fixed: bool

    @property
    def text(self) -> str:
        init = format_number(self.init)
        if self.fixed:
            return f"{init} FIX"
        if self.lower is None and self.upper is None:
            return init
        lower = "-INF" if self.lower is None else format_number(self.lower)
        upper = "" if self.upper is None else f",{format_number(self.upper)}"
        return f"({lower},{init}{upper})"


def add_thetas(draft: Draft, thetas: list[NewTheta]) -> None:
    """Declare THETAs straight after the model's last, and so before any positional prior."""
    make_room(draft, len(thetas))
    known = len(draft.model.thetas)
    width = max(len(theta.text) for theta in thetas)
    lines = [f"{theta.text:{width}} ; {theta.label}" for theta in thetas]
    for problem in draft.stream.problems:
        declared = Parameters(problem)
        if known and declared.all_thetas:
            _require_same_count(draft, declared)
            _insert_after(draft, problem, declared.all_thetas[known - 1], thetas, lines)
        elif not known and (problem is draft.model.problem or problem.has("OMEGA")):
            omegas = [line_start(draft.stream.text, r.span.start) for r in problem.named("OMEGA")]
            _declare(draft, problem, [*omegas, problem.records[-1].span.end][0], lines)


def _require_same_count(draft: Draft, declared: Parameters) -> None:
    first = draft.model.parameters
    if len(declared.thetas) not in (len(first.thetas), len(first.all_thetas)):
        message = (
            f"this problem has {len(declared.thetas)} THETAs and the first has "
            f"{len(first.thetas)}, so a THETA cannot have one number in both"
        )
        raise draft.refusal(Reason.THETA_ORDER, message, declared.thetas[-1].item.span)


def _insert_after(
    draft: Draft, problem: Problem, last: Theta, thetas: list[NewTheta], lines: list[str]
) -> None:
    text, item = draft.stream.text, last.item
    record = next(r for r in problem.find("THETA", ThetaRecord) if item in r.items)
    first_copy = next(first for first, other in problem.numbered_thetas() if other is item)
    before = last.index - first_copy + 1
    if before == item.count and item is record.items[-1]:
        return _declare(draft, problem, line_below(text, item.span.end), lines)

    # Prior values follow in the same record.
    if draft.simulation_section(item.span.end):
        message = "the new THETAs belong here, inside a ;Sim_start section"
        raise draft.refusal(Reason.NO_SAFE_PLACE, message, item.span)
    inline = " ".join(theta.text for theta in thetas)
    if before < item.count and item.bracket:
        value = item.bracket.of(text)
        flags = " FIX" * item.fix_outside
        split = (
            f"{_repeated(value, before)}{flags} {inline} {_repeated(value, item.count - before)}"
        )
        return draft.replace(Span(item.bracket.start, item.span.end), split + flags)
    following = record.items[record.items.index(item) + 1]
    if following.span.start < line_end(text, item.span.end):
        return draft.insert(item.span.end, f" {inline}")
    start = line_start(text, item.span.start)
    indent = " " * (item.span.start - start)
    return draft.insert_lines(line_below(text, item.span.end), (indent + line for line in lines))


def _repeated(value: str, count: int) -> str:
    return value if count == 1 else f"{value}x{count}"


def _declare(draft: Draft, problem: Problem, offset: int, lines: list[str]) -> None:
    """Insert $THETA records here or further down, but above any that follow."""
    later = (r.span.start for r in problem.named("THETA") if r.span.start >= offset)
    end = next((line_start(draft.stream.text, s) for s in later), problem.records[-1].span.end)
    insert_records(draft, Span(offset, end), (f"$THETA {line}" for line in lines))
