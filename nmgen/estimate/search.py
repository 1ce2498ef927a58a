"""The search for every subject's most probable ETAs at once, by damped Newton steps.

It works on z, where ETA = L z and OMEGA = L L'. The prior's deviance is then z'z, and an ETA with
no variance needs no special care. If the likelihood holds an ETA, that one comes first in L, so it
depends on its own z alone, and the search leaves that z where it is.

Second derivatives cost the square of the number of ETAs, and only Laplace's OFV needs them. In all
but a small model the search learns the Hessian from its own steps, and ends by the same test.
"""

from typing import NamedTuple

import numpy as np

from nmgen.estimate.likelihood import Likelihood
from nmgen.estimate.matrices import cholesky, congruent, dot, log_determinant, solve
from nmgen.evaluate.events import Flags, Index
from nmgen.evaluate.jets import Array
from nmgen.evaluate.values import ParameterValues

_MOST_STEPS = 200
_LONGEST_STEP = 2.0  # in standard deviations of the prior
# Thresholds on twice the fall that a full step is expected to give.
_NEAR, _GOOD_ENOUGH, _LOST_IN_ROUNDING, _DONE = 1.0, 1e-5, 1e-6, 1e-16
_DONE_AT_A_NODE = 1e-11  # of a quadrature, whose own error is greater
_SHORTEST_SHARE = 1e-7  # of a full step
# Steps that may fail close to the optimum before rounding is taken for the cause, by order.
_CLOSE_TRIES = {1: 4, 2: 1}
_SMALL_MODEL = 5  # ETAs and compartments, up to which second derivatives save more than they cost
_WORTH_NARROWING = 3_000  # records


class Point(NamedTuple):
    """Each subject's z, and there the deviance of its data and prior, with derivatives in z."""

    z: Array
    value: Array
    gradient: Array
    expected: Array
    hessian: Array  # exact only at order 2

    def of_subjects(self, subjects: Index | Flags) -> "Point":
        return Point(*(part[subjects] for part in self))

    def update(self, subjects: Index | Flags, other: "Point") -> None:
        for part, new in zip(self, other, strict=True):
            part[subjects] = new

    def take_over(self, subjects: Flags, other: "Point") -> None:
        """As `update`, from a point that has all the subjects."""
        for part, new in zip(self, other, strict=True):
            np.copyto(part.T, new.T, where=subjects)

    @property
    def converged(self) -> Flags:
        fall = -dot(self.gradient, solve(self.expected, -self.gradient))
        return np.isfinite(self.value) & (fall < _GOOD_ENOUGH)


class Posterior:
    """The function of z that is minimised, for one set of parameter values."""

    def __init__(self, likelihood: Likelihood, parameters: ParameterValues) -> None:
        self.likelihood = likelihood
        self.parameters = parameters
        omega = np.asfortranarray(parameters.omega) * likelihood.is_population
        count = omega.shape[-1]
        self._identity = np.eye(count, order="F")
        self._varies = np.diagonal(omega, axis1=-2, axis2=-1) != 0
        filled = omega + self._identity * ~self._varies[..., None]
        self.is_valid: Flags = np.isfinite(log_determinant(filled))
        filled = np.where(self.is_valid[..., None, None], filled, self._identity)
        self._root = _root(filled, likelihood.held)
        self._factor = self._root * self._varies[..., None]
        self._moves = np.arange(count) != likelihood.held
        self._moving_factor = self._factor * self._moves
        self._variance = likelihood.typical_variance(parameters)
        self.free = np.flatnonzero(np.atleast_2d(self._varies).any(0) & self._moves)
        structure = likelihood.events.model.structure
        size = len(self.free) + (len(structure.compartments) if structure else 0)
        self.order = 2 if likelihood.method.laplace or size <= _SMALL_MODEL else 1

    def of_subjects(self, subjects: Index) -> "Posterior":
        return Posterior(
            self.likelihood.of_subjects(subjects), self.parameters.of_subjects(subjects)
        )

    def etas(self, z: Array) -> Array:
        return dot(self._factor, z[:, None])

    def standardized(self, etas: Array) -> Array:
        z: Array = np.einsum("...ij,...j->...i", np.linalg.inv(self._root), etas * self._varies)
        return z

    def at(self, z: Array, order: int | None = None) -> Point:
        """By default, with derivatives of the order that the search uses."""
        z, order = np.asfortranarray(z), order or self.order
        found = self.likelihood.deviance(self.parameters, self.etas(z), order, self._variance)
        factor, prior = self._moving_factor, 2 * self._identity
        expected = congruent(found.expected, factor) + prior
        return Point(
            z,
            np.where(self.is_valid, found.value + dot(z, z), np.inf),
            np.einsum("...ji,...j->...i", factor, found.gradient) + 2 * z * self._moves,
            expected,
            expected.copy("K")
            if found.hessian is None
            else congruent(found.hessian, factor) + prior,
        )


