"""Following THETAs that change their numbers or move to the log scale, outside $THETA itself."""

import re
from collections.abc import Collection

from nmgen.editing.draft import Draft, bare
from nmgen.editing.hidden_code import verbatim_use
from nmgen.editing.refusal import Reason
from nmgen.editing.theta_options import follow_in_options
from nmgen.model.model import Model
from nmgen.model.names import index_of
from nmgen.model.steps import Read, Step, expressions_read
from nmgen.syntax.expressions import Expression, Reference
from nmgen.syntax.options import Option
from nmgen.syntax.source import Span

# NONMEM's copies of THETA, which code can read by number.
_COPIES = ("THETAF", "THETAFR", "SETHET", "SETHETR", "THSIMP", "THSIMPR")
_FORTRAN = ("MIX", "INFN", "DES", "AES", "CONTR", "CCONTR", "CRIT", "CONPAR", "SPTWO", "OTHER")
_LOGARITHMS = ("LOG", "DLOG", "PLOG")
_LITERAL = re.compile(r"(?i)\bTHETA *\( *([0-9]{1,9}) *\)")


def follow_thetas(draft: Draft, numbers: dict[int, int], logged: Collection[int]) -> None:
    """THETA(old) becomes THETA(numbers[old]), inside EXP if `logged` has it."""
    moved = {old for old, new in numbers.items() if old != new}
    affected = moved | set(logged)
    if not affected:
        return
    _require_visible_uses(draft, affected)
    for view in draft.views:
        for step in view.flow.steps:
            for read in step.reads:
                if (index := index_of(read.key, "THETA") or 0) in affected:
                    _rewrite(draft, view, step, read, numbers[index], index in logged)
    if moved:
        _renumber_aliases(draft, numbers)
        follow_in_options(draft, numbers)
    _point_at_comments(draft, affected)


def _require_visible_uses(draft: Draft, affected: set[int]) -> None:
    for option in draft.model.problem.options("SUBROUTINES"):
        if option.name in _FORTRAN:
            message = f"the Fortran of {option.name} may read THETAs whose number or scale changes"
            raise draft.refusal(Reason.HIDDEN_CODE, message, option.span)
    for array in ("THETA", *_COPIES):
        if verbatim := verbatim_use(draft, array, affected):
            message = "verbatim code may read a THETA whose number or scale would change"
            raise draft.refusal(Reason.HIDDEN_CODE, message, verbatim.span)
    unclear = {f"{array}{tail}" for array in ("THETA", *_COPIES) for tail in ("", "(*)")}
    unclear |= {f"{array}({index})" for array in _COPIES for index in affected}
    assigned = {"THETA(*)", *(f"THETA({index})" for index in affected)}
    for view in draft.views:
        for step in view.flow.steps:
            if step.target in assigned or any(read.key in unclear for read in step.reads):
                message = (
                    "this line sets THETAs, or reads them as a whole, as a copy or by a computed "
                    "subscript, so it cannot follow a change of number or scale"
                )
                raise draft.refusal(Reason.THETA_ORDER, message, step.line.span)


def _rewrite(draft: Draft, view: Model, step: Step, read: Read, new: int, is_logged: bool) -> None:
    line, reference = step.line, read.reference
    if view.selection(reference):
        if is_logged:
            message = f"$ABBR picks {read.key} from a list here, so it cannot go on the log scale"
            raise draft.refusal(Reason.UNCLEAR_SCALE, message, line.locate(reference))
        return
    # A label or an alias follows by itself, since its declaration is renumbered.
    written = line.locate(reference).of(view.stream.text)
    names = (r.left for r in view.abbreviations.replacements if bare(r.right) == read.key)
    is_name = bare(written) in map(bare, names)
    if is_name and not is_logged:
        return
    if not is_name:
        is_plain = _LITERAL.fullmatch(written)
        written = re.sub("[0-9]+", str(new), written) if is_plain else f"THETA({new})"
    if not is_logged:
        draft.rewrite(line, reference, written)
    elif logarithm := _logarithm_of(step, reference):
        draft.rewrite(line, logarithm, written)
    else:
        draft.rewrite(line, reference, f"EXP({written})")


def _logarithm_of(step: Step, reference: Reference) -> Expression | None:
    for expression in expressions_read(step.statement):
        for node in expression.walk():
            is_log = isinstance(node, Reference) and node.name in _LOGARITHMS
            if is_log and [child.ungrouped() for child in node.children] == [reference]:
                return node
    return None


def _renumber_aliases(draft: Draft, numbers: dict[int, int]) -> None:
    def renumbered(found: re.Match[str]) -> str:
        old = int(found[1])
        return found[0].replace(found[1], str(numbers.get(old, old)))

    edits = {}
    for view in draft.all_views:
        for option in view.problem.options("ABBREVIATED"):
            if option.value_span is None:
                continue
            written = option.value_span.of(view.stream.text)
            old = _listed_thetas(view, option)
            new = [numbers.get(index, index) for index in old]
            listed = f"THETA({',' * (len(new) == 1)}{','.join(map(str, new))})"
            text = listed if old != new else _LITERAL.sub(renumbered, written)
            if text != written:
                edits[option.value_span] = text
    for span, text in edits.items():
        draft.replace(span, text)


def _listed_thetas(view: Model, option: Option) -> list[int]:
    """The numbers on the right of `THETA(OCC)=THETA(3,4)` or of `THETA(CL,V)=THETA(1 TO 2)`."""
    for selection in view.abbreviations.selections.values():
        if selection.span == option.span and selection.array == "THETA":
            return list(selection.indices)
    rights = [r.right for r in view.abbreviations.replacements if r.span == option.span]
    return [index_of(right, "THETA") or 0 for right in rights] if len(rights) > 1 else []


def _point_at_comments(draft: Draft, affected: set[int]) -> None:
    """Code that is commented out is not changed, and would be wrong if it came back."""
    stream, lines = draft.stream, []
    for comment in re.finditer(r"(?m)^ *;.*", stream.text):
        is_stale = any(int(number) in affected for number in _LITERAL.findall(comment[0]))
        if is_stale and not draft.simulation_section(comment.start()):
            lines.append(str(stream.diagnostic(Span(*comment.span()), "").line))
    if lines:
        draft.remark(
            f"the comments at line {', '.join(lines)} of the original still have the old "
            "numbers and scales of THETAs"
        )
