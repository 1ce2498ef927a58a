"""The checks that emitted priors must pass before anything is written."""

import math
from collections.abc import Callable

import numpy as np

from nmgen.checking.cross_check import CheckReport, Expectation, cross_check
from nmgen.checking.edit_check import check_views
from nmgen.checking.probe import Formula, same_as
from nmgen.editing.draft import Draft
from nmgen.errors import CheckError
from nmgen.evaluate.jets import Array
from nmgen.model.model import Model
from nmgen.model.parameters import Theta, read_blocks, read_thetas
from nmgen.priors.apply import AppliedPriors
from nmgen.priors.distributions import Lognormal, Normal, TruncatedNormal, exp
from nmgen.priors.layout import Study, read_layout
from nmgen.priors.plan import Marginal
from nmgen.priors.reading import correlations, is_complete
from nmgen.priors.rescaling import NEAR_ZERO
from nmgen.syntax.problem import Problem
from nmgen.syntax.stream import Stream

_WRITTEN = 1e-7  # relative; values are written with ten digits
_QUANTILES = (0.025, 0.5, 0.975)


def verify_priors(draft: Draft, edited: Stream, applied: AppliedPriors) -> CheckReport:
    def check(original: Model, new: Model) -> CheckReport:
        for before, after in zip(original.stream.problems, new.stream.problems, strict=True):
            if before.has("THETA"):
                _verify_parameters(original, before, after, applied)
                _verify_records(new, after, applied)
        return cross_check(original, new, _expectation(original, new, applied))

    return check_views(draft, edited, check)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise CheckError(f"check failed: {what}")


def _exp_of(key: str) -> Formula:
    def formula(inputs: Callable[[str], Array]) -> Array:
        return np.exp(inputs(key))

    return formula


def _expectation(original: Model, edited: Model, applied: AppliedPriors) -> Expectation:
    """The original at θ must equal the edited model at log θ, under the new numbers."""
    expectation = Expectation()
    for old, new in applied.numbers.items():
        prior, key = applied.plan.thetas.get(old), f"THETA({new})"
        if prior and prior.to_log:
            expectation.formulas[f"THETA({old})"] = _exp_of(key)
            start = edited.thetas[new - 1].init or 0
            logs = np.log(np.exp(start + np.sinh(np.linspace(-1.5, 1.5, 201)) ** 3 / 3))
            # At these points no rounding tells LOG(θ) from the new THETA.
            expectation.landmarks[key] = logs[np.log(np.exp(logs)) == logs]
        elif old != new:
            expectation.formulas[f"THETA({old})"] = same_as(key)
        # The grid may miss a branch, so also count the statements that read each THETA.
        counts = [
            len(m.flow.uses.get(f"THETA({i})", ())) for m, i in ((original, old), (edited, new))
        ]
        _require(counts[0] == counts[1], f"a use of THETA({old}) did not follow it")
    return expectation


def _verify_parameters(
    model: Model, before: Problem, after: Problem, applied: AppliedPriors
) -> None:
    old_thetas, new_thetas = read_thetas(before), read_thetas(after)
    _require(min(map(len, (old_thetas, new_thetas))) >= len(applied.numbers), "a THETA is missing")
    for old, new in applied.numbers.items():
        was, now = old_thetas[old - 1], new_thetas[new - 1]
        _require(
            _is_same_theta(was, now, applied.plan.thetas.get(old)),
            f"THETA({new}) does not have the values of the old THETA({old})",
        )
    for name, size in (("OMEGA", len(model.etas)), ("SIGMA", len(model.parameters.epsilons))):
        first, second = (
            [b.has_values and b.matrix() for b in read_blocks(problem, name) if b.first <= size]
            for problem in (before, after)
        )
        _require(first == second, f"${name} has changed")


def _is_same_theta(was: Theta, now: Theta, prior: Marginal | None) -> bool:
    if prior is None or not (prior.to_log or prior.floor_at_zero) or was.fixed != now.fixed:
        return was.values == now.values
    back = exp if prior.to_log else float
    pairs = [(was.init, now.init, 1.01 * NEAR_ZERO if was.init == 1 else _WRITTEN)]
    if not was.fixed:
        lower = max(was.lower or 0, 0)
        pairs += [(lower or None if prior.to_log else lower, now.lower, _WRITTEN)]
        pairs += [(was.upper, now.upper, _WRITTEN)]
    return (now.fixed or now.init != 0) and all(
        old is new if old is None or new is None else math.isclose(old, back(new), rel_tol=allowed)
        for old, new, allowed in pairs
    )


def _verify_records(edited: Model, problem: Problem, applied: AppliedPriors) -> None:
    """The priors, read as NM-TRAN lays them out, are those that were asked for or were there."""
    layout, (plan, numbers) = read_layout(edited, problem), applied
    if layout is None or layout.faults or not is_complete(study := layout.studies[0]):
        raise CheckError("check failed: the prior records do not add up")
    _require(layout.counts["NTHETA"] == len(numbers), "NTHETA is wrong")
    _require(len(read_back := study.thetas) == len(plan.thetas), "NTHP is wrong")
    for old, prior in plan.thetas.items():
        found = read_back[numbers[old] - 1]
        normal = Normal(found.mean or 0, math.sqrt(found.variance or 0))
        asked = prior.asked or Normal(prior.mean, math.sqrt(prior.variance))
        if isinstance(asked, Lognormal):
            asked = Normal(asked.m, asked.s)  # on the log scale, where no quantile overflows
        given = TruncatedNormal(normal) if prior.floor_at_zero else normal
        wanted, got = ([one.quantile(q) for q in _QUANTILES] for one in (asked, given))
        _require(
            np.allclose(got, wanted, rtol=_WRITTEN, atol=_WRITTEN * normal.sigma),
            f"the prior on {prior.name} does not give back its quantiles",
        )
    moved = {frozenset(numbers[i] for i in pair): r for pair, r in plan.correlations.items()}
    written = correlations(study)
    for pair in moved.keys() | written.keys():
        error = abs(moved.get(pair, 0) - written.get(pair, 0))
        _require(error < _WRITTEN, "the priors do not have the correlations asked for")
    _verify_matrices(study, applied)


def _verify_matrices(study: Study, applied: AppliedPriors) -> None:
    for name, priors in (("OMEGA", study.omega), ("SIGMA", study.sigma)):
        found = {prior.block.first: prior for prior in priors if not prior.block.is_same}
        _require(found.keys() == applied.plan.matrices[name].keys(), f"{name} has other priors")
        for first, wanted in applied.plan.matrices[name].items():
            block, degrees = found[first]
            allowed = _WRITTEN * np.abs(wanted.matrix).max()
            _require(
                degrees
                and math.isclose(degrees.init or 0, wanted.degrees, rel_tol=_WRITTEN)
                and np.allclose(block.matrix(), wanted.matrix, rtol=0, atol=allowed),
                f"the prior at {name}({first},{first}) does not read back",
            )
