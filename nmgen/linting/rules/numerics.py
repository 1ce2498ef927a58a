"""Arithmetic that fails or misleads."""

import re
from collections.abc import Iterator

from nmgen.linting.analysis import Analysis, rewrite, shared
from nmgen.linting.registry import BROKEN, Findings, rule
from nmgen.linting.terms import Term, flattened, is_random, target_of, value_of
from nmgen.model.names import PK_PARAMETERS
from nmgen.model.reach import NOWHERE
from nmgen.model.steps import Step
from nmgen.syntax.diagnostics import Fix, Severity
from nmgen.syntax.edits import Edit
from nmgen.syntax.statements import Pseudo

_MOST_TRIED = 20  # pairs; each takes a pass over the code
_FAIL_AT_ZERO = ("LOG", "LOG10", "/")


def _is_protected(a: Analysis) -> bool:
    return "PROTECT" in a.model.abbreviations.settings


def _vanishes(term: Term, depth: int = 4) -> bool:
    """Whether a term is 0 before any drug has arrived, with no IF or offset to prevent it."""
    term = term.followed()
    if term.step.guards or not depth:
        return False
    if read := term.read:
        return not read.reach.parts and (read.key == "F" or read.key.startswith("A("))
    if term.operator == "+":
        return all(_vanishes(term.child(n), depth - 1) for n in (0, 1))
    if term.operator == "**" or term.function in ("SQRT", "ABS"):
        return _vanishes(term.child(0), depth - 1)
    factors = term.factors() if term.operator in ("*", "/") else []
    return any(power > 0 and _vanishes(factor, depth - 1) for factor, power in factors)


def _always_runs_on_amounts(step: Step) -> bool:
    return step.block in ("ERROR", "DES") and not step.guards


def _starts_empty(a: Analysis) -> bool:
    """Whether $ERROR certainly runs while the observed compartment is still empty."""
    structure = a.model.structure
    is_selective = any(isinstance(s, Pseudo) for s in a.model.statements.get("ERROR", ()))
    if structure is None or is_selective:
        return False
    return structure.default_dose != structure.default_observation or "ALAG1" in a.flow.assignments


@rule("warning", unless=BROKEN)
def unguarded_prediction(a: Analysis) -> Findings:
    """Code takes the logarithm of the prediction, or divides by it, with no guard against 0.

    The prediction is 0 until drug arrives, as on the first record of an oral dose. Test it with
    `IF (F.GT.0)`, use `PLOG`, or add a small constant.

    It is a note if doses go straight into the observed compartment, or if only a table is affected.

    Bad:
        $ERROR
        Y = LOG(F)+EPS(1)
    Good:
        $ERROR
        Y = PLOG(F)+EPS(1)
    """
    if _is_protected(a) or any(key.startswith(("A_0(", "I_SS")) for key in a.flow.assignments):
        return
    for term in a.terms(*_FAIL_AT_ZERO, where=_always_runs_on_amounts):
        operand = term.child(-1)
        if a.sources.of(operand) & a.sources.predictions and _vanishes(operand):
            is_live = term.step in a.live
            if term.function or is_live or _starts_empty(a):
                severity: Severity = "warning" if is_live and _starts_empty(a) else "note"
                can_fix = term.text.startswith("LOG") and a.is_plain(term)
                fix = Fix(f"write P{term.function}", (Edit.insert(term.span.start, "P"),))
                what = "its logarithm" if term.function else "the division"
                message = f"{operand.text} can be 0, and then {what} fails"
                yield a.finding(term, message, fix if can_fix else None, severity)


@rule("warning", unless=BROKEN)
def unguarded_data_item(a: Analysis) -> Findings:
    """Code takes the logarithm of AMT or TIME, or divides by it, on every record.

    AMT is 0 on each observation, and TIME usually starts at 0. Test the item first, or keep the
    dose in a variable with `IF (AMT.GT.0) DOSE = AMT`.

    Bad:
        CL = THETA(1)*LOG(AMT)*EXP(ETA(1))
    Good:
        IF (AMT.GT.0) DOSE = AMT
        CL = THETA(1)*LOG(DOSE)*EXP(ETA(1))
    """
    if not a.model.structure or _is_protected(a):
        return
    readers = {*a.flow.uses.get("AMT", ()), *a.flow.uses.get("TIME", ())}
    for term in a.terms(*_FAIL_AT_ZERO, where=readers.__contains__):
        factors = term.child(-1).factors()
        items = [f.key for f, power in factors if power > 0 and f.key in ("AMT", "TIME")]
        if items and term.step.block != "DES" and not term.step.guards and term.step in a.live:
            yield a.finding(term, f"this fails on the records where {items[0]} is 0")


