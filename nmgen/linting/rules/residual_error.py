"""The model of the residual error, against the estimation method."""

from collections.abc import Iterator

from nmgen.linting.analysis import Analysis, listed
from nmgen.linting.registry import BROKEN, Findings, rule
from nmgen.linting.sampling import close, differ
from nmgen.linting.terms import target_of
from nmgen.model.estimation import MU_METHODS
from nmgen.model.steps import Step
from nmgen.syntax.diagnostics import Fix, Severity
from nmgen.syntax.edits import Edit

_DECIDING = ("INTERACTION", "NOINTERACTION", "CENTERING")
_MOST_TRIED = 20  # parameters; each takes a pass over the code


def _observations(a: Analysis) -> list[Step]:
    steps = a.flow.assignments.get("Y", ())
    return [s for s in steps if s.is_differentiated and a.sources.of(s) & a.sources.epsilons]


def _spreads(a: Analysis, epsilon: str, changes: dict[str, float]) -> Iterator[tuple[float, float]]:
    """For each Y, its value with no error, and how far one EPS moves it."""
    at_zero = changes | dict.fromkeys(a.sources.keys(a.sources.epsilons), 0.0)
    centre, moved = a.samples.varied(at_zero), a.samples.varied(at_zero | {epsilon: 0.25})
    return ((centre.values[y], moved.values[y] - centre.values[y]) for y in _observations(a))


def _varies_with_etas(a: Analysis) -> bool:
    changes = dict.fromkeys(a.sources.keys(a.varying_etas), 0.3)
    if any(a.sources.of(step) & a.varying_etas for step in a.results if step.block == "PK"):
        changes |= dict.fromkeys(a.sources.keys(a.sources.predictions), 2.7)
    off = {f"EPS({eps.index})" for eps in a.model.parameters.epsilons if eps.variance == 0}
    return any(
        differ(before, after)
        for key in a.sources.keys(a.sources.epsilons)[:_MOST_TRIED]
        if key not in off
        for (_, before), (_, after) in zip(
            _spreads(a, key, {}), _spreads(a, key, changes), strict=True
        )
    )


@rule("warning", unless=(*BROKEN, "unknown-option"))
def missing_interaction(a: Analysis) -> Findings:
    """The residual error grows with the prediction, and a conditional method lacks INTERACTION.

    The error's variance is then taken at ETA = 0, which biases the estimates. Add `INTERACTION`, or
    `NOINTERACTION` if that is meant.

    Bad:
        $ESTIMATION METHOD=1
    Good:
        $ESTIMATION METHOD=1 INTERACTION
    """
    for step in a.model.estimation_steps:
        if step.method in MU_METHODS:
            return  # it supplies INTERACTION, which later steps keep
        is_decided = step.is_likelihood or step.options.keys() & _DECIDING
        if step.method == "CONDITIONAL" and not is_decided and _varies_with_etas(a):
            span = step.options["METHOD"].span
            fix = Fix("add INTERACTION", (Edit.insert(span.end, " INTERACTION"),))
            yield a.finding(span, "the error depends on ETAs, but INTERACTION is not set", fix)
            return


@rule("warning")
def first_order_by_default(a: Analysis) -> Findings:
    """`$ESTIMATION` names no METHOD.

    NONMEM then runs FO, its roughest approximation. Write `METHOD=1 INTERACTION`, or `METHOD=0` if
    FO is meant.

    It is a note unless `INTERACTION` shows that FOCE was probably meant.

    Bad:
        $ESTIMATION MAXEVAL=9999
    Good:
        $ESTIMATION METHOD=1 INTERACTION MAXEVAL=9999
    """
    for step in a.model.estimation_steps[:1]:
        is_whole = not step.record.errors and all(option.name for option in step.record.items)
        if "METHOD" not in step.options and is_whole and a.model.is_population:
            severity: Severity = "warning" if "INTERACTION" in step.options else "note"
            yield a.finding(step.record.name_span, "with no METHOD, this is FO", at_most=severity)


