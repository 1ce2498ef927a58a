"""The likelihood with one ETA integrated out numerically, and the others by the stream's method.

FOCE takes each subject's posterior to be normal, with the curvature at its mode. A transform can
make that far from true. Here the ETA runs over two Gauss-Legendre panels that cover the subject's
posterior. They meet at 0 if the posterior reaches it, since a transform may have a kink there.

A subject's panels move only when they no longer fit, so the OFV is smooth near an optimum.
Everything is on the scale of z, the ETA over its standard deviation.
"""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from nmgen.estimate.matrices import dot
from nmgen.estimate.objective import Nearby, Objective, Solved
from nmgen.evaluate.events import Events, Flags, Index
from nmgen.evaluate.jets import Array
from nmgen.evaluate.values import ParameterValues

NODES = 12  # in each panel

_FIRST_PANELS = (-6.0, 0.0, 6.0)
_MOST_ROUNDS = 12
# Heights above the posterior's least deviance, as distances in standard deviations of a normal one.
_WANTED_REACH, _LEAST_REACH, _MEET_AT_ZERO = 5.2, 3.9, 2.5
_LEAST_FILLED = 0.72  # of the panels' width
_MOST_OFF_CENTRE = 0.3
_NEGLIGIBLE = 1e-3  # share of the posterior


class Quadrature:
    """Has `solve` and `near`, as `Objective` has. `holding` makes an objective that holds `eta`.

    A subject's state is its panels' three limits, the deviance at each node, and z at each node.
    """

    def __init__(
        self, holding: Callable[[Events], Objective], events: Events, eta: int, nodes: int = NODES
    ) -> None:
        self._holding, self._events, self._eta = holding, events, eta
        points, weights = np.polynomial.legendre.leggauss(nodes)
        points, none = (points + 1) / 2, np.zeros(nodes)
        # Nodes and weights are linear in the three limits.
        self._placing = np.block([[1 - points, none], [points, 1 - points], [none, points]])
        self._weighing = np.block([[-weights, none], [weights, -weights], [none, weights]]) / 2
        self._count = 2 * nodes
        self._everyone = np.arange(events.subject_count)
        self._unreplicated = holding(events)

    def solve(
        self, parameters: ParameterValues, state: Array | None, thorough: bool = False
    ) -> Solved:
        """The state may be that of a rule with fewer nodes. Only its panels are then used."""
        size, count, etas = len(self._everyone), self._count, parameters.omega.shape[-1]
        limits = np.tile(_FIRST_PANELS, (size, 1)) if state is None else state[:, :3].copy()
        z = np.zeros((size, count, etas))
        if state is not None and state.shape[1] == 3 + count * (1 + etas):
            z[:] = self._z(state).reshape(z.shape)
        elif state is not None:  # a coarser rule may have stepped over a second mode
            limits += (limits - limits[:, 1:2]) * 0.1
        deviance, is_settled = np.empty((size, count)), np.empty((size, count), bool)
        subjects = self._everyone
        for rounds_left in reversed(range(_MOST_ROUNDS)):
            z[subjects, :, self._eta] = nodes = limits[subjects] @ self._placing
            found = self._at_nodes(parameters, subjects, z[subjects])
            deviance[subjects], is_settled[subjects] = (
                part.reshape(-1, count) for part in (found.ofv, found.converged)
            )
            z[subjects] = found.state.reshape(-1, count, etas)
            better, is_unfit = _better_limits(limits[subjects], nodes, deviance[subjects])
            subjects = subjects[is_unfit]
            if not len(subjects) or not rounds_left:
                break
            limits[subjects] = better[is_unfit]
        ofv, shares = self._integral(limits, deviance)
        converged = np.isfinite(ofv) & ((shares * ~is_settled).sum(1) < _NEGLIGIBLE)
        converged[subjects] = False
        return Solved(ofv, np.hstack([limits, deviance, z.reshape(size, -1)]), converged)

    def near(self, parameters: ParameterValues, state: Array) -> Nearby:
        """To first order, the change is the posterior mean of the change at each node."""
        deviance, z = state[:, 3 : 3 + self._count], self._z(state)
        _, shares = self._integral(state[:, :3], deviance)
        if self._unreplicated.takes_many_points:
            owner = self._everyone
            nodes = Nearby(
                deviance, partial(self._unreplicated.at_points, z=z.reshape(shares.shape))
            )
        else:
            owner = np.repeat(self._everyone, self._count)
            nodes = self._objective.near(parameters.of_subjects(owner), z)

        def mean(at_nodes: Array) -> Array:
            return dot(shares, np.where(shares > 1e-9, at_nodes.reshape(shares.shape), 0.0))

        return Nearby(mean(nodes.here), lambda nearby: mean(nodes.at(nearby.of_subjects(owner))))

    @cached_property
    def _objective(self) -> Objective:
        return self._of(np.repeat(self._everyone, self._count))

    def _z(self, state: Array) -> Array:
        return state[:, 3 + self._count :].reshape(len(state) * self._count, -1)

    def _at_nodes(self, parameters: ParameterValues, subjects: Index, z: Array) -> Solved:
        is_everyone, flat = len(subjects) == len(self._everyone), z.reshape(-1, z.shape[-1])
        if self._unreplicated.takes_many_points:
            objective = self._unreplicated if is_everyone else self._of(subjects)
            deviance = objective.at_points(parameters.of_subjects(subjects), z[..., 0])
            return Solved(deviance, flat, np.isfinite(deviance))
        owner = np.repeat(subjects, self._count)
        objective = self._objective if is_everyone else self._of(owner)
        return objective.solve(parameters.of_subjects(owner), flat)

    def _of(self, subjects: Index) -> Objective:
        return self._holding(self._events.of_subjects(subjects))

    def _integral(self, limits: Array, deviance: Array) -> tuple[Array, Array]:
        """Each subject's OFV, and each node's share of its posterior."""
        least = deviance.min(1, keepdims=True)
        mass = np.exp((least - deviance) / 2) * (limits @ self._weighing)
        total = mass.sum(1, keepdims=True)
        ofv = (least - 2 * np.log(total) + np.log(2 * np.pi))[:, 0]
        return np.where(np.isnan(ofv), np.inf, ofv), mass / total


