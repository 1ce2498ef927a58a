"""`nmgen fit`: a model's estimates, from its initial values and by its own method."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from nmgen.errors import InputError
from nmgen.estimate.estimator import Estimator, Minimum
from nmgen.estimate.likelihood import likelihood_plan
from nmgen.estimate.method import last_step, read_method
from nmgen.estimate.objective_value import require_own_data
from nmgen.estimate.optimisers import Watch, with_scipy
from nmgen.estimate.sources import Data, Remark, Sources
from nmgen.evaluate.values import ParameterValues, initial_values
from nmgen.model.model import Model, StreamOrPath
from nmgen.transforms.spec import FO_SEES_NO_SHAPE

_STAND_IN_VARIANCE = 0.1


@dataclass(frozen=True)
class Fit:
    """Unless `converged` is set, the numbers are only where the search stopped."""

    ofv: float
    theta: list[float]
    omega: list[list[float]]
    sigma: list[list[float]]
    converged: bool
    method: str
    at_bounds: list[str]
    notes: list[str]


def fit(
    stream: StreamOrPath,
    *,
    data: Data = None,
    quadrature: int | None = None,
    remark: Remark | None = None,
    watch: Watch | None = None,
) -> Fit:
    """Minimise the objective function of the stream's last estimation step. Nothing is written.

    `quadrature` is the number of an ETA to integrate out numerically, which NONMEM does not do.
    `watch` is told the OFV after each iteration.
    """
    model = Model.load(stream)
    sources = Sources(model, data, initial=True, remark=remark)
    likelihood_plan(model)  # what cannot be run is refused before any file is read
    estimator = Estimator(model, read_method(model), starting_values(model, sources.say))
    require_own_data(sources)
    if quadrature is not None:
        _require_integrable(estimator, quadrature)
    estimator.require_computable(sources.events, estimator.reference)
    found = estimator.fit(sources.events, None, quadrature, partial(with_scipy, watch=watch))
    theta, omega, sigma = (part[0].tolist() for part in found.values)
    method = estimator.method.name + f", and quadrature over ETA({quadrature})" * bool(quadrature)
    notes = [*on_minimum(found), *_on_method(estimator, quadrature)]
    converged = bool(found.converged[0])
    return Fit(
        float(found.ofv[0]), theta, omega, sigma, converged, method, found.at_bounds[0], notes
    )


def starting_values(model: Model, say: Callable[[str], None]) -> ParameterValues:
    """The initial estimates, with stand-ins for those that the stream leaves to NONMEM."""
    for name in filter(model.problem.has, ("MSFI", "THETAI", "THETAR")):
        raise InputError(f"nmgen cannot fit a stream with ${name}; give plain initial estimates")
    values = theta, omega, sigma = initial_values(model)
    if any(np.isnan(part).any() for part in values):
        say(f"with no initial value, a THETA starts midway and a variance at {_STAND_IN_VARIANCE}")
    for one in model.thetas:
        if one.init is None and one.lower is not None and one.upper is not None:
            theta[one.index - 1] = (one.lower + one.upper) / 2
        elif one.init is None:
            raise InputError(f"THETA({one.index}) needs an initial estimate, or two finite bounds")
    return ParameterValues(
        theta, *(np.nan_to_num(m, nan=_STAND_IN_VARIANCE) for m in (omega, sigma))
    )


def _require_integrable(estimator: Estimator, eta: int) -> None:
    model = estimator.model
    if not (estimator.method.conditional and model.is_population):
        raise InputError("quadrature needs population data and METHOD=1")
    if not 1 <= eta <= len(model.etas) or model.etas[eta - 1].variance == 0:
        raise InputError(f"{model.stream.source.name} has no ETA({eta}) that varies")


def on_minimum(found: Minimum) -> Iterator[str]:
    """What a user should know of the fit to the first data set."""
    if not found.converged[0]:
        yield "the fit did not converge: these are not estimates; try other initial values"
    if found.is_rough[0]:
        yield "the objective function is not smooth here, so there may be a lower optimum nearby"
    if found.unsettled[0]:
        yield f"the ETA search found no smooth optimum for {found.unsettled[0]:.0f} subjects"
    if bounds := found.at_bounds[0]:
        yield f"at a bound: {', '.join(bounds)}"


def _on_method(estimator: Estimator, quadrature: int | None) -> Iterator[str]:
    step = last_step(estimator.model)
    if step and "MAXEVALS" in step.options and step.options["MAXEVALS"].integer == 0:
        yield "MAXEVAL=0 is passed over; nmgen eval --ofv --initial gives the OFV without a search"
    read = estimator.plan.inputs
    for name in estimator.coordinates.names:
        if name.startswith("THETA") and not read & {name, "THETA(*)"}:
            yield f"{name} has no effect on Y, so it stays at its initial estimate"
    for found in estimator.transforms:
        eta, own = found.etas[0], found.kind
        if not estimator.method.conditional:
            yield f"ETA({eta}): {FO_SEES_NO_SHAPE}"
        elif own.has_cusp and found.etas != (quadrature,):
            yield (
                f"{estimator.method.name} approximates a {found.kind.title.lower()} model poorly; "
                f"--quadrature {eta} gives a truer shape and OFV"
            )
        elif own.has_scale:
            shapes = ", ".join(found.kind.roles())
            yield f"{shapes} and OMEGA({eta},{eta}) trade off; judge them with nmgen shape"
