"""The OFV as a function of the coordinates, for one data set or for many of one design at once."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from nmgen.estimate.coordinates import Coordinates
from nmgen.estimate.method import Method
from nmgen.estimate.objective import Objective
from nmgen.estimate.quadrature import NODES, Quadrature
from nmgen.evaluate.events import Events, Flags, Index
from nmgen.evaluate.jets import Array
from nmgen.evaluate.plan import Plan
from nmgen.evaluate.values import ParameterValues

_NUDGE = 1e-6  # of a coordinate, for a slope
_WIDE_NUDGE = 1e-3  # for a curvature
_FLATTEST = 1e-4  # curvature; an unidentified parameter has none


class Position(NamedTuple):
    """A row for each data set."""

    x: Array
    ofv: Array  # infinite where the model cannot be computed
    state: Array  # of each subject's search
    unsettled: Array  # how many subjects' searches found no smooth optimum

    def of_sets(self, sets: Index | Flags) -> "Position":
        return Position(*(part[sets] for part in self))

    def update(self, sets: Index | Flags, other: "Position") -> None:
        for part, new in zip(self, other, strict=True):
            part[sets] = new


class Slopes(NamedTuple):
    gradient: Array
    curvature: Array  # positive definite, and near the Hessian at an optimum


@dataclass(frozen=True)
class Surface:
    """`events` holds `sets` data sets one after another, each with as many subjects.

    `integrated` is the ETA for quadrature, and `shaped` are those with a transform, all from 0.
    """

    plan: Plan
    events: Events
    method: Method
    coordinates: Coordinates
    sets: int = 1
    integrated: int | None = None
    shaped: tuple[int, ...] = ()
    nodes: int = NODES
    by_differences: bool = False  # take the curvature so, though it is slower

    @property
    def subjects(self) -> int:
        return self.events.subject_count // self.sets

    def of_sets(self, sets: Index) -> "Surface":
        if len(sets) == self.sets:
            return self
        subjects = sets[:, None] * self.subjects + np.arange(self.subjects)
        return replace(self, events=self.events.of_subjects(subjects.ravel()), sets=len(sets))

    def at(self, x: Array, state: Array | None = None, thorough: bool = False) -> Position:
        start = None if state is None else state.reshape(self.events.subject_count, -1)
        found = self._objective.solve(self._values(x), start, thorough)
        shape = self.sets, self.subjects
        return Position(
            x.copy(),
            found.ofv.reshape(shape).sum(1),
            found.state.reshape(*shape, found.state.shape[-1]),
            (~found.converged).reshape(shape).sum(1).astype(float),
        )

    def slopes(self, position: Position, scores: Array | None = None) -> Slopes:
        """The curvature comes from the scatter of the subjects' own slopes, if they are enough."""
        scores = self.scores(position) if scores is None else scores
        gradient, count = scores.sum(1), position.x.shape[1]
        if self.subjects >= 2 * count and not self.by_differences:
            curvature = np.swapaxes(scores, 1, 2) @ scores / 2
        else:
            curvature = self._hessian(position, gradient)
        curvature = np.where(np.isfinite(curvature), curvature, 0.0)
        ridge = np.eye(count) * (1e-8 * curvature + _FLATTEST)
        return Slopes(gradient, curvature + ridge)

    def scores(self, position: Position) -> Array:
        """The slope of each subject's OFV in each coordinate."""
        x, state = position.x, position.state.reshape(self.events.subject_count, -1)
        near, steps = self._objective.near(self._values(x), state), self._steps(x, _NUDGE)
        scores = np.empty((self.sets, self.subjects, x.shape[1]))
        for index, axis in enumerate(np.eye(x.shape[1])):
            change = near.at(self._values(x + axis * steps)) - near.here
            scores[..., index] = change.reshape(self.sets, -1) / steps[:, index, None]
        return scores

    def _hessian(self, position: Position, gradient: Array) -> Array:
        x, steps = position.x, self._steps(position.x, _WIDE_NUDGE)
        moved = (self.at(x + axis * steps, position.state) for axis in np.eye(x.shape[1]))
        rows = np.stack([self.scores(one).sum(1) - gradient for one in moved], 1) / steps[..., None]
        rows = np.where(np.isfinite(rows), rows, 0.0)
        sizes, axes = np.linalg.eigh((rows + np.swapaxes(rows, 1, 2)) / 2)
        return np.asarray(axes * np.abs(sizes)[:, None] @ np.swapaxes(axes, 1, 2))

    def _steps(self, x: Array, size: float) -> Array:
        steps = size * np.maximum(np.abs(x), 1.0)
        return np.where(x + steps > self.coordinates.upper, -steps, steps)

    def _values(self, x: Array) -> ParameterValues:
        values = self.coordinates.values(x)
        if self.sets == 1:
            return ParameterValues(*(part[0] for part in values))
        return ParameterValues(*(np.repeat(part, self.subjects, 0) for part in values))

    @cached_property
    def _objective(self) -> Objective | Quadrature:
        # It must not refer to this surface: in a cycle, its arrays would wait for the collector.
        conditional = partial(
            Objective,
            self.plan.model,
            method=self.method,
            shaped=self.shaped,
            held=self.integrated,
            plan=self.plan,
        )
        if self.integrated is None:
            return conditional(self.events)
        return Quadrature(conditional, self.events, self.integrated, self.nodes)