@rule(
    "warning",
    unless=(*BROKEN, "heavy-tail-at-zero", "zero-initial-value", "overwritten-before-read"),
)
def fails_at_start(a: Analysis) -> Findings:
    """An operation has no result at the initial estimates, with every ETA at 0.

    NONMEM starts there, and stops with a PRED error or a NaN. Change the initial estimate, or guard
    the operation with an IF.

    Bad:
        CL = EXP(LOG(THETA(1))+ETA(1))
        $THETA -1.1 (0,25)
    Good:
        CL = EXP(THETA(1)+ETA(1))
        $THETA -1.1 (0,25)
    """
    if _is_protected(a) or not a.is_read_whole("THETA") or not a.estimates:
        return
    start = a.samples.start
    for term in list(start.failures):
        if term.step in a.live and not term.step.guards:
            operand = term.child(0 if term.operator == "**" else -1)
            message = f"{operand.text} is {start.of(operand):g} at the start, so this fails"
            yield a.finding(term, message)
    for name in a.basic_parameters:
        step = a.flow.final.get("PK", {}).get(name, NOWHERE).only
        if step and step.target and start.values[step] < 0:
            yield a.finding(target_of(step), f"{name} is {start.values[step]:g} at the start")


def _exponential_eta(a: Analysis, term: Term) -> bool:
    """Whether a term is EXP of something with an ETA whose variance is not 0."""
    return term.function == "EXP" and bool(a.sources.of(term) & a.varying_etas)


@shared
def _complemented(a: Analysis) -> Iterator[Step]:
    """The assignments of the variables that are taken from 1."""
    for term in a.terms("-", where=a.live.__contains__):
        if flattened(term.node, "+", "-")[0][0].constant() == 1:
            rest = term.addends()[1:]
            yield from (part.followed().step for part, sign in rest if sign < 0 and part.read)


@rule("warning", unless=BROKEN)
def fraction_above_one(a: Analysis) -> Findings:
    """A fraction has an exponential ETA.

    Some subjects get a value above 1, and a negative remainder. Put the ETA on the logit scale:
    `X = EXP(LOG(TV/(1-TV))+ETA(1))` and then `FR = X/(1+X)`.

    It is a note if the THETA is bounded by 1 but the code never takes the remainder.

    Bad:
        FR = 0.8*EXP(ETA(1))
        CL = THETA(1)*(1-FR)
    Good:
        ODDS = 4*EXP(ETA(1))
        FR = ODDS/(1+ODDS)
        CL = THETA(1)*(1-FR)
    """
    bounded = {f"THETA({t.index})" for t in a.model.thetas if t.upper and 0.9 < t.upper <= 1}
    for step in {term.step: None for term in a.terms("EXP", where=is_random)}:
        factors = value_of(step).factors() if step.target else []
        spread = [f for f, power in factors if power > 0 and _exponential_eta(a, f)]
        if len(factors) != 2 or len(spread) != 1:
            continue
        typical = next(f.followed() for f, _ in factors if f is not spread[0])
        if a.sources.of(typical) & a.sources.etas:
            continue
        if step in _complemented(a) and 0 < a.samples.typical.values[step] <= 1:
            message = f"{step.target} can exceed 1, and then 1-{step.target} is negative"
            yield a.finding(spread[0], message)
        elif typical.key in bounded and re.match("F|BIO|P", step.target or ""):
            message = f"{typical.key} is bounded by 1, but {step.target} is not"
            yield a.finding(spread[0], message, at_most="note")


def _is_deviation(a: Analysis, step: Step) -> bool:
    """Whether a value of 0 is harmless, since the code only adds it or gives it to a function."""
    name = step.target or ""
    for reader in (r for r in a.flow.uses.get(name, ()) if r.target and r in a.live):
        powers = [power for factor, power in value_of(reader).factors() if factor.key == name]
        is_result = a.is_result(reader.block, reader.target or "")
        if -1 in powers or (powers and is_result) or reader.block == "DES":
            return False
    return not a.is_result(step.block, name) and name not in PK_PARAMETERS


