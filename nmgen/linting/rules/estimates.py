"""Initial estimates and bounds."""

import math
import re
from collections.abc import Iterator
from itertools import product

from nmgen.linting.analysis import Analysis, rewrite, shared
from nmgen.linting.registry import LOST_RECORD, Findings, rule
from nmgen.model.parameters import NO_BOUND, Theta, VarianceBlock
from nmgen.syntax.diagnostics import Fix, Severity
from nmgen.syntax.edits import Edit
from nmgen.syntax.records import VarianceRecord
from nmgen.syntax.source import Span
from nmgen.syntax.vocabulary import VARIANCE_RECORDS

_TINY_VARIANCE = 1e-6
_LARGEST_FACTORED = 100  # rows; the time grows with their cube


@shared
def _thetas(a: Analysis) -> Iterator[Theta]:
    """The first THETA of each item of each problem."""
    for parameters in a.parameters.values():
        yield from {theta.item: theta for theta in parameters.all_thetas[::-1]}.values()


@shared
def _blocks(a: Analysis) -> Iterator[tuple[str, VarianceBlock, list[float]]]:
    """Each block that has values of its own, with the name of its record and its diagonal."""
    for problem, parameters in a.parameters.items():
        for record in filter(problem.has, VARIANCE_RECORDS):
            for block in parameters.blocks_of(record):
                if block.has_values and not block.is_same:
                    yield record, block, [block.covariance(n, n) for n in range(block.size)]


def _fault_in_bounds(theta: Theta) -> str | None:
    lower, init, upper, fixed = theta.values
    if init is None:
        return None if None not in (lower, upper) else "needs two finite bounds, or a value"
    if fixed:
        return None
    if abs(init) >= NO_BOUND:
        return f"starts at {init:g}, which NONMEM takes for infinity"
    if any(b and NO_BOUND < abs(b.number) < math.inf for b in (theta.item.lower, theta.item.upper)):
        return f"has a bound past {NO_BOUND:,}; leave it out, or write INF"
    if lower is not None and init <= lower:
        return f"starts at {init:g}, which is not above its lower bound, {lower:g}"
    if upper is not None and init >= upper:
        return f"starts at {init:g}, which is not below its upper bound, {upper:g}"
    return None


def _is_outside(theta: Theta) -> bool:
    values = [value for value in (theta.lower, theta.init, theta.upper) if value is not None]
    return values != sorted(values)


@rule("error")
def theta_bounds(a: Analysis) -> Findings:
    """A THETA does not start between its bounds, or FIX is inside brackets with bounds.

    NM-TRAN rejects it. The order is `(lower,init,upper)`, and `FIX` goes after the bracket.

    Bad:
        $THETA (0,30,10) (0,25)
    Good:
        $THETA (0,3,10) (0,25)
    """
    for theta in _thetas(a):
        item, (lower, init, upper, fixed) = theta.item, theta.values
        if fault := _fault_in_bounds(theta):
            severity: Severity = "warning" if "write INF" in fault else "error"
            yield a.finding(item.span, f"THETA({theta.index}) {fault}", at_most=severity)
        elif item.fix_inside and item.bracket and {lower, upper} - {None, init}:
            last = item.upper or item.init
            tail = Span(last.span.end, item.bracket.end) if last else item.bracket
            is_simple = item.count == 1 and re.fullmatch(
                r"(?i)[ ,]*FIXE?D? *\)", tail.of(a.stream.text)
            )
            fix = rewrite(tail, ") FIX", safe=True) if is_simple else None
            yield a.finding(
                item.span, "FIX inside the brackets needs bounds equal to the value", fix
            )
        elif fixed and init is not None and _is_outside(theta):
            message = f"THETA({theta.index}) is fixed outside its bounds"
            yield a.finding(item.span, message, at_most="warning")


@rule("error", unless=("theta-bounds",))
def zero_initial_value(a: Analysis) -> Findings:
    """A THETA or a variance starts at 0 and is not fixed.

    NONMEM scales each parameter by its initial value, so NM-TRAN rejects it. Write `0 FIX`, or
    start at a small value such as 0.01.

    Bad:
        $OMEGA 0.09 0
    Good:
        $OMEGA 0.09 0 FIX
    """
    for theta in _thetas(a):
        if theta.init == 0 and not theta.fixed:
            message = f"THETA({theta.index}) starts at 0 and is not fixed"
            yield a.finding(theta.item.span, message, at_most="error" if a.estimates else "warning")
    for record, block, variances in _blocks(a):
        if 0 in variances and record in ("OMEGA", "SIGMA") and not block.fixed:
            row = variances.index(0)
            span, index = block.item.written(row, row).span, block.first + row
            fix = Fix("fix it at 0", (Edit.insert(span.end, " FIX"),)) if block.size == 1 else None
            yield a.finding(span, f"{record}({index},{index}) starts at 0 and is not fixed", fix)


def _is_positive_definite(block: VarianceBlock, slack: float) -> bool:
    """Whether a Cholesky factor exists once the diagonal is raised by the share `slack`."""
    factor: list[list[float]] = []
    for i, row in enumerate(block.matrix() if block.size <= _LARGEST_FACTORED else ()):
        new: list[float] = []
        for j, above in enumerate(factor):
            new.append((row[j] - sum(x * y for x, y in zip(new, above, strict=False))) / above[j])
        pivot = row[i] * (1 + slack) - sum(x * x for x in new)
        if not pivot > 0:
            return False
        factor.append([*new, math.sqrt(pivot)])
    return True


