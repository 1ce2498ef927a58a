"""`nmgen compare`: the likelihood-ratio test of finished NONMEM runs against their base model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nmgen.errors import InputError
from nmgen.estimate.method import last_step, read_method
from nmgen.estimate.sources import PathLike
from nmgen.shapes import verdicts
from nmgen.shapes.comparability import require_comparable, require_likelihood
from nmgen.shapes.cutoffs import Cutoffs, code_lines
from nmgen.shapes.estimated import Estimated, estimated_shapes, is_at_bound
from nmgen.shapes.runs import Run, Unfinished, runs_in
from nmgen.transforms.spec import FO_SEES_NO_SHAPE
from nmgen.transforms.targets import eta_names

_ROUNDING = 0.1  # how far above the base run's OFV a run that contains it may end
_MOST_AT_ZERO = 0.2  # of the subjects; some have their optimum there
_CHANGES_WITH_A_TRANSFORM = re.compile(r"\bETA\(|MU_")


@dataclass(frozen=True)
class Compared:
    """One candidate. A run with no result has only a name, and a note that says why."""

    run: str
    ofv: float | None = None
    delta_ofv: float | None = None  # the base run's OFV less this one's
    df: int | None = None
    p_value: float | None = None
    cutoff: float | None = None
    cutoff_source: str | None = None  # "paper", "calibrated" or "chi-square"
    verdict: str = verdicts.NO_VERDICT
    converged: bool | None = None
    transforms: list[dict[str, Any]] = field(default_factory=list)  # transform, etas and shapes
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Comparison:
    """The candidates come best first: by how far the drop exceeds its cut-off."""

    base: str
    base_ofv: float
    method: str
    subjects: int | None
    candidates: list[Compared]
    notes: list[str]


def compare(
    base: PathLike, *candidates: PathLike, cutoffs: PathLike | Mapping[str, Any] | None = None
) -> Comparison:
    """Each argument is a run's .ext, listing or stream, or a folder of runs.

    A folder from `emit all` may stand alone, if the base run is in it or beside it. `cutoffs` is
    what `calibrate` gave for the base model, or its file.
    """
    first = Run(_base_path(Path(base), is_alone=not candidates))
    require_likelihood(first)
    limits = Cutoffs(cutoffs)
    limits.require_for(first.model, first.events)
    rows = []
    for path, is_named in _candidate_paths(first, list(map(Path, candidates or [base]))).items():
        try:
            rows.append(_compared(first, Run(path), limits))
        except Unfinished as error:
            if is_named:
                raise
            rows.append(Compared(str(path.with_suffix("")), notes=[str(error)]))
    if not (tests := sum(row.ofv is not None for row in rows)):
        cause = f": {rows[0].notes[0]}" if rows else ""
        raise InputError(f"there is no finished run to compare with {first.name}{cause}")
    rows.sort(key=lambda row: (row.cutoff is None, (row.cutoff or 0) - (row.delta_ofv or 0)))
    notes = [f"{first.name}: {note}" for note in _on_convergence(first)]
    notes += [*_on_method(first), *limits.notes]
    if first.subjects is None:
        notes.append("the number of subjects is not known; the paper's cut-offs need 50 or more")
    elif any(row.cutoff_source not in (None, "calibrated") for row in rows):
        notes += verdicts.on_few_subjects(first.subjects)
    notes += verdicts.on_many_tests(tests)
    return Comparison(first.name, first.ofv, first.method, first.subjects, rows, notes)


def _base_path(path: Path, is_alone: bool) -> Path:
    if not path.is_dir():
        if is_alone:
            raise InputError("name the base run first, and then at least one candidate")
        return path
    found = runs_in(path)
    if is_alone:
        from nmgen.emitting import parent_stem  # slow to import

        stems = set(filter(None, map(parent_stem, found)))
        nearby = [*found, *runs_in(path / "..")] if len(stems) == 1 else []
        found = [run for run in nearby if run.stem in stems][:1]
    if len(found) != 1:
        raise InputError(f"cannot tell which is the base run of {path}; name its .ext first")
    return found[0]


def _candidate_paths(base: Run, given: list[Path]) -> dict[Path, bool]:
    """Each run once, and whether it was named itself, and not found in a folder."""
    found: dict[Path, tuple[Path, bool]] = {}
    for path in given:
        for run in runs_in(path) if path.is_dir() else [path]:
            stem = run.parent.resolve() / run.stem
            if run == path or stem != base.path.parent.resolve() / base.path.stem:
                found.setdefault(stem, (run, run == path))
    return dict(found.values())


def _compared(base: Run, run: Run, limits: Cutoffs) -> Compared:
    notes = [*require_comparable(base, run), *_on_convergence(run)]
    drop, freedom, added = base.ofv - run.ofv, _freedom(base, run), _added(base, run)
    notes += [*_on_shapes(run, added), *_on_stuck_etas(base, run, added)]
    p_value = cutoff = source = None
    verdict = verdicts.NO_VERDICT
    if freedom > 0:
        p_value = verdicts.p_value(drop, freedom)
        cutoff, source = _cutoff(base, run, added, freedom, limits, notes)
        is_stuck = drop < -_ROUNDING and source != "chi-square" and _is_nested(base, added)
        if is_stuck:
            notes.append("it contains the base model and yet ends above it, so it is at no optimum")
        elif not any(_has_failed(one) for one in (base, run)):
            verdict = verdicts.verdict(drop, cutoff)
    else:
        notes.append("it estimates no more parameters than the base run, so there is no test")
    shapes = [{"transform": t.kind.kind, "etas": list(t.etas), "shapes": t.shapes} for t in added]
    return Compared(
        run.name,
        run.ofv,
        drop,
        freedom,
        p_value,
        cutoff,
        source,
        verdict,
        run.converged,
        shapes,
        notes,
    )


def _freedom(base: Run, run: Run) -> int:
    for fewer, more in (
        (base.free_by_stream, run.free_by_stream),
        (base.free_by_ext, run.free_by_ext),
    ):
        if fewer is not None and more is not None:
            return more - fewer
    raise InputError(
        f"the degrees of freedom of {run.name} are not known; put each run's stream beside it"
    )


def _added(base: Run, run: Run) -> list[Estimated]:
    """The transforms that only the candidate estimates. The base may have one that is fixed."""
    if run.model is None:
        return []
    before = estimated_shapes(base.model, base.theta) if base.model else []
    known = {(one.kind, one.etas, len(one.free)) for one in before}
    found = estimated_shapes(run.model, run.theta)
    return [one for one in found if (one.kind, one.etas, len(one.free)) not in known]


def _is_nested(base: Run, added: list[Estimated]) -> bool:
    return all(base.model and t.kind.contains_base(base.model, t.etas) for t in added)


def _cutoff(
    base: Run, run: Run, added: list[Estimated], freedom: int, limits: Cutoffs, notes: list[str]
) -> tuple[float, str]:
    """The paper's cut-offs are for a transform with all its shapes free, and no other change."""
    chi_square = verdicts.chi_square_cutoff(freedom), "chi-square"
    is_whole = all(len(one.free) == len(one.shapes) for one in added)
    if not added:
        notes.append("no added transform is recognised, and the test holds only if it is nested")
        return chi_square
    if not is_whole or sum(len(one.free) for one in added) != freedom:
        notes.append("its added parameters are not just whole transforms, so chi-square is used")
        return chi_square
    notes += _on_other_changes(base, run, added)
    calibrated = [limits.find(t.kind.kind, t.etas, _method_name(base)) for t in added]
    paper = [one.kind.paper_cutoff for one in added]
    for each, source in ((calibrated, "calibrated"), (paper, "paper")):
        if None not in each:
            if len(each) > 1:
                notes.append(
                    f"its cut-off is the sum of {len(each)}, which errs on the strict side"
                )
            return sum(filter(None, each)), source
    return chi_square


