"""`nmgen prior show`: a stream's priors, back on their natural scales."""

import math
import re
from dataclasses import dataclass, field
from itertools import combinations

from nmgen.errors import InputError
from nmgen.model.model import Model, StreamOrPath
from nmgen.model.parameters import Theta, read_blocks, read_thetas
from nmgen.priors.distributions import (
    Distribution,
    LogitNormal,
    Lognormal,
    Normal,
    TruncatedNormal,
    exp,
)
from nmgen.priors.layout import PriorLayout, Study, ThetaPrior, read_layout
from nmgen.priors.scales import Scale, Scales
from nmgen.priors.summary import NOTABLE_MASS, Summary, figure, percent, summarise
from nmgen.priors.targets import theta_name
from nmgen.syntax.problem import Problem

# The comment that `summary.in_words` writes beside a prior mean.
_OWN_COMMENT = re.compile(r"(.+): (\S*normal), me(?:di)?an \S+(?: ([^,]+))?, G?SD ")
_UNWRITTEN = 1e-8  # a smaller correlation stands for 0


@dataclass(frozen=True)
class ShownTheta:
    theta: int
    study: int
    name: str
    scale: Scale  # the summary is of EXP(THETA) or its inverse logit; for the others, of THETA
    fixed: bool
    theta_mean: float
    theta_variance: float
    bounds: tuple[float, float]  # on the scale of the summary
    outside_bounds: float
    distribution: Distribution
    summary: Summary


@dataclass(frozen=True)
class ShownBlock:
    matrix: str
    study: int
    first: int
    last: int
    values: list[list[float]]
    df: float
    same: bool
    fixed: bool


@dataclass
class StreamPriors:
    model: Model
    layout: PriorLayout | None = None
    thetas: list[ShownTheta] = field(default_factory=list)
    correlations: list[tuple[int, int, float]] = field(default_factory=list)
    blocks: list[ShownBlock] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def correlations(study: Study) -> dict[frozenset[int], float]:
    """The correlations that are not 0, by pairs of THETAs."""
    found = {}
    for block in study.covariance:
        for i, j in combinations(range(block.size), 2):
            scale = math.sqrt(block.covariance(i, i) * block.covariance(j, j))
            if scale and abs(value := block.covariance(i, j) / scale) > _UNWRITTEN:
                found[frozenset((block.first + i, block.first + j))] = value
    return found


def is_complete(study: Study) -> bool:
    """Whether every prior has its numbers, and they are finite."""
    wisharts = study.omega + study.sigma
    blocks = [*study.covariance, *(block for block, _ in wisharts)]
    numbers = [prior.mean for prior in study.thetas]
    numbers += [degrees.init if degrees else None for _, degrees in wisharts]
    numbers += [x for block in blocks if block.has_values for row in block.matrix() for x in row]
    return (
        all(block.has_values for block in blocks)
        and all(x is not None and math.isfinite(x) for x in numbers)
        and all((prior.variance or 0) > 0 for prior in study.thetas)
    )


def _own_comment(study: Study, index: int) -> re.Match[str] | None:
    comment = study.means[index - 1].item.comment if index <= len(study.means) else None
    return _OWN_COMMENT.match(comment or "")


def prior_name(model: Model, study: Study, index: int) -> str:
    own = _own_comment(study, index)
    return own[1] if own else theta_name(model, index)


def stated_scale(model: Model, scales: Scales, index: int) -> Scale:
    """The scale by the code. Where that leaves doubt, a prior that nmgen wrote may settle it."""
    scale = scales.of(index)
    layout = read_layout(model) if scale not in (Scale.LOG, Scale.UNUSED) else None
    found = _own_comment(layout.studies[0], index) if layout else None
    if found and found[2] == "lognormal":
        return Scale.UNCLEAR if scale is Scale.NATURAL else Scale.LOG
    return scale


def read_priors(stream: StreamOrPath, level: float = 0.95) -> StreamPriors:
    """The NWPRI priors of a stream, from the first problem that has any."""
    if not 0 < level < 1:
        raise InputError("level: must lie between 0 and 1")
    model = Model.load(stream)
    priors = StreamPriors(model)
    found = [(p, read_layout(model, p)) for p in model.stream.problems if p.has("THETA")]
    stated = [(p, one) for p, one in found if one and (one.studies[0] != Study() or one.faults)]
    if not stated:
        if any(problem.has("PRIOR") for problem in model.stream.problems):
            priors.notes.append("the prior's values are in a binary file, as for TNPRI or $MSFI")
        return priors
    problem, layout = next((pair for pair in stated if not pair[1].faults), stated[0])
    if layout.faults or not all(map(is_complete, layout.studies)):
        missing = (
            "a prior value is missing or infinite, or a variance is not positive",
            layout.record.name_span,
        )
        message, span = layout.faults[0] if layout.faults else missing
        raise InputError(str(model.stream.diagnostic(span, message)))
    priors.layout = layout
    _Reader(priors, problem, level).read(layout)
    return priors