def _root(omega: Array, first: int | None) -> Array:
    if not first:
        return cholesky(omega)
    order = np.argsort(np.arange(omega.shape[-1]) != first, kind="stable")
    back = np.argsort(order)
    return np.asfortranarray(cholesky(omega[..., order[:, None], order])[..., back[:, None], back])


def find_modes(posterior: Posterior, start: Array) -> Point:
    """The optimum that each subject reaches from its starting z."""
    point = posterior.at(start.copy())
    tries = np.full(len(start), _CLOSE_TRIES[posterior.order])
    _descend(posterior, point, np.ones(len(start)), tries, _MOST_STEPS)
    return point


def _descend(posterior: Posterior, point: Point, share: Array, tries: Index, steps: int) -> None:
    """Move `point` to the optima. `share` is how much of its next step each subject takes."""
    events = posterior.likelihood.events
    least_fall = _DONE if posterior.likelihood.held is None else _DONE_AT_A_NODE
    for done in range(steps):
        step, fall = _newton_step(point)
        active = np.isfinite(point.value) & (fall > least_fall) & (share > _SHORTEST_SHARE)
        if not active.any():
            return
        if active.mean() < 1 / 3 and events.size > _WORTH_NARROWING:
            subjects = np.flatnonzero(active)
            rest = point.of_subjects(subjects)
            _descend(
                posterior.of_subjects(subjects),
                rest,
                share[subjects],
                tries[subjects],
                steps - done,
            )
            point.update(subjects, rest)
            return
        length = share * np.minimum(1.0, _LONGEST_STEP / np.linalg.norm(step, axis=1))
        trial = posterior.at(point.z + np.where(active[:, None], step * length[:, None], 0.0))
        # So close to the optimum that rounding may hide the fall, the slope is the judge.
        is_close = fall < _LOST_IN_ROUNDING
        is_flatter = dot(trial.gradient, trial.gradient) < dot(point.gradient, point.gradient)
        allowed = np.where(is_close, _LOST_IN_ROUNDING, -0.1 * length * fall)
        is_better = active & (trial.value <= point.value + allowed) & (is_flatter | ~is_close)
        if posterior.order == 1:
            _learn_hessian(point, trial, active & (fall < _NEAR))
        point.take_over(is_better, trial)
        tries = tries - (is_close & ~is_better)
        share = np.where(is_better, np.minimum(1.0, 2 * share), share / 4) * (tries > 0)


def _learn_hessian(point: Point, trial: Point, learns: Flags) -> None:
    """Correct what both points add to the expected Hessian, so that it fits the step between them.

    This is the symmetric update of rank one.
    """
    added, step = point.hessian - point.expected, trial.z - point.z
    midway = (point.expected + trial.expected) / 2 + added
    miss = trial.gradient - point.gradient - dot(midway, step[:, None])
    along = dot(miss, step)
    learns = learns & np.isfinite(trial.value)
    learns &= along**2 > 1e-12 * dot(miss, miss) * dot(step, step)
    added += miss[:, :, None] * (miss * np.where(learns, 1 / along, 0.0)[:, None])[:, None]
    point.hessian[:], trial.hessian[:] = point.expected + added, trial.expected + added


def _newton_step(point: Point) -> tuple[Array, Array]:
    """The expected Hessian is safe far from the optimum, and the true one is fast near it."""
    step = solve(point.expected, -point.gradient)
    exact = solve(point.hessian, -point.gradient)  # NaN where that is not positive definite
    is_near = (-dot(point.gradient, step) < _NEAR) & np.isfinite(dot(exact, exact))
    step = np.where(is_near[:, None], exact, step)
    return step, -dot(point.gradient, step)
