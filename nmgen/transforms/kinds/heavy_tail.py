"""The heavy-tailed transform: symmetric, with heavier tails for h > 0."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np

from nmgen.evaluate.jets import Array
from nmgen.transforms.spec import Role, Shape, Transform

# The paper's eta |eta|**h has a slope of 0 or infinity at eta = 0, where NONMEM starts. With this
# floor under |eta|, g is within 1e-6 of the paper's for |eta| >= 0.01 and |h| <= 2.
_FLOOR = 1e-5


class HeavyTail(Transform):
    kind = "heavy-tail"
    title = "Heavy-tailed"
    paper_cutoff = 5
    has_cusp = True

    h: Annotated[Shape, Role("HTPAR", 0.01, -0.9, 1, domain=(-1, 10), landmarks=(0,))]

    @staticmethod
    def closed_form(eta: Array, *shapes: Array) -> Array:
        (h,) = shapes
        shaped: Array = eta * np.hypot(eta, _FLOOR) ** h
        return shaped

    def advice(self) -> Iterator[str]:
        if (self.h.init if self.h.fix else self.h.upper) > 1:
            yield "above h = 1, ETA=0 is a local optimum of every subject: add MCETA to $EST"
