"""The logit transform: a bounded distribution with skew `p` and width `w`."""

import math
from typing import Annotated

import numpy as np

from nmgen.evaluate.jets import Array
from nmgen.transforms.spec import Role, Shape, Transform


class Logit(Transform):
    kind = "logit"
    title = "Logit"
    paper_cutoff = 7
    has_scale = True

    p: Annotated[Shape, Role("LGPAR1", 0.5, 0.001, 0.999, domain=(0, 1))]
    w: Annotated[Shape, Role("LGPAR2", 4, 0, domain=(0, math.inf), bound_may_touch=True)]

    @staticmethod
    def closed_form(eta: Array, *shapes: Array) -> Array:
        """(expit(logit(p) + eta) - p) w, arranged so that nothing cancels."""
        p, w = shapes
        growth = np.expm1(eta)
        return w * p * (1 - p) * growth / (1 + p * growth)