@rule("error", unless=("unfinished-code",), blocks_edits=True)
def not_positive_definite(a: Analysis) -> Findings:
    """A variance is negative, or a BLOCK is not positive definite.

    No distribution has such a matrix, so the run stops. Give the lower triangle by rows, and keep
    each covariance below the product of its two standard deviations.

    NONMEM repairs a near miss, so that is a warning.

    Bad:
        $OMEGA BLOCK(2) 0.09 0.1 0.04
    Good:
        $OMEGA BLOCK(2) 0.09 0.01 0.04
    """
    for record, block, variances in _blocks(a):
        if min(variances) < 0:
            row = variances.index(min(variances))
            yield a.finding(block.item.written(row, row).span, "a variance cannot be negative")
        elif block.size > 1 and min(variances) > 0 and not _is_positive_definite(block, 0):
            severity: Severity = "warning" if _is_positive_definite(block, 0.05) else "error"
            message = f"this block of ${record} is not positive definite"
            yield a.finding(block.item.span, message, at_most=severity)


@rule("error", unless=LOST_RECORD, blocks_edits=True)
def invalid_same(a: Analysis) -> Findings:
    """SAME has no block before it, or one of another size.

    NM-TRAN rejects it. Put each `BLOCK(n) SAME` straight after the `BLOCK(n)` that it repeats.

    Bad:
        $OMEGA BLOCK(1) SAME
        $OMEGA BLOCK(1) 0.09
    Good:
        $OMEGA BLOCK(1) 0.09
        $OMEGA BLOCK(1) SAME
    """
    for problem, record in product(a.stream.problems, filter(a.is_read_whole, ("OMEGA", "SIGMA"))):
        before = None
        for block in a.parameters[problem].blocks_of(record):
            if block.is_same and before is None:
                yield a.finding(block.item.span, "there is no block before this SAME")
            elif block.is_same and before and before.size != block.size:
                yield a.finding(block.item.span, f"the block before this has size {before.size}")
            elif block.is_same and before and not before.item.is_block:
                message = "the value before this SAME is not written as a BLOCK"
                yield a.finding(block.item.span, message, at_most="warning")
            before = block


@rule("warning")
def partial_sd(a: Analysis) -> Findings:
    """SD follows several values on one line, and applies to the last alone.

    The others are read as variances. Write `SD` after each value, or `VARIANCE` after the others.

    Bad:
        $OMEGA 0.3 0.2 SD
    Good:
        $OMEGA 0.3 SD 0.2 SD
    """
    for record in a.stream.records:
        items = record.items if isinstance(record, VarianceRecord) else []
        if (
            len(items) > 1
            and "SD" in items[-1].words
            and a.stream.text[items[-1].span.end - 1] != ")"
        ):
            line = a.line_of(items[-1].span)
            others = [item for item in items[:-1] if a.line_of(item.span) == line]
            if others and not any(item.words & {"SD", "VARIANCE"} for item in items[:-1]):
                edits = tuple(Edit.insert(end, " SD") for end in {i.span.end for i in others})
                fix = Fix("add SD to each value", tuple(sorted(edits)))
                yield a.finding(others[0].span, "this is a variance: SD binds to one value", fix)


@rule("warning")
def tiny_variance(a: Analysis) -> Findings:
    """A free OMEGA starts so near 0 that the search cannot leave it.

    It stays collapsed, and the covariance step fails. Start near 0.1, or write `0 FIX`.

    It is a note if the ETA is not exponential, since its parameter may be that small.

    Bad:
        $OMEGA 1E-7 0.04
    Good:
        $OMEGA 0.09 0.04
    """
    for eta in a.model.parameters.etas if a.estimates else ():
        is_tiny = eta.variance is not None and 0 < eta.variance <= _TINY_VARIANCE
        if is_tiny and eta.block and not (eta.fixed or eta.block.is_same):
            row, key = eta.index - eta.block.first, f"ETA({eta.index})"
            message = f"the variance of {key} starts at {eta.variance:g} and is not fixed"
            on_log_scale = any(key in a.sources.keys(a.sources.of(t)) for t in a.terms("EXP"))
            severity: Severity = "warning" if on_log_scale else "note"
            yield a.finding(eta.block.item.written(row, row).span, message, at_most=severity)


@rule("note")
def bounded_log_theta(a: Analysis) -> Findings:
    """A THETA on the log scale has a lower bound of 0.

    That keeps the parameter above 1, not above 0. Remove the bound.

    Bad:
        CL = EXP(THETA(1)+ETA(1))
    Good:
        CL = EXP(THETA(1)+ETA(1))
        $THETA 1.1 (0,25)
    """
    addends = (
        term for call in a.terms("EXP") for term, sign in call.child(0).addends() if sign > 0
    )
    logs = {term.followed().key for term in addends}
    for theta in a.model.thetas:
        if theta.lower == 0 and not theta.fixed and f"THETA({theta.index})" in logs:
            yield a.finding(theta.item.span, f"EXP(THETA({theta.index})) cannot go below 1")
