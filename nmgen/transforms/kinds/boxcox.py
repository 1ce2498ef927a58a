"""The Box-Cox transform: skew to the right for lambda > 0, and to the left for lambda < 0."""

from typing import Annotated

import numpy as np
from pydantic import Field

from nmgen.evaluate.jets import Array
from nmgen.transforms.spec import Role, Shape, Transform

# 0, and both sides of the point at which the template changes to a series.
NEAR_ZERO = (0, 1e-12, -1e-8, 0.99e-4, -0.99e-4, 1.01e-4, -1.01e-4, 1e-3, -1e-2, 0.1)


def box_cox(x: Array, power: Array) -> Array:
    """(exp(x)**power - 1)/power, and its limit x at a power of 0."""
    is_zero = np.abs(power) < 1e-100  # smaller, and the product would underflow
    return np.where(is_zero, x, np.expm1(power * x) / np.where(is_zero, 1, power))


class BoxCox(Transform):
    kind = "boxcox"
    title = "Box-Cox"
    paper_cutoff = 4
    suits_foce = True
    is_rate = True

    lambda_: Annotated[
        Shape, Field(alias="lambda"), Role("BXPAR", 0.01, -10, 10, landmarks=NEAR_ZERO)
    ]

    @staticmethod
    def closed_form(eta: Array, *shapes: Array) -> Array:
        return box_cox(eta, *shapes)