def _scales(a: Analysis, epsilon: str, thetas: list[str]) -> list[str]:
    """Those of the THETAs that, if all are doubled, double an EPS's effect and leave Y's centre."""

    def when_doubled(keys: list[str]) -> list[tuple[tuple[float, float], tuple[float, float]]]:
        changes = {key: 2 * a.samples.typical.input(key) for key in keys}
        return list(zip(_spreads(a, epsilon, {}), _spreads(a, epsilon, changes), strict=True))

    scales = [
        t for t in thetas if not any(differ(old[0], new[0]) for old, new in when_doubled([t]))
    ]
    spreads = [(old[1], new[1]) for old, new in when_doubled(scales) if old[1]] if scales else []
    return scales if spreads and all(close(2 * old, new) for old, new in spreads) else []


@rule("warning", unless=BROKEN)
def confounded_error(a: Analysis) -> Findings:
    """THETAs scale an EPS whose SIGMA is estimated too.

    Only their product can be estimated, so the covariance step fails. Write `$SIGMA 1 FIX`.

    Bad:
        $ERROR
        W = THETA(3)*F
        Y = F+W*EPS(1)
        $THETA (0,3) (0,25) (0,0.1)
        $SIGMA 1
    Good:
        $ERROR
        W = THETA(3)*F
        Y = F+W*EPS(1)
        $THETA (0,3) (0,25) (0,0.1)
        $SIGMA 1 FIX
    """
    if not a.estimates:
        return
    structural = a.sources.of_all(step for step in a.results if step.target != "Y")
    free = a.sources.mask(f"THETA({theta.index})" for theta in a.model.thetas if not theta.fixed)
    for eps in [eps for eps in a.model.parameters.epsilons if not eps.fixed][:_MOST_TRIED]:
        key = f"EPS({eps.index})"
        ys = [y for y in _observations(a) if a.sources.of(y) & a.sources.mask([key])]
        thetas = a.sources.keys(a.sources.of_all(ys) & free & ~structural)[:_MOST_TRIED]
        if eps.block and (scales := _scales(a, key, thetas)):
            message = f"both SIGMA({eps.index},{eps.index}) and {listed(scales)} size the error"
            yield a.finding(eps.block.item.span, message)


@rule("warning", unless=(*BROKEN, "unused-parameter", "zero-initial-value"))
def no_residual_error(a: Analysis) -> Findings:
    """Every EPS that Y depends on has its variance fixed to 0, or Y has none.

    The likelihood is then undefined, and the run stops. Add an EPS to Y, with a variance above 0.

    Bad:
        $SIGMA 0 FIX
    Good:
        $SIGMA 0.01
    """
    epsilons, steps = a.model.parameters.epsilons, a.model.estimation_steps
    if epsilons and steps and a.sees_all_code and not (a.has_likelihood or a.model.verbatim):
        working = a.sources.mask(f"EPS({eps.index})" for eps in epsilons if eps.variance != 0)
        ys = [s for s in a.results if s.target == "Y" and s.is_differentiated]
        lacking = [y for y in ys if not a.sources.of(y) & (working | a.sources.mask(["EPS(*)"]))]
        if len(lacking) < len(ys):  # a default, or a value for records that are not observations
            lacking = [y for y in lacking if y.guards and a.sources.of(y) & a.sources.etas]
        for y in lacking[-1:]:
            yield a.finding(target_of(y), "this Y has no residual error")


@rule("warning", unless=(*BROKEN, "unused-parameter", "overwritten-before-read"))
def prediction_unused(a: Analysis) -> Findings:
    """In a PREDPP model, Y depends on no amount and no THETA.

    The kinetics are computed and never compared with the data. Base Y on `F` or on `A(n)`.

    Bad:
        $ERROR
        Y = DV*(1+EPS(1))
    Good:
        $ERROR
        Y = F*(1+EPS(1))
    """
    ys = [step for step in a.results if step.target == "Y" and step.block == "ERROR"]
    model = a.sources.predictions | a.sources.thetas | a.sources.etas
    if ys and a.estimates and not (a.model.verbatim or a.sources.of_all(ys) & model):
        yield a.finding(target_of(ys[-1]), "Y does not depend on the model")
