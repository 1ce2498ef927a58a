"""The priors that users specify, as pydantic models."""

import math
import os
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

from numpy.typing import ArrayLike
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from nmgen.errors import InputError
from nmgen.evaluate.jets import Array
from nmgen.priors import families
from nmgen.priors.distributions import Distribution
from nmgen.priors.summary import Summary, summarise
from nmgen.priors.units import conversion_factor, require_unit
from nmgen.syntax.diagnostics import did_you_mean
from nmgen.validation import OneOrSeveral, Specification


def _fraction(value: object) -> object:
    """A CV or an RSE. A bare 1.5 could be 1.5% or 150%, so above 1 the sign is needed."""
    if isinstance(value, str):
        try:
            number = float(value.strip().removesuffix("%"))
        except ValueError:
            raise ValueError(f"'{value}' is not a number; write 30% or 0.3") from None
        return number / 100 if value.strip().endswith("%") else _fraction(number)
    if isinstance(value, int | float) and 1 < value < math.inf:
        raise ValueError(f"{value:g} could be {value:g}% or {100 * value:g}%; write the % sign")
    return value


def _rising(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("give two numbers, the lower end and then a higher one")
    return ends


Positive = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(gt=0), BeforeValidator(_fraction)]
Index = Annotated[int, Field(ge=1)]
Unit = Annotated[str, AfterValidator(require_unit)]


class Prior(Specification):
    """An edit that `emit` takes, beside transforms."""

    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())
    kind: ClassVar[str]


class ScalarPrior(Prior):
    """A prior on the typical value of `param`, or on THETA number `theta`."""

    forms: ClassVar[families.Forms]
    is_positive: ClassVar[bool] = True

    param: str | None = None
    theta: Index | None = None
    scale: Literal["natural", "log"] | None = None  # what the THETA is, if the code leaves doubt
    correlation: dict[str, Annotated[float, Field(gt=-1, lt=1)]] = {}  # noqa: RUF012
    truncate: bool = False  # the THETA's bounds may cut off much of the prior
    unit: Unit | None = None
    model_unit: Unit | None = None

    median: Positive | None = None
    gsd: Annotated[float, Field(gt=1)] | None = None
    mean: float | None = None
    sd: Positive | None = None
    cv: Fraction | None = None
    interval: Annotated[OneOrSeveral[float], AfterValidator(_rising)] | None = None
    level: Annotated[float, Field(ge=0.01, le=0.999999)] = 0.95  # of the central interval
    m: float | None = None
    s: Positive | None = None
    estimate: float | None = None
    rse: Fraction | None = None
    shape: Positive | None = None
    rate: Positive | None = None

    @cached_property
    def distribution(self) -> Distribution:
        """The prior, in `unit`."""
        stating = {name for kind in SCALAR_KINDS.values() for form in kind.forms for name in form}
        given = [name for name, value in self if name in stating and value is not None]
        form = next((form for form in self.forms if set(form) == set(given)), None)
        if form is None:
            ways = "; ".join(" and ".join(form) for form in self.forms)
            raise ValueError(f"{', '.join(given) or 'nothing'} given; it takes one of: {ways}")
        values = [getattr(self, name) for name in form]
        lowest = min(values[0]) if form == ("interval",) else values[0]
        may_be_negative = form[0] == "m" or (self.kind, form[0]) == ("truncated-normal", "mean")
        if self.is_positive and not may_be_negative and lowest <= 0:
            raise ValueError(f"{form[0]}: must be greater than 0, since the prior is {self.kind}")
        try:
            made = self.forms[form](*values, *[self.level] * (form == ("interval",)))
            low, high = made.interval()
        except ArithmeticError:
            low = high = math.nan
        if not -1e100 < low < high < 1e100 or (self.is_positive and low < 1e-100):
            raise ValueError(f"{', '.join(form)}: this prior is too wide or too narrow to compute")
        return made

    @cached_property
    def in_model_unit(self) -> Distribution:
        if self.model_unit is None:
            return self.distribution
        try:
            factor = conversion_factor(self.unit or self.model_unit, self.model_unit)
        except ValueError as error:
            raise ValueError(f"model_unit: {error}") from None
        return self.distribution.scaled(factor)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        _ = self.in_model_unit
        return self

    def density(self, theta: ArrayLike) -> Array:
        """The density in θ, in `unit`. A lognormal's has the Jacobian 1/θ."""
        return self.distribution.density(theta)

    def density_of_log(self, log_theta: ArrayLike) -> Array:
        """The density in log θ. A lognormal's is plain normal."""
        return self.distribution.density_of_log(log_theta)

    def summary(
        self, above: float | None = None, below: float | None = None, to: str | None = None
    ) -> Summary:
        """The prior in the unit `to`. `above` and `below` are in the prior's own unit."""
        for name, limit in (("above", above), ("below", below)):
            if limit is not None and not math.isfinite(limit):
                raise InputError(f"{name}: must be a finite number")
        factor = self._factor(to)
        above, below = (None if x is None else x * factor for x in (above, below))
        return summarise(self.converted(to), to or self.unit, self.level, above, below)

    def converted(self, to: str | None) -> Distribution:
        return self.distribution.scaled(self._factor(to))

    def _factor(self, to: str | None) -> float:
        if to is None:
            return 1.0
        if self.unit is None:
            raise InputError("to: give the unit to convert from as well")
        try:
            return conversion_factor(self.unit, to)
        except ValueError as error:
            raise InputError(f"to: {error}") from None


