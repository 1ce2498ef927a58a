"""`nmgen screen`: each transform on each ETA, fitted and ranked. NONMEM confirms what it finds."""

import os
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from nmgen.emitting import candidate_path
from nmgen.errors import CheckError, InputError
from nmgen.estimate.coordinates import stacked
from nmgen.estimate.estimator import Estimator, Minimum
from nmgen.estimate.fitting import on_minimum, starting_values
from nmgen.estimate.likelihood import likelihood_plan
from nmgen.estimate.objective_value import require_own_data
from nmgen.estimate.optimisers import Watch, with_scipy
from nmgen.estimate.sources import Data, PathLike, Remark, Sources
from nmgen.evaluate.values import ParameterValues
from nmgen.model.model import Model, StreamOrPath
from nmgen.shapes import verdicts
from nmgen.shapes.cutoffs import Cutoffs
from nmgen.shapes.trials import (
    Candidate,
    Drops,
    Setting,
    Trials,
    candidates,
    method_name,
)
from nmgen.shapes.work import Work, digest, iteration_counter
from nmgen.transforms.kinds import kind_named

_BRIEF = 10_000  # records, times ETAs, times tests
_CONFIRM = "this is a screen: confirm what it finds with a NONMEM run and nmgen compare"


@dataclass(frozen=True)
class Screened:
    """One test. If a fit failed, it has no drop, p-value or shapes."""

    transform: str
    etas: list[int]
    parameters: list[str]  # that the ETA reaches
    method: str  # of both fits
    delta_ofv: float | None  # the base model's OFV less this one's
    df: int
    p_value: float | None
    cutoff: float
    verdict: str
    shapes: dict[str, float]
    omega: float | None
    notes: list[str]


@dataclass(frozen=True)
class Screen:
    """The candidates come best first: by how far the drop exceeds its cut-off."""

    base_ofv: float
    method: str
    subjects: int
    tests: int
    candidates: list[Screened]
    command: str | None  # emits the best candidate, if there is one
    notes: list[str]


def screen(
    stream: StreamOrPath,
    *,
    transforms: Iterable[str] = (),
    etas: Iterable[int] = (),
    method: str = "auto",
    cutoffs: PathLike | Mapping[str, Any] | None = None,
    data: Data = None,
    ext: PathLike | None = None,
    initial: bool = False,
    jobs: int | None = None,
    resume: PathLike | None = None,
    progress: bool = False,
    remark: Remark | None = None,
) -> Screen:
    """Fit the model, from the .ext beside it if there is one, and then with each transform.

    `cutoffs` is what `calibrate` gave for this model, or its file. `resume` is a folder in which
    finished fits are kept until all are done.
    """
    model, say = Model.load(stream), remark or (lambda _: None)
    work = Work(jobs, None if resume is None else Path(resume), progress, say)
    sources, limits = Sources(model, data, ext, initial=initial, remark=remark), Cutoffs(cutoffs)
    likelihood_plan(model)  # what cannot be run is refused before any file is read
    setting = Setting.of(model, sources.events, starting_values(model, say), say)
    require_own_data(sources)
    limits.require_for(model, sources.events)
    chosen = candidates(model, transforms, etas, method, say)
    with iteration_counter(progress) as watch:
        base = _fit_base(sources, setting, watch)
    chosen, notes = _still_varying(chosen, base)
    # Those that share a method share a fit of the base model.
    chosen.sort(key=_method_key)
    batches = [list(batch) for _, batch in groupby(chosen, _method_key)]
    tasks = [partial(_fit_batch, setting, base.values, batch) for batch in batches]
    is_brief = sources.events.size * len(model.etas) * len(chosen) < _BRIEF
    is_brief &= model.structure is None
    found = work.run(tasks, digest(setting.key, base.values, chosen), is_brief)
    outcomes = zip(chosen, (one for batch in found for one in batch), strict=True)
    rows = [_judged(model, setting, limits, *pair) for pair in outcomes]
    rows.sort(key=lambda row: np.inf if row.delta_ofv is None else row.cutoff - row.delta_ofv)
    subjects = sources.events.subject_count
    notes += [f"base model: {note}" for note in on_minimum(base)] + limits.notes
    notes += _on_base(sources, float(base.ofv[0]))
    if cutoffs is None or limits.notes:
        notes += verdicts.on_few_subjects(subjects)
    notes += [*verdicts.on_many_tests(len(rows)), _CONFIRM]
    command = _command(model, rows[0]) if rows[0].delta_ofv is not None else None
    return Screen(
        float(base.ofv[0]), setting.method.name, subjects, len(rows), rows, command, notes
    )


def _method_key(candidate: Candidate) -> tuple[tuple[int, ...], bool]:
    return candidate.etas, candidate.integrated is None


