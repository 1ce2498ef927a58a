"""The objective function value of a model for its data: `nmgen.ofv`."""

import math
from collections.abc import Mapping

import numpy as np

from nmgen.errors import InputError
from nmgen.estimate.likelihood import likelihood_plan
from nmgen.estimate.method import Method, read_method
from nmgen.estimate.objective import Contributions, Objective
from nmgen.estimate.sources import Data, PathLike, Remark, Sources
from nmgen.evaluate.jets import Array
from nmgen.model.model import Model, StreamOrPath

_AGREEMENT = 0.01


def ofv(
    stream: StreamOrPath,
    *,
    data: Data = None,
    ext: PathLike | None = None,
    phi: PathLike | None = None,
    initial: bool = False,
    etas: str = "auto",
    values: Mapping[str, float] | None = None,
    remark: Remark | None = None,
) -> float:
    """The objective function of the stream's last estimation step, as NONMEM defines it.

    The arguments are those of `predict`. The search for the ETAs starts from a .phi file if there
    is one, unless `etas` is "search".
    """
    if etas not in ("auto", "search") or (phi is not None and etas != "auto"):
        raise InputError(
            "the objective function needs a search for the ETAs, from a .phi file or 0"
        )
    model = Model.load(stream)
    sources = Sources(model, data, ext, phi, initial, values or {}, remark)
    likelihood_plan(model)  # what cannot be run is refused before any file is read
    method = read_method(model)
    if fixed := [
        key for key in sources.given if key.startswith(("ETA(", "EPS(", "A(")) or key == "F"
    ]:
        raise InputError(f"the objective function is not defined with {fixed[0]} set")
    require_own_data(sources)
    start = sources.recorded_etas() if method.conditional and etas == "auto" else None
    total = math.fsum(solve_subjects(sources, method, start).ofv)
    recorded = sources.estimates
    if recorded and data is None and not values and abs(total - recorded.ofv) > _AGREEMENT:
        sources.warn(
            f"{sources.ext_path} has the objective function {recorded.ofv:.3f}. The stream or the "
            "data may have changed since, or NONMEM may have stopped at other ETAs"
        )
    return total


def require_own_data(sources: Sources) -> None:
    if sources.model.problem.has("SIMULATION") and sources.data is None:
        raise InputError(
            "NONMEM would simulate new data before it estimates; "
            "name a data file to get the objective function for that"
        )


def solve_subjects(sources: Sources, method: Method, start: Array | None) -> Contributions:
    """Each subject's ETAs and share of the objective function. A failure is an error."""
    given = {key: x for key, x in sources.given.items() if not key.startswith(("ETA(", "EPS("))}
    objective = Objective(sources.model, sources.events, method, given)
    found = objective(sources.parameters, start)
    objective.require_trustworthy(sources.parameters, found)
    if start is None and method.conditional and objective.timing_etas:
        sources.warn(
            f"ETA({objective.timing_etas[0]}) shifts doses in time, so a subject can have several "
            "optima. nmgen takes the best that it finds; NONMEM may stop at another"
        )
    if len(unsettled := np.flatnonzero(~found.converged)):
        sources.warn(
            f"the search found no smooth optimum for {len(unsettled)} subjects, the first with ID "
            f"{sources.events.ids[unsettled[0]]:.12g}; NONMEM's ETAs and objective may differ there"
        )
    return found
