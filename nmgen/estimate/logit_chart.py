"""Coordinates for the logit transform's p and w together with its ETA's variance.

The data say little about these three one by one. A normal distribution is only their limit, as the
variance goes to 0 and w to infinity, so an optimiser would crawl along a curved ridge and stop
short. With sd the ETA's standard deviation, the likelihood is close to quadratic in

    scale = w p (1 - p) sd        the slope of g at 0, for each standard deviation
    skew  = (1 - 2p) sd
    bend  = about p (1 - p) sd^2  how much the tails are cut; 0 where p is at a bound

The normal distribution is then the ordinary point skew = bend = 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmgen.evaluate.jets import Array
from nmgen.evaluate.values import ParameterValues
from nmgen.model.model import Model
from nmgen.model.names import index_of
from nmgen.transforms.kinds.logit import Logit
from nmgen.transforms.recognition import Recognised

_LEAST_BEND = 1e-5  # keeps the variance above 0, and w below NONMEM's largest THETA
_WIDEST_P = 0.001  # from 0 or 1, where the stream sets no tighter bound


@dataclass(frozen=True)
class LogitChart:
    places: list[int]  # of p, w and the variance among the coordinates
    lean: tuple[float, float]  # the largest size of 1 - 2p, below 0 and above

    BOX = (-3.0, -30.0, _LEAST_BEND), (3.0, 30.0, 3.3)
    STRIDE = 0.5, 1.5, 0.5

    def to_values(self, x: Array) -> Array:
        skew, scale, bend = np.sinh(x[:, 0]), np.exp(x[:, 1]), np.expm1(x[:, 2])
        variance = (skew / np.where(skew < 0, *self.lean)) ** 2 + 4 * bend
        p = (1 - skew / np.sqrt(variance)) / 2
        return np.column_stack([p, scale / (p * (1 - p) * np.sqrt(variance)), variance])

    def to_x(self, values: Array) -> Array:
        p, w, variance = values.T
        skew, scale = (1 - 2 * p) * np.sqrt(variance), w * p * (1 - p) * np.sqrt(variance)
        bend = (variance - (skew / np.where(skew < 0, *self.lean)) ** 2) / 4
        return np.column_stack([np.arcsinh(skew), np.log(scale), np.log1p(bend)])

    def at_bounds(self, x: Array) -> list[bool]:
        """For p, w and the variance."""
        (_, least_scale, _), (most_skew, _, most_bend) = self.BOX
        is_extreme = abs(x[0]) > most_skew - 1e-3 or x[2] > most_bend - 1e-3
        return [x[2] < 2 * _LEAST_BEND, x[1] < least_scale + 1e-3, is_extreme]


def logit_charts(
    model: Model, transforms: Sequence[Recognised], names: list[str], start: ParameterValues
) -> list[LogitChart]:
    """`names` are those of the coordinates. None of them may belong to two charts."""
    found = filter(None, (_chart(model, one, names, start) for one in transforms))
    charts = list({tuple(chart.places): chart for chart in found}.values())
    places = [place for chart in charts for place in chart.places]
    return [chart for chart in charts if all(places.count(at) == 1 for at in chart.places)]


def _chart(
    model: Model, found: Recognised, names: list[str], start: ParameterValues
) -> LogitChart | None:
    """The chart for a transform, if it is a logit whose three parameters are free to follow it."""
    leaders = {model.etas[index - 1].leader for index in found.etas}
    own = [*found.shapes, *(f"OMEGA({index},{index})" for index in leaders)]
    if found.kind is not Logit or len(own) != 3 or not set(own) <= set(names):
        return None
    p, w = (model.thetas[(index_of(shape, "THETA") or 0) - 1] for shape in found.shapes)
    lowest, highest = p.lower or 0.0, 1.0 if p.upper is None else p.upper
    if not lowest < 0.5 < highest or w.upper is not None or (w.lower or 0) > 0:
        return None
    lowest, highest = (
        (lowest if lowest > 0 else _WIDEST_P),
        (highest if highest < 1 else 1 - _WIDEST_P),
    )
    if not lowest < start.theta[p.index - 1] < highest or start.theta[w.index - 1] <= 0:
        return None
    return LogitChart([names.index(name) for name in own], (2 * highest - 1, 1 - 2 * lowest))
