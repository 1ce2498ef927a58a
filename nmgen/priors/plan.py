"""The priors that a stream is to have, in its present THETA numbers."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nmgen.editing.draft import format_number
from nmgen.evaluate.jets import Array
from nmgen.priors.distributions import Distribution

_DIGITS = 10


def rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")


def written(value: float) -> str:
    return format_number(rounded(value))


def is_positive_definite(matrix: Array) -> bool:
    """With a margin, so that it still is once it is written with ten digits."""
    if not (np.isfinite(matrix).all() and np.all(np.diag(matrix) > 0)):
        return False
    deviations = np.sqrt(np.diag(matrix))
    return bool(np.linalg.eigvalsh(matrix / np.outer(deviations, deviations))[0] > 1e-8)


class Marginal(NamedTuple):
    """A normal prior on one THETA, on the scale that the THETA will have."""

    name: str
    mean: float
    variance: float
    comment: str
    asked: Distribution | None = None  # on the natural scale; None for a prior that was there
    to_log: bool = False  # the THETA moves to the log scale
    floor_at_zero: bool = False  # its lower bound must be 0


class Wishart(NamedTuple):
    matrix: Array
    degrees: float
    comment: str = ""
    is_old: bool = False  # the stream has it already


@dataclass
class Plan:
    thetas: dict[int, Marginal] = field(default_factory=dict)
    correlations: dict[frozenset[int], float] = field(default_factory=dict)
    # By "OMEGA" or "SIGMA", and then by a block's first ETA or EPS.
    matrices: dict[str, dict[int, Wishart]] = field(
        default_factory=lambda: {"OMEGA": {}, "SIGMA": {}}
    )

    def covariance(self, indices: list[int]) -> Array:
        deviations = np.sqrt([self.thetas[index].variance for index in indices])
        correlations = [
            [1.0 if i == j else self.correlations.get(frozenset((i, j)), 0.0) for j in indices]
            for i in indices
        ]
        matrix: Array = np.array(correlations) * np.outer(deviations, deviations)
        return matrix

    def groups(self) -> list[list[int]]:
        """The THETAs that correlations join, in the order of their numbers."""
        group_of = {index: {index} for index in self.thetas}
        for pair, correlation in self.correlations.items():
            first, second = (group_of[index] for index in pair)
            if correlation and first is not second:
                first |= second
                group_of.update(dict.fromkeys(second, first))
        return [sorted(group) for index, group in sorted(group_of.items()) if index == min(group)]