def _method_name(run: Run) -> str:
    try:
        return read_method(run.model).name if run.model else run.method
    except InputError:
        return run.method


def _on_other_changes(base: Run, run: Run, added: list[Estimated]) -> Iterator[str]:
    if base.model and run.model:
        kept = set(code_lines(run.model))
        lost = [line for line in code_lines(base.model) if line not in kept]
        for line in [line for line in lost if not _CHANGES_WITH_A_TRANSFORM.search(line)][:1]:
            yield f"it lacks the base model's {line}, so the drop may not be the shape's alone"
        for one in added:
            if one.kind.has_scale and not _is_nested(base, [one]):
                yield "OMEGA is fixed in the base run, so logit's w may just free the variance"


def _on_shapes(run: Run, added: list[Estimated]) -> Iterator[str]:
    for one in added:
        for index, name in one.free.items():
            assert run.model is not None
            if index <= len(run.theta) and is_at_bound(
                run.model.thetas[index - 1], run.theta[index - 1]
            ):
                yield f"{name} of {eta_names(one.etas)} is at its bound, so it is no estimate"


def _on_stuck_etas(base: Run, run: Run, added: list[Estimated]) -> Iterator[str]:
    """The heavy-tailed transform is flat at 0, where NONMEM starts each subject's search."""
    for eta in (eta for one in added if one.kind.has_cusp for eta in one.etas):
        more = (run.count_at_zero(eta) or 0) - (base.count_at_zero(eta) or 0)
        if more > _MOST_AT_ZERO * len(run.ids):
            yield f"ETA({eta}) is 0 for {more} more subjects, so its search may be stuck: add MCETA"


def _is_evaluation(run: Run) -> bool:
    step = run.model and last_step(run.model)
    if step and run.model and len(run.model.estimation_steps) > 1:
        return False  # it evaluates what an earlier step has estimated
    limit = step.options.get("MAXEVALS") if step else None
    return "(Evaluation)" in run.method or bool(limit and limit.integer == 0)


def _has_failed(run: Run) -> bool:
    return run.converged is False or _is_evaluation(run)


def _on_convergence(run: Run) -> Iterator[str]:
    if _is_evaluation(run):
        yield "it did not converge, since it only evaluated its initial estimates (MAXEVAL=0)"
    elif run.converged is False:
        yield f"it did not converge ({run.termination}), so its OFV may not be the least"
    elif run.converged is None:
        yield "its files do not say how it ended"


def _on_method(base: Run) -> Iterator[str]:
    if "Sampling" in base.method:
        yield "these OFVs have Monte Carlo noise: trust only a drop well clear of its cut-off"
    if re.fullmatch(r"First Order( \(.*\))?", base.method):
        yield FO_SEES_NO_SHAPE
