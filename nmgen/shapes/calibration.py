"""`nmgen calibrate`: the drop in OFV that chance gives, or the power to find a true shape."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nmgen.emitting import emit, transform
from nmgen.errors import InputError
from nmgen.estimate.coordinates import stacked
from nmgen.estimate.estimator import Estimator
from nmgen.estimate.fitting import starting_values
from nmgen.estimate.sources import Data, PathLike, Remark, Sources
from nmgen.evaluate.events import Events
from nmgen.evaluate.values import ParameterValues
from nmgen.model.model import Model, StreamOrPath
from nmgen.shapes.cutoffs import FORMAT, design_key, model_key
from nmgen.shapes.rates import summarise
from nmgen.shapes.simulation import require_simulable, simulate
from nmgen.shapes.trials import Candidate, Setting, Trials, candidates, method_name
from nmgen.shapes.work import Work, digest
from nmgen.syntax.stream import parse
from nmgen.templating import render_lines
from nmgen.transforms.kinds import kind_named

_PAPER = {"subjects": 100, "observations": 7, "omega": 0.09, "sigma": 0.04}
_MOST_RECORDS = 1_000_000  # in one data set
_MOST_REPLICATES = 1_000_000
_PART_SUBJECTS, _PART_RECORDS = 5_000, 100_000  # a part takes a second or so at these sizes
_PART_RECORDS_WITH_KINETICS, _PART_RECORDS_WITH_QUADRATURE_TOO = 20_000, 4_000
_BRIEF = 3  # parts of the paper's design

Truth = tuple[str, Sequence[float]]


def calibrate(
    stream: StreamOrPath | None = None,
    *,
    subjects: int | None = None,
    observations: int | None = None,
    omega: float | None = None,
    sigma: float | None = None,
    replicates: int = 1000,
    seed: int = 1,
    truth: Mapping[str, float | Sequence[float]] | None = None,
    transforms: Iterable[str] = (),
    etas: Iterable[int] = (),
    method: str = "auto",
    data: Data = None,
    ext: PathLike | None = None,
    initial: bool = False,
    jobs: int | None = None,
    resume: PathLike | None = None,
    progress: bool = False,
    remark: Remark | None = None,
) -> dict[str, dict[str, Any]]:
    """For each transform's name, the cut-off and the error rates, as docs/calibrate.md lists them.

    Without a stream it is the paper's study, which `subjects`, `observations` and the variances
    `omega` and `sigma` set. `truth`, such as {"boxcox": 0.8}, gives power instead. `resume` is a
    folder in which finished parts are kept until all are done.
    """
    if not 1 <= replicates <= _MOST_REPLICATES or seed < 0:
        raise InputError(
            f"replicates must be from 1 to {_MOST_REPLICATES:,}, and the seed 0 or more"
        )
    design = {"subjects": subjects, "observations": observations, "omega": omega, "sigma": sigma}
    design = {name: value for name, value in design.items() if value is not None}
    if stream is not None and design:
        raise InputError(f"a stream has its own design and variances, so leave out {min(design)}")
    if stream is None and (data is not None or ext is not None or initial):
        raise InputError("data and estimates can be chosen only for a stream")
    say = remark or (lambda _: None)
    work = Work(jobs, None if resume is None else Path(resume), progress, say)
    if stream is None:
        sources = paper_design(**(_PAPER | design))  # type: ignore[arg-type]
    else:
        sources = Sources(Model.load(stream), data, ext, initial=initial, remark=remark)
    study = Study.of(sources, seed, truth, transforms, list(etas), method, say)
    parts = study.parts(replicates)
    is_brief = stream is None and len(parts) <= _BRIEF
    found = work.run([partial(study.run, part) for part in parts], study.key(replicates), is_brief)
    about = _about(sources, study, replicates, stream is None)
    return _report(study, found, about)


def paper_design(subjects: int, observations: int, omega: float, sigma: float) -> Sources:
    if subjects < 2 or observations < 2:
        raise InputError("the two variances need at least 2 subjects with 2 observations each")
    if subjects * observations > _MOST_RECORDS:
        raise InputError(f"a data set may have at most {_MOST_RECORDS:,} observations")
    if not (1e-6 <= omega <= 100 and 1e-6 <= sigma <= 100):
        raise InputError("omega and sigma are variances on the log scale, from 1e-6 to 100")
    text = "\n".join(render_lines("study.j2", omega=float(omega), sigma=float(sigma))) + "\n"
    ids = np.repeat(np.arange(1.0, subjects + 1), observations)
    return Sources(Model.load(parse(text)), pd.DataFrame({"ID": ids, "RIN": 100.0, "DV": 0.0}))


@dataclass(frozen=True)
class Study:
    setting: Setting
    candidates: list[Candidate]
    values: ParameterValues  # of the base model, from which its fits start
    seed: int
    truth: Truth | None
    true_text: str  # the stream that the data come from

    @classmethod
    def of(
        cls,
        sources: Sources,
        seed: int,
        truth: Mapping[str, float | Sequence[float]] | None,
        transforms: Iterable[str],
        etas: list[int],
        method: str,
        say: Callable[[str], None],
    ) -> "Study":
        model = sources.model
        reference = starting_values(model, say)
        setting = Setting.of(model, sources.events, reference, say)
        require_simulable(model, setting.method)
        if any(step.icall == 4 for step in model.flow.steps):
            say("the code for ICALL=4 is passed over: the data come from the model that is fitted")
        values = sources.parameters if sources.estimates else reference
        estimator = Estimator(model, setting.method, reference)
        typical = values._replace(omega=values.omega * 0)
        estimator.require_computable(simulate(model, sources.events, typical, seed, [0]), values)
        chosen = candidates(model, transforms, etas, method, say)
        true_shape, text = _true_model(model, truth, etas) if truth else (None, setting.text)
        return cls(setting, chosen, values, seed, true_shape, text)

    def parts(self, replicates: int) -> list[range]:
        """They depend on the design alone, so a result does not depend on the number of workers."""
        is_first, has_kinetics = self.setting.is_first, self.setting.model().structure is not None
        records = _PART_RECORDS_WITH_KINETICS if has_kinetics else _PART_RECORDS
        if has_kinetics and any(candidate.integrated for candidate in self.candidates):
            records = _PART_RECORDS_WITH_QUADRATURE_TOO
        size = max(1, min(_PART_SUBJECTS // int(is_first.sum()), records // len(is_first)))
        return [range(at, min(at + size, replicates)) for at in range(0, replicates, size)]

    def key(self, replicates: int) -> str:
        setting = self.setting
        return digest(
            setting.key, self.candidates, self.values, self.seed, self.true_text, replicates
        )

    def data(self, replicates: Sequence[int]) -> Events:
        model = self.setting.model(self.true_text)
        theta = np.concatenate([self.values.theta, self.truth[1] if self.truth else []])
        values = self.values._replace(theta=theta)
        return simulate(model, self.setting.events(model), values, self.seed, replicates)

    def run(self, replicates: range) -> list[dict[str, Any]]:
        """For each candidate, the drops, which are None where a fit failed, and the shapes."""
        setting = self.setting
        base = Estimator(setting.model(), setting.method, setting.reference)
        starts = stacked(self.values, len(replicates))
        trials, results = Trials(setting, base, self.data(replicates), starts), []
        for candidate in self.candidates:
            drop, is_valid, plain, shaped = trials.drops(candidate)
            pairs = zip(plain.at_bounds, shaped.at_bounds, strict=True)
            results.append(
                {
                    "drops": [
                        float(x) if ok else None for x, ok in zip(drop, is_valid, strict=True)
                    ],
                    "at_bound": [bool(a or b) for a, b in pairs],
                    "shapes": shaped.values.theta[:, len(self.values.theta) :].tolist(),
                }
            )
        return results


def _true_model(
    model: Model, truth: Mapping[str, float | Sequence[float]], etas: list[int]
) -> tuple[Truth, str]:
    if len(truth) != 1 or len(etas) > 1:
        raise InputError("the truth is one transform on one ETA")
    ((kind, given),) = truth.items()
    names, shapes = list(kind_named(kind).roles()), np.atleast_1d(given).astype(float).tolist()
    if len(shapes) != len(names) or not all(map(math.isfinite, shapes)):
        raise InputError(f"the truth {kind} needs a number for {' and '.join(names)}")
    fixed = {name: {"init": x, "fix": True} for name, x in zip(names, shapes, strict=True)}
    return (kind, shapes), emit(model.stream, transform(kind, eta=etas, **fixed)).text


def _about(sources: Sources, study: Study, replicates: int, is_paper: bool) -> dict[str, Any]:
    events = sources.events.for_estimation()
    return {
        "format": FORMAT,
        "stream": None if is_paper else sources.model.stream.source.name,
        "model_key": model_key(sources.model),
        "design_key": design_key(events),
        "subjects": events.subject_count,
        "observations": len(events.observations),
        "replicates": replicates,
        "seed": study.seed,
        "truth": study.truth and dict([study.truth]),
        **{name: part.tolist() for name, part in study.values._asdict().items()},
    }


def _report(
    study: Study, parts: list[list[dict[str, Any]]], about: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    by_kind: dict[str, list[dict[str, Any]]] = {}
    for candidate, own in zip(study.candidates, zip(*parts, strict=True), strict=True):
        joined = {name: [x for part in own for x in part[name]] for name in own[0]}
        entry = summarise(kind_named(candidate.kind), is_null=study.truth is None, **joined)
        method = method_name(study.setting.method, candidate.integrated)
        by_kind.setdefault(candidate.kind, []).append(
            entry | {"etas": list(candidate.etas), "method": method}
        )
    return {
        kind: max(entries, key=lambda e: e["cutoff"] or 0) | {"by_eta": entries, "study": about}
        for kind, entries in by_kind.items()
    }