def _fit_base(sources: Sources, setting: Setting, watch: Watch | None) -> Minimum:
    estimator = Estimator(sources.model, setting.method, setting.reference)
    start = sources.parameters if sources.estimates else setting.reference
    estimator.require_computable(sources.events, start)
    base = estimator.fit(sources.events, stacked(start), None, partial(with_scipy, watch=watch))
    if not base.converged[0]:
        causes = "; ".join(on_minimum(base))
        raise CheckError(
            f"nothing can be compared with {sources.model.stream.source.name}: {causes}"
        )
    return base


def _still_varying(chosen: list[Candidate], base: Minimum) -> tuple[list[Candidate], list[str]]:
    """The candidates whose ETA still varies in the fitted model, and notes on the others."""
    bounds = base.at_bounds[0]
    lost = sorted({c.etas[0] for c in chosen if f"OMEGA({c.etas[0]},{c.etas[0]})" in bounds})
    notes = [f"ETA({eta}) is not tested, since its variance is estimated at 0" for eta in lost]
    if not (left := [candidate for candidate in chosen if candidate.etas[0] not in lost]):
        raise InputError("; ".join(notes))
    return left, notes


def _fit_batch(
    setting: Setting, start: ParameterValues, batch: list[Candidate]
) -> list[dict[str, Any]]:
    base = Estimator(setting.model(), setting.method, setting.reference)
    trials = Trials(setting, base, setting.events(base.model), start)
    return [_outcome(setting, candidate, trials.drops(candidate)) for candidate in batch]


def _outcome(setting: Setting, candidate: Candidate, drops: Drops) -> dict[str, Any]:
    shaped, eta, first = drops.shaped, candidate.etas[0] - 1, len(setting.reference.theta)
    if not drops.is_valid[0]:
        cause = "a fit did not converge"
        if drops.base.converged[0] and shaped.converged[0]:
            cause = "the fit stopped above the base model's OFV"
        return {"drop": None, "shapes": {}, "omega": None, "notes": [cause]}
    names = list(kind_named(candidate.kind).roles())
    renamed = {f"THETA({index})": name for index, name in enumerate(names, first + 1)}
    bounds = [renamed.get(x, x) for x in shaped.at_bounds[0] if x not in drops.base.at_bounds[0]]
    return {
        "drop": float(drops.drop[0]),
        "shapes": dict(zip(names, shaped.values.theta[0, first:].tolist(), strict=True)),
        "omega": float(shaped.values.omega[0, eta, eta]),
        "notes": list(on_minimum(shaped._replace(at_bounds=[bounds]))),
    }


def _judged(
    model: Model, setting: Setting, limits: Cutoffs, candidate: Candidate, found: dict[str, Any]
) -> Screened:
    kind, drop = kind_named(candidate.kind), found["drop"]
    freedom, method = len(kind.roles()), method_name(setting.method, candidate.integrated)
    cutoff = limits.find(kind.kind, candidate.etas, method) or kind.paper_cutoff
    cutoff = cutoff or verdicts.chi_square_cutoff(freedom)
    return Screened(
        kind.kind,
        list(candidate.etas),
        model.parameters_reached(candidate.etas[0]),
        method,
        drop,
        freedom,
        None if drop is None else verdicts.p_value(drop, freedom),
        cutoff,
        verdicts.NO_VERDICT if drop is None else verdicts.verdict(drop, cutoff),
        found["shapes"],
        found["omega"],
        [*found["notes"], *_on_candidate(model, candidate)],
    )


def _on_candidate(model: Model, candidate: Candidate) -> Iterator[str]:
    own = kind_named(candidate.kind)
    if own.has_scale and not own.contains_base(model, candidate.etas):
        yield "OMEGA is fixed, so the base model is not nested and w may just free the variance"
    if not own.suits_foce and len(candidate.etas) > 1:
        yield "quadrature covers one ETA and SAME ties several, so the drop may be a few units out"


def _on_base(sources: Sources, ofv: float) -> Iterator[str]:
    recorded, step = sources.estimates, sources.model.estimation_steps[-1:]
    is_alike = sources.data is None and step and step[0].method == "CONDITIONAL"
    if recorded and is_alike and abs(recorded.ofv - ofv) > 0.5:
        yield (
            f"the base model's OFV is {ofv:.2f} here and {recorded.ofv:.2f} in {sources.ext_path}, "
            "so NONMEM's drops may differ from these"
        )


def _command(model: Model, best: Screened) -> str:
    path, eta = model.stream.path or Path("run.mod"), best.etas[0]
    output = candidate_path(model, best.transform, eta)
    words = ["nmgen", "emit", best.transform, str(path), "--eta", str(eta), "-o", str(output)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
