"""ETA transforms written by hand, recognised by their values and not by their names."""

import math

from nmgen.linting.analysis import Analysis, rewrite
from nmgen.linting.registry import UNREADABLE, Findings, rule
from nmgen.linting.sampling import close, differ
from nmgen.linting.terms import Term, is_random, value_of
from nmgen.syntax.diagnostics import Fix
from nmgen.syntax.expressions import Number


def _lone_eta(a: Analysis, term: Term) -> str | None:
    """An ETA of a term that depends on no amount and no EPS; several may take turns."""
    sources = a.sources.of(term) if term.step.random else 0
    if sources & (a.sources.predictions | a.sources.epsilons):
        return None
    return next(iter(a.sources.keys(sources & a.sources.etas)), None)


def _is_constant(a: Analysis, term: Term) -> bool:
    return not a.sources.of(term) & (a.sources.etas | a.sources.epsilons | a.sources.predictions)


def _curve(a: Analysis, term: Term) -> list[tuple[float, float]]:
    """The term's value at ETA = 0, and at a point on either side."""
    return [(eta, sample.of(term)) for eta, sample in a.samples.by_eta]


def _expit_centre(a: Analysis, term: Term) -> float | None:
    """p, if the term is expit(logit(p) + ETA)."""
    curve = _curve(a, term) if _lone_eta(a, term) else []
    if not curve or not all(0 < value < 1 for _, value in curve):
        return None
    first, *others = (math.log(value / (1 - value)) - eta for eta, value in curve)
    return curve[0][1] if all(abs(first - other) < 1e-6 for other in others) else None


def _replaced_by_name(a: Analysis, wrong: Term, source: Term, value: float) -> Fix | None:
    """A fix that writes the variable or THETA behind `source` that has this value."""
    steps = a.flow.upstream(step for read in source.reads for step in read.definitions)
    reads = [
        r for step in sorted(steps, key=a.flow.positions.__getitem__)[::-1] for r in step.reads
    ]
    values = a.samples.typical
    for read in [*source.reads, *reads]:
        is_stable = len(a.flow.assignments.get(read.key, ())) < 2 and not read.reach.random
        known = values.values[read.reach] if read.reach.parts else values.input(read.key)
        if is_stable and close(known, value) and a.is_plain(wrong):
            return rewrite(wrong.span, read.key)
    return None


@rule("warning", unless=UNREADABLE)
def logit_not_centred(a: Analysis) -> Findings:
    """A logit transform is not 0 at ETA = 0.

    The THETA that it multiplies is then no longer the typical value. Subtract the same p whose
    logit is added to the ETA.

    Bad:
        ODDS = EXP(LOG(0.3/(1-0.3))+ETA(1))
        CL = THETA(1)*EXP((ODDS/(1+ODDS)-0.5)*4)
    Good:
        ODDS = EXP(LOG(0.3/(1-0.3))+ETA(1))
        CL = THETA(1)*EXP((ODDS/(1+ODDS)-0.3)*4)
    """
    seen = set()
    for call in a.terms("EXP", where=is_random):
        addends = call.child(0).followed().addends()
        factors = [f.followed() for part, _ in addends for f, _ in part.followed().factors()]
        for term in (term for term in factors if term.operator == "-" and term not in seen):
            seen.add(term)
            curve, centre = term.child(0), term.child(1)
            p = _expit_centre(a, curve) if _is_constant(a, centre) else None
            if p is not None and differ(p, a.samples.typical.of(centre)):
                message = f"{centre.text} is not the value that {curve.text} has at ETA = 0"
                yield a.finding(centre, message, _replaced_by_name(a, centre, curve, p))
        if len(addends) == 1 and _is_multiplied(call):
            whole = addends[0][0].followed()
            parts = [whole.child(0), whole.child(1)] if whole.operator == "*" else []
            if any(_is_constant(a, p) for p in parts) and any(_expit_centre(a, p) for p in parts):
                yield a.finding(whole, "nothing is subtracted from this inverse logit")


