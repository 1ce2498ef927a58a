"""What every transform has: the ETAs it is for, and shape parameters that become THETAs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from nmgen.editing.draft import format_number
from nmgen.evaluate.jets import Array
from nmgen.model.model import Model
from nmgen.model.parameters import NO_BOUND
from nmgen.validation import OneOrSeveral, Specification

FO_SEES_NO_SHAPE = "FO sees only the slope at ETA=0, so it cannot estimate a shape: use METHOD=1"

_WIDEST = 10.0  # how far from its initial value the check follows a shape
_SAMPLES = 60


class Shape(Specification):
    """A shape's THETA. An infinite bound is no bound, and a fixed shape ignores its bounds."""

    init: float
    lower: float = -math.inf
    upper: float = math.inf
    fix: bool = False

    @model_validator(mode="after")
    def _fits_nonmem(self) -> Self:
        if not abs(self.init) < NO_BOUND:
            raise ValueError(f"init must be a number between -{NO_BOUND} and {NO_BOUND}")
        if any(
            not (abs(bound) < NO_BOUND or math.isinf(bound)) for bound in (self.lower, self.upper)
        ):
            raise ValueError(f"a bound must lie between -{NO_BOUND} and {NO_BOUND}, or be inf")
        if not self.fix and self.init == 0:
            raise ValueError("NONMEM cannot start a free THETA at 0; fix it, or start at 0.01")
        if not self.fix and not self.lower < self.init < self.upper:
            raise ValueError(
                f"init ({self.init:g}) must lie strictly between lower ({self.lower:g}) "
                f"and upper ({self.upper:g})"
            )
        return self


@dataclass(frozen=True)
class Role:
    """Marks a field as a shape: its variable in the code, its defaults, and where g is defined."""

    variable: str
    init: float
    lower: float = -math.inf
    upper: float = math.inf
    domain: tuple[float, float] = (-math.inf, math.inf)  # open at both ends
    bound_may_touch: bool = False  # NONMEM never reaches a bound, and g is finite on this one
    landmarks: tuple[float, ...] = ()  # values that the check must not miss

    def require_in_domain(self, name: str, given: dict[str, Any]) -> None:
        low, high = self.domain
        for part in ("init",) if given.get("fix") is True else ("init", "lower", "upper"):
            value = given[part]
            if not isinstance(value, int | float) or low < value < high:
                continue
            if (
                part != "init"
                and value in self.domain
                and (self.bound_may_touch or math.isinf(value))
            ):
                continue
            inside = f"above {low:g}" if math.isinf(high) else f"inside ({low:g},{high:g})"
            inside = "finite" if math.isinf(low) else inside
            raise ValueError(f"{name}.{part}: {name} must be {inside}, not {format_number(value)}")

    def trial_values(self, shape: Shape) -> Array:
        """Values over the shape's range, with its ends, its start and the landmarks inside it."""
        lower, upper = (self.lower, self.upper) if shape.fix else (shape.lower, shape.upper)
        near = np.linspace(
            max(lower, shape.init - 2 * _WIDEST), min(upper, shape.init + 2 * _WIDEST), _SAMPLES
        )
        values = np.array([*near, *self.landmarks, lower, upper])
        allowed = (values >= lower) & (values <= upper) & (np.abs(values) <= abs(shape.init) + 100)
        allowed &= (values > self.domain[0]) & (values < self.domain[1])
        return np.append(values[allowed], [shape.init] * (_SAMPLES // 4))


class Transform(Specification):
    """A transform of the ETA that reaches `param`, or of the ETAs numbered `eta`.

    A subclass in `kinds/`, with a template of the same name, is all that a new transform needs.
    """

    kind: ClassVar[str]  # its name in commands and specs
    title: ClassVar[str]
    paper_cutoff: ClassVar[float | None] = None  # the drop in OFV that Petersson et al. ask for
    # How it behaves in a fit. The defaults are safe for any transform.
    suits_foce: ClassVar[bool] = False  # its drop in OFV is near the exact one; see docs/screen.md
    has_cusp: ClassVar[bool] = False  # its slope at 0 is 0 or infinite
    has_scale: ClassVar[bool] = False  # a shape only scales g, and g is straight as OMEGA goes to 0
    is_rate: ClassVar[bool] = False  # its shape acts on g in proportion to the ETA's deviation

    param: str | None = None
    eta: OneOrSeveral[int] = []  # noqa: RUF012 (pydantic copies a default)

    @staticmethod
    def closed_form(eta: Array, *shapes: Array) -> Array:
        """g(eta). The cross-check rests on this sharing nothing with the template."""
        raise NotImplementedError

    def advice(self) -> Iterator[str]:
        """Remarks on the chosen values."""
        yield from ()

    @classmethod
    def roles(cls) -> dict[str, Role]:
        """The shapes, by the names that users write, in the order of their THETAs."""
        return {
            field.alias or name: role
            for name, field in cls.model_fields.items()
            for role in field.metadata
            if isinstance(role, Role)
        }

    @classmethod
    def contains_base(cls, model: Model, etas: Sequence[int]) -> bool:
        """Whether some shapes give the normal distribution, if need be by way of the variance."""
        if cls.has_scale:
            return not model.etas[etas[0] - 1].fixed
        eta = np.array([-2.0, 0.5, 1.0])
        choices = product(*((role.init, *role.landmarks) for role in cls.roles().values()))
        forms = (cls.closed_form(eta, *map(np.array, shapes)) for shapes in choices)
        return any(np.allclose(form, eta, rtol=1e-12, atol=0) for form in forms)

    @property
    def shapes(self) -> list[tuple[Role, Shape]]:
        values = (value for _, value in self if isinstance(value, Shape))
        return list(zip(self.roles().values(), values, strict=True))

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Complete each shape from its defaults. A bare number is its initial value."""
        completed = dict(fields)
        for name, role in cls.roles().items():
            given = fields.get(name, {})
            given = given if isinstance(given, dict) else {"init": given}
            completed[name] = {"init": role.init, "lower": role.lower, "upper": role.upper} | given
            role.require_in_domain(name, completed[name])
        return completed
