"""Priors from the estimates and the uncertainty of an earlier run of the same model."""

import math
from itertools import combinations
from pathlib import Path

from nmgen.editing.initial_values import estimate_of, estimated_blocks
from nmgen.errors import InputError
from nmgen.files.estimates import Estimates, read_covariance, read_estimates
from nmgen.files.tables import last_step
from nmgen.model.model import Model
from nmgen.model.parameters import NO_BOUND, RandomEffect
from nmgen.priors.distributions import Distribution, Lognormal, Normal
from nmgen.priors.plan import Wishart, is_positive_definite
from nmgen.priors.planning import Planner
from nmgen.priors.same_run import require_same_thetas
from nmgen.priors.scales import Scale
from nmgen.priors.spec import RunPrior
from nmgen.priors.targets import Target, find_target, theta_name

_AGREEMENT = 0.01  # relative, between the standard errors of an .ext and of its .cov


def add_run(planner: Planner, prior: RunPrior, model: Model) -> None:
    """`model` is the one that the run must fit. Priors that the plan has already are kept."""
    run = _Run(planner, prior, model)
    if run.estimates.termination:
        planner.draft.remark(f"the estimation in {prior.ext} did not end successfully")
    if "theta" in prior.parts:
        run.add_thetas()
    if "omega" in prior.parts and model.is_population:
        run.add_blocks("OMEGA", model.etas, run.estimates.omega)
    if "sigma" in prior.parts and model.is_population:
        run.add_blocks("SIGMA", model.parameters.epsilons, run.estimates.sigma)
    planner.draft.remark(
        f"the priors from {prior.ext} count its data again if this run has the same subjects"
    )


class _Run:
    def __init__(self, planner: Planner, prior: RunPrior, model: Model) -> None:
        self._planner = planner
        self._prior = prior
        self._model = model
        self._path = Path(prior.ext)
        self.estimates: Estimates = read_estimates(self._path, model)
        cov = self._path.with_suffix(".cov")
        self._covariance = read_covariance(cov) if cov.is_file() else {}
        self._errors = self.estimates.standard_errors or {
            name: math.sqrt(row[name]) for name, row in self._covariance.items() if row[name] > 0
        }
        for name, error in self._errors.items() if self._covariance else ():
            variance = self._covariance.get(name, {}).get(name, 0)
            if not math.isclose(variance, error * error, rel_tol=2 * _AGREEMENT):
                raise InputError(
                    f"{cov} is not from the run of {self._path}: they differ on {name}"
                )

    def _error(self, name: str, remedy: str) -> float:
        if name not in self._errors:
            raise InputError(
                f"{self._path} has no standard error for {name}; run $COVARIANCE, or give {remedy}"
            )
        return self._errors[name]

    def add_thetas(self) -> None:
        model, prior, plan = self._model, self._prior, self._planner.plan
        named = [find_target(model, param, None).theta for param in prior.param]
        named += [find_target(model, None, theta).theta for theta in prior.theta]
        indices = sorted(set(named)) or [
            theta.index
            for theta in model.thetas
            if not theta.fixed
            and theta.index not in plan.thetas
            and self._planner.is_used(theta.index)
        ]
        require_same_thetas(self._path, model)
        for index in indices:
            target = Target(index, theta_name(model, index))
            self._planner.add(target, self._marginal(index), None, truncate=prior.truncate)
        for i, j in combinations(indices, 2) if self._covariance else ():
            first, second = self._covariance[f"THETA{i}"], self._covariance[f"THETA{j}"]
            if product := first[f"THETA{i}"] * second[f"THETA{j}"]:
                plan.correlations[frozenset((i, j))] = first[f"THETA{j}"] / math.sqrt(product)
        if indices and not is_positive_definite(plan.covariance(indices)):
            raise InputError(
                f"the covariance of the THETAs of {self._path} is not positive definite as "
                "printed; take fewer of them, with --theta"
            )
        if len(indices) > 1 and not self._covariance:
            self._planner.draft.remark(f"there is no {self._path.with_suffix('.cov')}")

    def _marginal(self, index: int) -> Distribution:
        theta, estimate = self._model.thetas[index - 1], self.estimates.theta[index - 1]
        scale, rse = self._planner.scale(index), self._prior.rse
        if rse is None:
            error = 1.0 if theta.fixed else self._error(f"THETA{index}", "--rse")
        else:
            error = rse if scale is Scale.LOG else rse * abs(estimate)
        if not error:
            raise InputError(f"rse: THETA({index}) is estimated as 0, so it has no relative error")
        is_positive = theta.lower is not None and theta.lower >= 0 and estimate > 0
        if self._prior.lognormal and is_positive and scale is Scale.NATURAL:
            return Lognormal(math.log(estimate), error / estimate)
        return Normal(estimate, error)

    def add_blocks(
        self, matrix: str, effects: list[RandomEffect], values: list[list[float]]
    ) -> None:
        for block in estimated_blocks(effects):
            if block.first in self._planner.plan.matrices[matrix]:
                continue
            estimate = estimate_of(block, values)
            if not is_positive_definite(estimate):
                raise InputError(
                    f"{self._path}: the block of {matrix} at row {block.first} is not positive "
                    "definite, so it cannot be a prior; leave it out with --only"
                )
            degrees = self._prior.df or self._degrees(matrix, block.indices, values)
            self._planner.add_block(matrix, block.first, Wishart(estimate, degrees))

    def _degrees(self, matrix: str, indices: range, values: list[list[float]]) -> float:
        """2(estimate/SE)² + 1 for the least certain variance, and no more than the subjects."""
        errors = {i: self._error(f"{matrix}({i},{i})", "--df") for i in indices}
        degrees = min(2 * (values[i - 1][i - 1] / error) ** 2 + 1 for i, error in errors.items())
        phi = self._path.with_suffix(".phi")
        if matrix == "OMEGA" and phi.is_file():
            degrees = min(degrees, len(last_step(phi, "SUBJECT_NO", "a .phi").rows))
        return min(max(round(degrees), len(indices)), NO_BOUND - 1)
