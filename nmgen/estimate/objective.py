"""NONMEM's objective function for FO, FOCE and Laplace, subject by subject."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nmgen.errors import InputError
from nmgen.estimate.likelihood import Likelihood, likelihood_plan
from nmgen.estimate.matrices import dot, log_determinant, solve
from nmgen.estimate.method import Method, read_method
from nmgen.estimate.search import Point, Posterior, find_modes
from nmgen.evaluate.events import Events, Flags, Index
from nmgen.evaluate.jets import Array, plain
from nmgen.evaluate.kinetics.layout import Layout
from nmgen.evaluate.plan import Plan
from nmgen.evaluate.values import ParameterValues
from nmgen.model.model import Model
from nmgen.model.names import index_of

_BATCH_NUMBERS = 8_000_000  # roughly, in the values of one pass and their derivatives
_CODE_NUMBERS = 20  # of those, in the variables of a record
_MANY_POINTS = 40_000  # records times points
_MOST_EXTRA_STARTS = 20
_NUDGE = 1e-7  # of z, for a derivative
# Of the prior's. Laplace's OFV falls without limit as a subject's curvature goes to 0.
_LEAST_CURVATURE = 0.02
_TIMES_A_DOSE = re.compile("(ALAG|D|R)[0-9]+")


class Contributions(NamedTuple):
    """A row for each subject."""

    ofv: Array  # infinite where it cannot be computed
    etas: Array  # 0 under FO
    converged: Flags  # the search ended at an optimum


class Solved(NamedTuple):
    """As `Contributions`, for an optimiser. `state` lets the next solution start from this one."""

    ofv: Array
    state: Array
    converged: Flags


class Nearby(NamedTuple):
    """Each subject's OFV at the parameter values it was solved for, and to first order nearby."""

    here: Array
    at: Callable[[ParameterValues], Array]


def _batches(plan: Plan, events: Events) -> list[Index]:
    """The subjects, in groups that bound the memory which derivatives take."""
    numbers = np.full(events.size, _CODE_NUMBERS)
    if plan.needs_kinetics and (structure := plan.model.structure):
        nodes = np.ones(events.size, int)
        if "ADDL" in events.items:
            nodes += np.bincount(Layout(events, structure).doses.record, minlength=events.size)
        numbers += nodes * (1 + len(structure.compartments)) ** 2
    total = int(numbers.sum())
    count = 1 + total * (2 + len(plan.model.etas)) // _BATCH_NUMBERS
    batch = (np.cumsum(numbers) - numbers)[events.firsts] // (1 + total // count)
    return np.split(np.arange(len(batch)), np.flatnonzero(np.diff(batch)) + 1)