class _Reader:
    def __init__(self, priors: StreamPriors, problem: Problem, level: float) -> None:
        self._priors = priors
        self._model = priors.model
        self._problem = problem
        self._level = level
        self._scales = Scales(priors.model)

    def read(self, layout: PriorLayout) -> None:
        priors, thetas = self._priors, read_thetas(self._problem)
        for number, study in enumerate(layout.studies, 1):
            priors.thetas += [
                self._theta(study, number, p, thetas[p.theta - 1]) for p in study.thetas
            ]
            priors.correlations += [(min(p), max(p), r) for p, r in correlations(study).items()]
            for name, blocks in (("OMEGA", study.omega), ("SIGMA", study.sigma)):
                fixed = {block.first for block in read_blocks(self._problem, name) if block.fixed}
                priors.blocks += [
                    ShownBlock(
                        name,
                        number,
                        block.first,
                        block.indices[-1],
                        block.matrix(),
                        (degrees.init if degrees else None) or 0,
                        block.is_same,
                        block.first in fixed,
                    )
                    for block, degrees in blocks
                ]
        self._add_notes(layout)

    def _theta(self, study: Study, number: int, prior: ThetaPrior, theta: Theta) -> ShownTheta:
        model, index = self._model, prior.theta
        is_known = index <= len(model.thetas)
        is_readable = is_known and not model.problem.has("THETAI")
        scale = stated_scale(model, self._scales, index) if is_readable else Scale.UNCLEAR
        normal = Normal(prior.mean or 0, math.sqrt(prior.variance or 0))
        lower, upper = (-math.inf, math.inf) if theta.fixed else theta.bounds
        shown: Distribution = normal
        if scale is Scale.LOG:
            shown, lower, upper = Lognormal(normal.mu, normal.sigma), exp(lower), exp(upper)
        elif scale is Scale.LOGIT:
            shown, lower, upper = LogitNormal(normal), 1 / (1 + exp(-lower)), 1 / (1 + exp(-upper))
        elif lower == 0 and normal.above(0) > 1e-12:
            shown = TruncatedNormal(normal)
        own = _own_comment(study, index)
        name = prior_name(model, study, index) if is_known else "THETA"
        return ShownTheta(
            index,
            number,
            name,
            scale,
            theta.fixed,
            normal.mu,
            prior.variance or 0,
            (lower, upper),
            shown.below(lower) + shown.above(upper),
            shown,
            summarise(shown, own[3] if own else None, self._level),
        )

    def _add_notes(self, layout: PriorLayout) -> None:
        priors, notes = self._priors, self._priors.notes
        for one in priors.thetas:
            place = f"THETA({one.theta})"
            if one.fixed:
                notes.append(f"{place} is fixed, so NONMEM ignores its prior")
            elif one.scale in (Scale.MIXED, Scale.UNCLEAR):
                notes.append(
                    f"{place}: its scale is {one.scale}, so the figures are for THETA itself"
                )
            if NOTABLE_MASS <= one.outside_bounds < 1 - 1e-9:
                first, share = one.distribution.below(one.bounds[0]), 1 - one.outside_bounds
                tails = (0.5, (1 - self._level) / 2, (1 + self._level) / 2)
                median, low, high = (one.distribution.quantile(first + q * share) for q in tails)
                notes.append(
                    f"{place}: its bounds cut off {percent(one.outside_bounds)}, which leaves a "
                    f"median of {figure(median)} and an interval from {figure(low)} "
                    f"to {figure(high)}"
                )
            elif one.outside_bounds >= NOTABLE_MASS:
                notes.append(f"{place}: all of the prior is outside its bounds")
            if isinstance(one.distribution, TruncatedNormal | Lognormal) and one.summary.mean < 1e9:
                notes += [f"{place}: {note}" for note in one.summary.notes]
        if len(priors.thetas) > 1 and not priors.correlations:
            notes.append("the priors on the THETAs are independent")
        if len(layout.studies) > 1:
            notes.append("NWPRI combines the studies' priors; each is shown alone")
        if self._problem.has("TTDF") or self._problem.option("ESTIMATION", "TTDF"):
            notes.append("TTDF gives priors heavier tails than these under NUTS and in simulation")