def _better_limits(limits: Array, nodes: Array, deviance: Array) -> tuple[Array, Flags]:
    """Panels for the posterior that the nodes show, and whether the present ones are unfit."""
    rows, best = np.arange(len(nodes)), deviance.argmin(1)
    least, mode = deviance[rows, best], nodes[rows, best]
    height = np.sqrt(np.minimum(deviance - least[:, None], 1e4))  # linear, if it is normal
    width = limits[:, 2] - limits[:, 0]
    low = _edge(nodes, height, mode, width)
    high = -_edge(-nodes[:, ::-1], height[:, ::-1], -mode, width)
    at_zero = height[rows, np.abs(nodes).argmin(1)]
    middle = np.where((at_zero < _MEET_AT_ZERO) & (low < 0) & (high > 0), 0.0, mode)
    is_unfit = np.minimum(height[:, 0], height[:, -1]) < _LEAST_REACH
    is_unfit |= high - low < _LEAST_FILLED * width
    is_unfit |= np.abs(middle - limits[:, 1]) > _MOST_OFF_CENTRE * width
    return np.column_stack([low, middle, high]), is_unfit & np.isfinite(least)


def _edge(nodes: Array, height: Array, mode: Array, width: Array) -> Array:
    """Where the height first comes down to the wanted reach, going up from the lowest node."""
    rows, inner = np.arange(len(nodes)), (height < _WANTED_REACH).argmax(1)
    outer = np.maximum(inner - 1, 0)
    near, far = height[rows, inner], height[rows, outer]
    # Half of the gap at least: beside a steep wall, a straight line would cut the posterior off.
    share = np.maximum((_WANTED_REACH - near) / (far - near), 0.5)
    between = nodes[rows, inner] + share * (nodes[rows, outer] - nodes[rows, inner])
    further = np.fmin((mode - nodes[:, 0]) * (_WANTED_REACH / near - 1), width)
    return np.asarray(np.where(inner > 0, between, nodes[:, 0] - further))