class Objective:
    """Prepared once for a model and its data, and then called with any parameter values.

    Subjects are independent, so replicates of a data set may be stacked as further subjects, with
    their own values. `method` replaces the stream's, and with it the refusals of `read_method`.
    A cold search also starts from both sides of each ETA in `shaped`, counted from 0. The ETA
    `held` is not searched for, nor integrated over: it stays where the state puts it.
    """

    def __init__(
        self,
        model: Model,
        events: Events,
        method: Method | None = None,
        given: Mapping[str, float] | None = None,
        shaped: Sequence[int] = (),
        held: int | None = None,
        plan: Plan | None = None,
    ) -> None:
        self.method = method or read_method(model)
        self.events = events = events.for_estimation()
        self._plan, self._given = plan or likelihood_plan(model), given
        self._shaped, self._held = shaped, held
        self._order = 1 + self.method.laplace  # of the derivatives in the OFV
        timing = [key for key in self._plan.kinetic_parameters if _TIMES_A_DOSE.fullmatch(key)]
        indices = (index_of(key, "ETA") for key in self._plan.sources(timing))
        # Such an ETA can have an optimum between each two samples.
        self.timing_etas = sorted(filter(None, indices))
        if not model.is_population and events.subject_count > 1:
            raise InputError("the model has no $SIGMA or EPS, so its data must be one subject's")
        if not len(events.observations):
            raise InputError(f"{events.name} has no observations: MDV is 0 on no record")
        groups = _batches(self._plan, events)
        parts = map(events.of_subjects, groups) if len(groups) > 1 else [events]
        self._batches = [
            (subjects, Likelihood(self._plan, part, self.method, given, held=held))
            for subjects, part in zip(groups, parts, strict=True)
        ]

    def __call__(
        self, parameters: ParameterValues, start: Array | None = None, search: bool = True
    ) -> Contributions:
        """The search begins at `start`; without one, at 0 and at any other points to try.

        With `search` off, the objective is taken at `start` itself.
        """
        with np.errstate(all="ignore"):
            parts = [
                self._contributions(posterior, None if start is None else start[subjects], search)
                for subjects, posterior in self._posteriors(parameters)
            ]
        return Contributions(*map(np.concatenate, zip(*parts, strict=True)))

    def solve(
        self, parameters: ParameterValues, state: Array | None, thorough: bool = False
    ) -> Solved:
        """The state is z. A thorough search keeps the better of a warm and a cold one."""
        parts = []
        for subjects, posterior in self._posteriors(parameters):
            zero = np.zeros((len(subjects), parameters.omega.shape[-1]))
            if not self.method.conditional:
                point = posterior.at(zero, order=1)
            elif state is None or self._held is None:
                point = self._best(posterior, zero if state is None else state[subjects], False)
            else:
                point = find_modes(posterior, state[subjects])
            if thorough and self.method.conditional:
                cold = self._best(posterior, zero, True)
                point.take_over(cold.value < point.value - 1e-6, cold)
            ofv = self._ofv(point)
            converged = self._converged(point, ofv)
            if self.method.laplace:
                floor = 2 * _LEAST_CURVATURE * np.eye(point.z.shape[1])
                converged &= np.isfinite(log_determinant(point.hessian - floor))
            parts.append((ofv, point.z, converged))
        return Solved(*map(np.concatenate, zip(*parts, strict=True)))

    def near(self, parameters: ParameterValues, state: Array) -> Nearby:
        """No search is needed: how far each optimum moves follows from the slope at the old one."""

        def ofv(point: Point, pull: Array) -> Array:
            return self._ofv(point) - dot(pull, point.gradient)

        pulls, here = [], []
        for subjects, posterior in self._posteriors(parameters):
            point = posterior.at(state[subjects], None if self.method.conditional else 1)
            pulls.append(self._pull(posterior, point))
            here.append(ofv(point, pulls[-1]))

        def at(nearby: ParameterValues) -> Array:
            points = (one.at(state[own], self._order) for own, one in self._posteriors(nearby))
            return np.concatenate(list(map(ofv, points, pulls)))

        return Nearby(np.concatenate(here), at)

    def _pull(self, posterior: Posterior, point: Point) -> Array:
        """How the OFV at the optimum changes with the slope that is left at a point."""
        slope = np.zeros_like(point.gradient)
        if not self.method.conditional:
            return slope
        ofv, hessian = self._ofv(point), point.hessian.copy("K")
        nudges = _NUDGE * np.eye(slope.shape[1])
        for index in posterior.free:
            nudged = posterior.at(point.z + nudges[index], self._order)
            slope[:, index] = (self._ofv(nudged) - ofv) / _NUDGE
            if posterior.order == 1:  # the point has no exact Hessian
                hessian[..., index] = (nudged.gradient - point.gradient) / _NUDGE
        pull = solve(hessian, slope)
        return np.where(np.isfinite(pull) & point.converged[:, None], pull, 0.0)

    @property
    def takes_many_points(self) -> bool:
        """Whether `at_points` may be used: there is one ETA, and no record depends on another."""
        plan = self._plan
        return len(plan.model.etas) == 1 and plan.model.structure is None and not plan.may_carry

    def at_points(self, parameters: ParameterValues, z: Array) -> Array:
        """The deviance of data and prior at each subject's row of z, with no copies of the data."""
        found = np.empty(z.shape[::-1])
        for subjects, likelihood in self._batches:
            own = parameters.of_subjects(subjects) if len(self._batches) > 1 else parameters
            part = slice(subjects[0], subjects[-1] + 1)
            etas = np.multiply(z[part].T, np.sqrt(own.omega[..., 0, 0]), order="C")[..., None]
            variance = likelihood.typical_variance(own)
            count = max(1, _MANY_POINTS // likelihood.events.size)
            for at in range(0, len(etas), count):
                found[at : at + count, part] = likelihood.values(
                    own, etas[at : at + count], variance
                )
        return np.add(found.T, z * z, order="C")

    def _posteriors(self, parameters: ParameterValues) -> Iterator[tuple[Index, Posterior]]:
        for subjects, likelihood in self._batches:
            yield subjects, Posterior(likelihood, parameters.of_subjects(subjects))

    def _contributions(
        self, posterior: Posterior, start: Array | None, search: bool
    ) -> Contributions:
        method = self.method
        shape = (posterior.likelihood.events.subject_count, posterior.parameters.omega.shape[-1])
        z = np.zeros(shape) if start is None else posterior.standardized(start)
        if not method.conditional:
            point = posterior.at(np.zeros(shape), order=1)
        else:
            point = self._best(posterior, z, start is None) if search else posterior.at(z)
        ofv = self._ofv(point)
        return Contributions(ofv, posterior.etas(point.z), self._converged(point, ofv))

    def _ofv(self, point: Point) -> Array:
        method = self.method
        ofv = point.value + log_determinant(
            (point.hessian if method.laplace else point.expected) / 2
        )
        if not method.conditional:
            ofv -= dot(point.gradient, solve(point.expected, point.gradient)) / 2
        return np.where(np.isnan(ofv), np.inf, ofv)

    def _converged(self, point: Point, ofv: Array) -> Flags:
        return point.converged if self.method.conditional else np.isfinite(ofv)

    def _best(self, posterior: Posterior, start: Array, is_cold: bool) -> Point:
        """A warm start is given up for 0 only where the model cannot be computed there."""
        best = find_modes(posterior, start)
        count = start.shape[1]
        others = self._other_starts(count) if is_cold else [np.zeros(count)]
        for other in others if is_cold or np.isinf(best.value).any() else ():
            point = find_modes(posterior, np.broadcast_to(other, start.shape))
            is_better = point.value < best.value - 1e-6 if is_cold else np.isinf(best.value)
            best.take_over(is_better, point)
        return best

    def _other_starts(self, count: int) -> list[Array]:
        """The same z for every subject, so that a result does not depend on the other subjects."""
        shape = min(self.method.extra_starts, _MOST_EXTRA_STARTS), count
        axes = np.eye(count)[[index - 1 for index in self.timing_etas if index <= count]]
        along = [axis * distance for axis in axes for distance in (-2, -1, 1, 2, 3)]
        along += [np.eye(count)[index] * side for index in self._shaped for side in (-2, 2)]
        return [*np.random.default_rng(0).standard_normal(shape), *along]

    def require_trustworthy(self, parameters: ParameterValues, found: Contributions) -> None:
        """Raise an error that says why a result is not NONMEM's, if it is not.

        The parameter values must be the same for all subjects.
        """
        with np.errstate(all="ignore"):
            for subjects, posterior in self._posteriors(parameters):
                if not posterior.is_valid.all():
                    raise InputError("OMEGA is not positive definite, or has no initial estimate")
                if np.isinf(found.ofv[subjects]).any():
                    posterior.likelihood.explain_failure(parameters, found.etas[subjects])
            for subject in np.flatnonzero(np.isinf(found.ofv))[:1]:
                place = self.events.place(self.events.firsts[subject])
                raise InputError(f"{place}: this subject's Hessian is not positive definite")
            self._require_independent(parameters, found.etas)

    def _require_independent(self, parameters: ParameterValues, etas: Array) -> None:
        """In estimation NONMEM visits subjects in an order of its own, so none may inherit."""
        if not self._plan.may_carry:
            return
        alone, in_turn = (
            Likelihood(self._plan, self.events, self.method, self._given, inherit).observe(
                parameters, etas, 0
            )
            for inherit in (False, True)
        )
        for a, b in ((alone.y, in_turn.y), (alone.variance, in_turn.variance)):
            differs = ~np.isclose(plain(a), plain(b), rtol=1e-9, atol=0, equal_nan=True)
            observations = self.events.observations
            for record in observations[np.broadcast_to(differs, len(observations))][:1]:
                raise InputError(
                    f"{self.events.place(record)}: Y here depends on a variable that is left over "
                    "from the subject before, so NONMEM's objective function depends on its order "
                    "of work; set every variable on each subject's first record"
                )