@rule("warning", unless=BROKEN)
def effect_as_factor(a: Analysis) -> Findings:
    """A parameter or Y is multiplied by a bare ETA or EPS, or has `EXP(ETA)` added to it.

    A random effect has mean 0, so such a product is 0 for the typical subject and negative for half
    of them. Write `TV*EXP(ETA(1))`, and `F*(1+EPS(1))`.

    Bad:
        CL = THETA(1)*ETA(1)
    Good:
        CL = THETA(1)*EXP(ETA(1))
    """
    random_effects = a.sources.keys(a.sources.etas | a.sources.epsilons)
    readers = {step for key in random_effects for step in a.flow.uses[key]}
    for step in (s for s in a.assignments if s in readers and s.random and s in a.live):
        value = value_of(step)
        factors = value.factors()
        effects = [f for f, _ in factors if f.key.startswith(("ETA(", "EPS("))]
        if len(effects) == 1 and len(factors) > 1 and not _is_deviation(a, step):
            is_eta = step.target != "Y" and a.is_plain(effects[0])
            written = a.stream.as_written(effects[0].span)
            fix = rewrite(effects[0].span, f"EXP({written})") if is_eta else None
            yield a.finding(effects[0], f"{step.target} is 0 when {effects[0].key} is 0", fix)
        parts = [part for part, _ in value.addends()]
        has_centre = a.sources.of(parts[0]) & (a.sources.thetas | a.sources.predictions)
        is_added = len(parts) == 2 and has_centre and parts[1].function == "EXP"
        if is_added and parts[1].child(0).key.startswith(("ETA(", "EPS(")):
            yield a.finding(parts[1], f"{parts[1].text} is added, where it should multiply")


def _eta_readers(a: Analysis) -> set[Step]:
    """The random steps that read an ETA, or a variable that only ETAs go into."""
    copies = (s.target for s in a.assignments if s.random and not a.sources.of(s) & ~a.sources.etas)
    names = {*a.sources.keys(a.sources.etas), *filter(None, copies)}
    return {step for name in names for step in a.flow.uses.get(name, ()) if step.random}


@rule("warning", unless=(*BROKEN, "effect-as-factor", "box-cox-mismatch"))
def confounded_variance(a: Analysis) -> Findings:
    """A THETA only scales an ETA whose OMEGA is estimated too.

    Only their product can be estimated, so the covariance step fails. Fix that OMEGA to 1, or
    remove the THETA.

    Bad:
        CL = THETA(1)*EXP(THETA(3)*ETA(1))
        $THETA (0,3) (0,25) (0,0.3)
    Good:
        CL = THETA(1)*EXP(THETA(3)*ETA(1))
        $THETA (0,3) (0,25) (0,0.3)
        $OMEGA 1 FIX 0.04
    """
    free = {f"THETA({theta.index})" for theta in a.model.thetas if not theta.fixed}
    free |= {f"ETA({eta.index})" for eta in a.model.parameters.etas if not eta.fixed}
    pairs: dict[tuple[str, ...], Term] = {}
    for term in a.terms("*", where=_eta_readers(a).__contains__) if a.estimates else ():
        if (first := term.child(0).followed().key) not in free:
            continue
        keys = sorted([first, term.child(1).followed().key])
        if free.issuperset(keys) and keys[0][0] != keys[1][0] and term.step in a.live:
            pairs.setdefault(tuple(keys), term)
    for (eta, theta), term in list(pairs.items())[:_MOST_TRIED]:
        size = a.samples.typical.input(theta)
        start, doubled, balanced = (
            a.samples.varied({eta: value, theta: share * size}).values
            for value, share in ((0.3, 1), (0.6, 1), (0.6, 0.5))
        )
        effect = sum(abs(start[step] - doubled[step]) for step in a.results)
        if sum(abs(start[step] - balanced[step]) for step in a.results) < 1e-6 * effect:
            yield a.finding(term, f"both {theta} and the OMEGA of {eta} size this effect")


@rule("warning", unless=BROKEN)
def misplaced_bracket(a: Analysis) -> Findings:
    """A covariate is divided by a power of a constant, as in `WT/70**0.75`.

    `**` binds tighter than `/`, so only the 70 is raised. Write `(WT/70)**0.75`.

    Bad:
        CL = THETA(1)*WT/70**0.75*EXP(ETA(1))
    Good:
        CL = THETA(1)*(WT/70)**0.75*EXP(ETA(1))
    """
    for term in a.terms("/", where=lambda step: "**" in step.line.text):
        power = Term(term.step, term.node.children[1])
        if power.operator == "**" and (base := power.child(0).node.constant()) not in (None, 2, 10):
            last = term.child(0).factors()[-1][0]
            if last.key and not a.sources.of(last) & a.sources.thetas:
                yield a.finding(power, f"the power applies to {base:g} alone, not to {last.key}")
