"""The seeded points at which two models are compared."""

import zlib
from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np

from nmgen.checking.branches import steering_values
from nmgen.evaluate.jets import Array
from nmgen.model.model import Model
from nmgen.model.names import index_of
from nmgen.model.steps import expressions_read

_SEED = 2009
_RANDOM_POINTS = 400
_MOST_STEERED_POINTS = 1200
_MOST_KEPT = 600  # samples of each kind; the candidates of `emit all` share nearly all of theirs
_LARGEST_ETA = 4.0
_SHARE_AT_ZERO = 16  # one point in so many has every ETA at 0, where NONMEM starts


def generator(key: str, draw: int = 0) -> np.random.Generator:
    return np.random.default_rng([_SEED, draw, zlib.crc32(key.encode())])


@lru_cache(_MOST_KEPT)
def _random_effect(key: str, draw: int, size: int) -> Array:
    rng = generator(key, draw)
    if key.startswith("EPS("):
        return 0.3 * rng.standard_normal(size)
    spread = rng.choice([0.1, 0.3, 1.0], size)
    etas: Array = np.clip(rng.normal(0, spread), -_LARGEST_ETA, _LARGEST_ETA)
    etas[:_RANDOM_POINTS:_SHARE_AT_ZERO] = 0
    return etas


@lru_cache(_MOST_KEPT)
def _near_initial(
    key: str, size: int, lower: float | None, init: float | None, upper: float | None, fixed: bool
) -> Array:
    """Half at the initial value. Half around it, even if fixed, so that a 0 hides nothing."""
    rng, (lower, upper) = generator(key), (None, None) if fixed else (lower, upper)
    start = init if init is not None else ((lower or 0) + (upper or 0)) / 2
    moved = (start or 0.1) * np.exp(rng.normal(0, rng.choice([0.2, 0.2, 3], size)))
    inside = (moved > (-np.inf if lower is None else lower)) & (
        moved < (np.inf if upper is None else upper)
    )
    return np.where(inside & (rng.random(size) < 0.5), moved, start)


class Grid:
    """Gives any input of a model a value at each point. The same key always gets the same values.

    `landmarks` lists, for some THETAs, the values to try, such as a shape's range and its limits.
    """

    def __init__(self, model: Model, landmarks: Mapping[str, Array] | None = None) -> None:
        self._model = model
        self._landmarks = landmarks or {}
        self._values: dict[tuple[str, int], Array] = {}
        steered = steering_values(model)
        stride = -(-len(steered) // _MOST_STEERED_POINTS) or 1
        self._steering: dict[str, dict[int, float]] = {}
        for point, wishes in enumerate(steered[::stride], _RANDOM_POINTS):
            for key, value in wishes.items():
                self._steering.setdefault(key, {})[point] = value
        self.size = _RANDOM_POINTS + len(steered[::stride])

    def values(self, key: str, draw: int = 0) -> Array:
        """An input's values. `draw` counts its renewals by CALL SIMETA or CALL SIMEPS."""
        if (key, draw) not in self._values:
            values = self._sample(key, draw)
            if not draw and key not in self._landmarks and (steering := self._steering.get(key)):
                values[list(steering)] = list(steering.values())
            self._values[key, draw] = values
        return self._values[key, draw]

    def _sample(self, key: str, draw: int) -> Array:
        if key in self._landmarks:
            return generator(key, draw).permutation(np.resize(self._landmarks[key], self.size))
        if key.startswith(("ETA(", "EPS(")):
            return _random_effect(key, draw, self.size).copy()
        thetas = self._model.parameters.all_thetas
        if 0 < (index := index_of(key, "THETA") or 0) <= len(thetas):
            return _near_initial(key, self.size, *thetas[index - 1].values).copy()
        return self._covariate(key, generator(key, draw))

    def _covariate(self, key: str, rng: np.random.Generator) -> Array:
        """Small counts, positive values of any size, and the numbers that code sets beside it."""
        counts = rng.integers(0, 4, self.size)
        positive = np.exp(rng.uniform(-2, 4, self.size))
        typical = rng.choice(self._constants.get(key, [1.0]), self.size)
        near = typical * np.exp(0.1 * rng.standard_normal(self.size))
        # Some points keep all inputs positive, or a model with many would be finite at none.
        kinds = np.where(
            np.arange(self.size) % 3, rng.integers(0, 4, self.size), rng.integers(2, 4, self.size)
        )
        values: Array = np.choose(kinds, [counts, typical, positive, np.abs(near) + 1e-3])
        return values

    @cached_property
    def _constants(self) -> dict[str, list[float]]:
        constants: dict[str, set[float]] = {}
        for step in self._model.flow.steps:
            nodes = (node for part in expressions_read(step.statement) for node in part.walk())
            subscripts = {id(part) for read in step.reads for part in read.reference.arguments}
            numbers = {node.constant() for node in nodes if id(node) not in subscripts}
            for read in step.reads:
                if not read.certain:
                    constants.setdefault(read.key, set()).update(
                        n for n in numbers if n is not None
                    )
        return {key: sorted(numbers) for key, numbers in constants.items() if numbers}