class LognormalPrior(ScalarPrior):
    kind = "lognormal"
    forms = families.LOGNORMAL


class GammaPrior(ScalarPrior):
    kind = "gamma"
    forms = families.GAMMA


class NormalPrior(ScalarPrior):
    kind = "normal"
    forms = families.NORMAL
    is_positive = False


class TruncatedNormalPrior(ScalarPrior):
    """`mean` and `sd` are those of the normal before it is cut at 0, as NWPRI takes them."""

    kind = "truncated-normal"
    forms = families.TRUNCATED_NORMAL


class InverseWishartPrior(Prior):
    """A prior on the block of OMEGA that holds ETA number `omega`, or on a block of SIGMA."""

    kind = "inverse-wishart"

    omega: Index | None = None
    sigma: Index | None = None
    df: Annotated[float, Field(gt=0, lt=1e6)]
    value: OneOrSeveral[float] | None = None  # the lower triangle; by default the initial values

    @model_validator(mode="after")
    def _has_one_block(self) -> Self:
        if (self.omega is None) == (self.sigma is None):
            raise ValueError("give either omega, the number of an ETA, or sigma, that of an EPS")
        return self


Part = Literal["theta", "omega", "sigma"]


class RunPrior(Prior):
    """Priors from the .ext file of an earlier run of the same model."""

    kind = "run"

    ext: Annotated[
        str,
        BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path),
        Field(alias="from"),
    ]
    param: OneOrSeveral[str] = []  # noqa: RUF012 (pydantic copies a default)
    theta: OneOrSeveral[Index] = []  # noqa: RUF012
    only: OneOrSeveral[Part] = []  # noqa: RUF012
    truncate: bool = False
    lognormal: bool = False  # for the THETAs that are bounded at 0 or above
    rse: Fraction | None = None  # in place of the run's standard errors of THETA
    df: Annotated[float, Field(gt=0, lt=1e6)] | None = None  # likewise for OMEGA and SIGMA

    @property
    def parts(self) -> list[Part]:
        named: list[Part] = ["theta"] if self.param or self.theta else []
        return [*named, *self.only] or ["theta", "omega", "sigma"]


SCALAR_KINDS = {kind.kind: kind for kind in ScalarPrior.__subclasses__()}
KINDS: dict[str, type[Prior]] = {
    **SCALAR_KINDS,
    **{kind.kind: kind for kind in (InverseWishartPrior, RunPrior)},
}


def checked_prior(fields: dict[str, Any], context: str) -> Prior:
    """The prior that these fields state. Without `kind`, the other fields imply it."""
    fields = dict(fields)
    is_matrix = "omega" in fields or "sigma" in fields
    implied = "run" if "from" in fields else "inverse-wishart" if is_matrix else "lognormal"
    kind = str(fields.pop("kind", implied))
    if kind == "lognormal" and implied == "run":
        kind, fields["lognormal"] = "run", True
    elif kind == "normal" and implied == "run":
        kind = "run"
    if kind not in KINDS:
        hint = did_you_mean(kind.lower(), KINDS) or f"; choose from {', '.join(KINDS)}"
        raise InputError(f"{context}: kind: there is no prior called '{kind}'{hint}")
    return KINDS[kind].checked(fields, f"{context} ({kind})")


def prior(kind: str | None = None, **fields: Any) -> Prior:
    """A validated prior: `prior("lognormal", param="CL", median=4, gsd=2, unit="L/h")`."""
    given = {key.rstrip("_"): value for key, value in fields.items() if value is not None}
    return checked_prior(given | ({"kind": kind} if kind else {}), "prior")