def _is_multiplied(term: Term) -> bool:
    factors = [factor for factor, _ in value_of(term.step).factors()] if term.step.target else []
    return len(factors) > 1 and term in factors


def _box_cox_power(a: Analysis, term: Term) -> float | None:
    """Lambda, if the term is EXP(ETA)**lambda in any spelling, and lambda comes from THETAs."""
    if not (_lone_eta(a, term) and a.sources.of(term) & a.sources.thetas):
        return None
    (_, at_zero), *others = _curve(a, term)
    if not close(at_zero, 1) or not all(value > 0 for _, value in others):
        return None
    first, second = (math.log(value) / eta for eta, value in others)
    return first if first and math.isclose(first, second, rel_tol=1e-6) else None


@rule("warning", unless=UNREADABLE)
def box_cox_mismatch(a: Analysis) -> Findings:
    """The power and the divisor of a Box-Cox transform differ.

    The transform then no longer tends to the ETA as its shape goes to 0. Write
    `(EXP(ETA(1))**BXPAR-1)/BXPAR`, with one parameter in both places.

    Bad:
        BXPAR = THETA(3)
        CL = THETA(1)*EXP((EXP(ETA(1))**BXPAR-1)/THETA(2))
        $THETA (0,3) (0,25) 0.01
    Good:
        BXPAR = THETA(3)
        CL = THETA(1)*EXP((EXP(ETA(1))**BXPAR-1)/BXPAR)
        $THETA (0,3) (0,25) 0.01
    """
    for term in a.terms("/", where=is_random):
        top, divisor = term.child(0).followed(), term.child(1)
        if top.operator == "-" and top.child(1).node.constant() == 1 and _is_constant(a, divisor):
            power, value = _box_cox_power(a, top.child(0)), a.samples.typical.of(divisor)
            if power and math.isfinite(value) and not math.isclose(power, value, rel_tol=1e-5):
                message = f"the divisor, {divisor.text}, is not the power of {top.child(0).text}"
                yield a.finding(divisor, message, _replaced_by_name(a, divisor, top, power))
    for term in a.terms("-", where=is_random):
        rest = term.child(1)
        is_reciprocal = rest.operator == "/" and rest.child(0).node.constant() == 1
        if is_reciprocal and _box_cox_power(a, term.child(0)):
            yield a.finding(rest, "only the 1 is divided; the difference needs brackets")


@rule("warning", unless=UNREADABLE)
def heavy_tail_at_zero(a: Analysis) -> Findings:
    """An ETA, or its size, is raised to a power that is not a whole number.

    The ETA search starts at 0, where the power stops the run or has no slope, and a negative base
    always stops it. Write `ETA(1)*(ETA(1)*ETA(1)+1E-10)**(HTPAR/2)`.

    Bad:
        CL = THETA(1)*EXP(ETA(1)*SQRT(ETA(1)*ETA(1))**THETA(3))
        $THETA (0,3) (0,25) 0.01
    Good:
        CL = THETA(1)*EXP(ETA(1)*(ETA(1)*ETA(1)+1E-10)**(THETA(3)/2))
        $THETA (0,3) (0,25) 0.01
    """
    for term in a.terms("**", where=is_random):
        base, exponent = term.child(0), term.child(1)
        eta = _lone_eta(a, base)
        if not eta or (isinstance(exponent.node, Number) and exponent.node.is_integer):
            continue
        is_tested = a.sources.of_all(term.step.guards) & a.sources.of(base) & a.sources.etas
        curve = _curve(a, base)
        if curve[0][1] == 0 and curve[1][1] != 0 and not is_tested and term.step in a.live:
            is_size = all(close(abs(point), value) for point, value in curve)
            is_alone = a.sources.keys(a.sources.of(base)) == [eta] and a.is_plain(base)
            fix = rewrite(base.span, f"SQRT({eta}*{eta}+1E-10)") if is_size and is_alone else None
            yield a.finding(base, f"{base.text} is 0 at {eta} = 0, where this power fails", fix)
