"""`nmgen shape`: what a transform does to a parameter's distribution.

Only quantiles are given. Moments can be infinite, and a sample's would hide that.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any

import numpy as np

from nmgen.errors import InputError
from nmgen.estimate.sources import PathLike, Remark, Sources
from nmgen.evaluate.jets import Array
from nmgen.files.data_options import DataOptions
from nmgen.files.individuals import read_individuals
from nmgen.model.model import Model, StreamOrPath
from nmgen.shapes.estimated import Estimated, estimated_shapes
from nmgen.transforms.kinds import kind_named
from nmgen.transforms.targets import eta_names

QUANTILES = (0.01, 0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975, 0.99)


@dataclass(frozen=True)
class Distribution:
    """EXP(g(ETA)), with ETA normal of variance `omega`: a parameter over its typical value."""

    transform: str
    shapes: dict[str, float]
    omega: float
    etas: list[int] = field(default_factory=list)  # in a stream
    parameters: list[str] = field(default_factory=list)  # that they reach
    individuals: list[float] = field(default_factory=list)  # the run's ETAs, untransformed

    def __post_init__(self) -> None:
        roles = kind_named(self.transform).roles()
        if list(self.shapes) != list(roles):
            raise InputError(f"{self.transform} needs one value for {' and one for '.join(roles)}")
        try:
            for name, role in roles.items():
                role.require_in_domain(name, {"init": self.shapes[name], "fix": True})
        except ValueError as error:
            raise InputError(str(error).partition(": ")[2]) from None
        if not 0 < self.omega < math.inf:
            raise InputError(
                f"omega is the ETA's variance, and must be above 0, not {self.omega:g}"
            )

    @property
    def title(self) -> str:
        values = ", ".join(f"{name} = {x:.4g}" for name, x in self.shapes.items())
        on = f" on {eta_names(self.etas)}" if self.etas else ""
        return f"{kind_named(self.transform).title}{on}: {values}, OMEGA = {self.omega:.4g}"

    def g(self, eta: Array) -> Array:
        with np.errstate(all="ignore"):
            return kind_named(self.transform).closed_form(eta, *map(np.array, self.shapes.values()))

    @property
    def matched_deviation(self) -> float:
        """That of the normal distribution whose central 68% is as wide as that of g(ETA)."""
        low, high = self.g(math.sqrt(self.omega) * np.array([-1.0, 1.0]))
        return float(high - low) / 2

    def quantiles(
        self, shares: Iterable[float] = QUANTILES, typical: float = 1.0
    ) -> list[dict[str, float]]:
        """g rises, so each quantile of ETA gives the same quantile of the parameter."""
        shares = list(shares)
        if not all(0 < share < 1 for share in shares):
            raise InputError("a quantile must lie strictly between 0 and 1")
        if not 0 < typical < math.inf:
            raise InputError("the typical value must be above 0")
        z = np.array([NormalDist().inv_cdf(share) for share in shares])
        eta = math.sqrt(self.omega) * z
        with np.errstate(all="ignore"):
            columns = {
                "quantile": np.array(shares),
                "eta": eta,
                "transformed_eta": self.g(eta),
                "transformed": typical * np.exp(self.g(eta)),
                "lognormal": typical * np.exp(eta),
                "matched_lognormal": typical * np.exp(self.matched_deviation * z),
            }
        return [{name: float(x[at]) for name, x in columns.items()} for at in range(len(z))]

    def as_dict(self, shares: Iterable[float] = QUANTILES, typical: float = 1.0) -> dict[str, Any]:
        names = ("transform", "shapes", "omega", "etas", "parameters")
        return {name: getattr(self, name) for name in names} | {
            "quantiles": self.quantiles(shares, typical)
        }


def shape(
    transform: str, shapes: float | Sequence[float] | Mapping[str, float], omega: float
) -> Distribution:
    """`shape("boxcox", -1.58, omega=0.088)`, or `shape("logit", {"p": 0.3, "w": 4}, 1)`."""
    names = list(kind_named(transform).roles())
    if not isinstance(shapes, Mapping):
        values = np.atleast_1d(shapes).tolist()
        shapes = dict(zip(names, values, strict=True)) if len(values) == len(names) else {}
    ordered = {name: float(shapes[name]) for name in names} if set(shapes) == set(names) else {}
    return Distribution(transform, ordered, float(omega))


def shapes_of(
    stream: StreamOrPath,
    *,
    ext: PathLike | None = None,
    phi: PathLike | None = None,
    initial: bool = False,
    remark: Remark | None = None,
) -> list[Distribution]:
    """Each transform of a stream, at the estimates of the .ext beside it if there is one."""
    model = Model.load(stream)
    sources = Sources(model, None, ext, phi, initial, remark=remark)
    found = estimated_shapes(model, sources.parameters.theta.tolist())
    if not found:
        raise InputError(
            f"no ETA of {model.stream.source.name} has a transform that nmgen recognises; "
            "nmgen screen looks for one"
        )
    etas = _individual_etas(sources)
    return [distribution for one in found for distribution in _distributions(sources, one, etas)]


def _distributions(sources: Sources, found: Estimated, etas: Array | None) -> list[Distribution]:
    """ETAs with one shape may still have variances of their own."""
    model, omega = sources.model, sources.parameters.omega
    shapes = {name: x for name, x in found.shapes.items() if x is not None}
    if len(shapes) < len(found.shapes):
        raise InputError(f"the shape of {eta_names(found.etas)} is not one number for all subjects")
    if max(found.etas) > len(omega):
        raise InputError(f"{model.stream.source.name} has no OMEGA for ETA({max(found.etas)})")
    by_variance: dict[float, list[int]] = {}
    for index in found.etas:
        by_variance.setdefault(float(omega[index - 1, index - 1]), []).append(index)
    result = []
    for variance, group in by_variance.items():
        own = np.zeros(0) if etas is None else etas[:, [index - 1 for index in group]].ravel()
        reached = model.parameters_reached(group[0])
        # An ETA of exactly 0 is that of a subject or an occasion with no observations.
        individuals = own[own != 0].tolist()
        result.append(Distribution(found.kind.kind, shapes, variance, group, reached, individuals))
    return result


def _individual_etas(sources: Sources) -> Array | None:
    path, data = sources.phi_path, DataOptions(sources.model.stream).path
    if path is None or (data and data.is_file()):
        return sources.recorded_etas()
    found = read_individuals(path, None, len(sources.parameters.omega))
    if found.has_mu:
        sources.warn(f"{path} is left out: it holds MU + ETA, and MU needs the data file")
        return None
    sources.say(f"using the ETAs in {path}")
    return found.values
