"""From the priors that a user states to normal priors on THETAs, or the reason why not."""

import math
import re

import numpy as np

from nmgen.editing.draft import Draft
from nmgen.editing.hidden_code import verbatim_use
from nmgen.editing.refusal import Reason, Refusal
from nmgen.errors import InputError
from nmgen.model.estimation import MU_METHODS
from nmgen.model.names import PK_PARAMETERS
from nmgen.model.parameters import NO_BOUND, Theta
from nmgen.priors import units
from nmgen.priors.distributions import Distribution, Lognormal, Normal, TruncatedNormal, exp
from nmgen.priors.families import lognormal_between
from nmgen.priors.plan import Marginal, Plan, Wishart, is_positive_definite
from nmgen.priors.reading import stated_scale
from nmgen.priors.scales import Scale, Scales
from nmgen.priors.spec import InverseWishartPrior, ScalarPrior
from nmgen.priors.summary import NOTABLE_MASS, figure, in_words, percent, surprises
from nmgen.priors.targets import Target, find_target
from nmgen.syntax.source import upper

_FAR_OUT = 1e-4  # a tail so thin that an initial estimate in it suggests a wrong unit
_MOST_CUT_OFF = 0.05  # past this share, what the bounds leave is no longer the prior asked for
_POWERS_OF_TIME = {r"CL|Q[2-4]?|KA?|K[0-9]+": -1, r"V[1-4]?|VSS": 0, r"(ALAG|D)[0-9]+": 1}
_WITHOUT_UNIT = (Scale.LOG, Scale.LOGIT)
_DOUBTS = {
    Scale.LOGIT: "is on the logit scale",
    Scale.MIXED: "is used both as it is and inside EXP",
    Scale.UNCLEAR: "may be on a log scale or on another, by its use or its label",
}


class Planner:
    def __init__(self, draft: Draft) -> None:
        self.plan = Plan()
        self.draft = draft
        self._model = draft.model
        self._scales = Scales(draft.model)

    def scale(self, index: int) -> Scale:
        return stated_scale(self._model, self._scales, index)

    def add_scalars(self, priors: list[ScalarPrior]) -> None:
        targets = [find_target(self._model, prior.param, prior.theta) for prior in priors]
        for prior, target in zip(priors, targets, strict=True):
            if prior.unit:
                self._check_unit(prior, target)
            scale = Scale(prior.scale) if prior.scale else None
            self.add(
                target, prior.in_model_unit, prior.model_unit or prior.unit, scale, prior.truncate
            )
        known = {upper(p.param): t.theta for p, t in zip(priors, targets, strict=True) if p.param}
        for target in targets:
            known |= dict.fromkeys((str(target.theta), f"THETA({target.theta})"), target.theta)
        for prior, target in zip(priors, targets, strict=True):
            for key, value in prior.correlation.items():
                pair = frozenset((target.theta, known.get(upper(key), target.theta)))
                if len(pair) < 2:
                    raise InputError(f"correlation.{key}: name the param or theta of another prior")
                if self.plan.correlations.setdefault(pair, value) != value:
                    raise InputError(f"correlation.{key}: this pair is given two values")
        for group in self.plan.groups():
            if not is_positive_definite(self.plan.covariance(group)):
                names = ", ".join(self.plan.thetas[index].name for index in group)
                raise InputError(
                    f"correlation: the correlations among {names} contradict each other: their "
                    "matrix is not positive definite (a pair that is left out counts as 0)"
                )

    def add(
        self,
        target: Target,
        prior: Distribution,
        unit: str | None,
        scale: Scale | None = None,
        truncate: bool = False,
    ) -> None:
        """`scale` is what the user says that the THETA is. With `truncate`, its bounds may cut."""
        theta, name = self._model.thetas[target.theta - 1], target.name
        if theta.index in self.plan.thetas:
            raise InputError(f"THETA({theta.index}) is given two priors")
        normal = self._normal(theta, prior)
        if theta.fixed:
            raise self._refusal(Reason.NO_EFFECT, theta, "is fixed, so NONMEM would ignore a prior")
        if not self.is_used(theta.index):
            raise self._refusal(Reason.NO_EFFECT, theta, "is not used by the code")
        is_log = self._is_log(target, prior, scale)
        to_log = isinstance(prior, Lognormal) and not is_log
        if to_log:
            self._require_linear_mu(theta)
        described = Lognormal(normal.mu, normal.sigma) if is_log else prior
        if unit and isinstance(prior, Normal) and self.scale(theta.index) in _WITHOUT_UNIT:
            message = f"is on the {self.scale(theta.index)} scale, so it cannot be normal in {unit}"
            raise self._refusal(Reason.NOT_NWPRI, theta, message)
        comment = f"{name}: {in_words(described, unit)}"
        self.plan.thetas[theta.index] = Marginal(
            name,
            normal.mu,
            normal.sigma**2,
            comment,
            described,
            to_log,
            isinstance(prior, TruncatedNormal),
        )
        how = "moves to the log scale" if to_log else "is on the log scale already"
        self.draft.remark(
            f"{comment}; THETA({theta.index}) {how if to_log or is_log else 'keeps its scale'}"
        )
        if target.covariates:
            self.draft.remark(
                f"{name} also depends on {', '.join(target.covariates)}: the prior is for "
                f"{name} where the covariate factor is 1"
            )
        self._compare_with_bounds(theta, described, is_log, truncate)
        if theta.init is not None:
            self._compare_with_start(target, described, exp(theta.init) if is_log else theta.init)

    def is_used(self, index: int) -> bool:
        uses = self._model.flow.uses
        is_read = f"THETA({index})" in uses or "THETA(*)" in uses
        return is_read or bool(verbatim_use(self.draft, "THETA", {index}))

    def _refusal(self, reason: Reason, theta: Theta, message: str) -> Refusal:
        return self.draft.refusal(reason, f"THETA({theta.index}) {message}", theta.item.span)

    def _normal(self, theta: Theta, prior: Distribution) -> Normal:
        """The normal that NWPRI is given."""
        normal = prior.parent if isinstance(prior, TruncatedNormal) else prior
        normal = Normal(prior.m, prior.s) if isinstance(prior, Lognormal) else normal
        if not isinstance(normal, Normal):
            gsd = exp(lognormal_between(prior.interval(), 0.95).s)
            message = (
                f"cannot have a {prior.name} prior, since NWPRI is normal in THETA. The lognormal "
                "with the same median and the same ratio between the ends of its 95% interval "
                f"is --median {figure(prior.median)} --gsd {figure(gsd)}"
            )
            raise self._refusal(Reason.NOT_NWPRI, theta, message)
        if abs(normal.mu) >= NO_BOUND:
            message = f"cannot have a prior mean past {NO_BOUND:,}, which is NONMEM's infinity"
            raise self._refusal(Reason.OUT_OF_BOUNDS, theta, message)
        return normal

    def _is_log(self, target: Target, prior: Distribution, stated: Scale | None) -> bool:
        """Whether the THETA is the logarithm of what the prior is about."""
        theta, found = self._model.thetas[target.theta - 1], self.scale(target.theta)
        found = Scale.NATURAL if found is Scale.UNUSED else found
        if isinstance(prior, Normal) and Scale.LOG not in (target.scale, stated):
            return found is Scale.LOG  # the prior is on the THETA as it stands
        scale = stated or found
        # $PRED may model logarithms without any EXP, so there the user may know better.
        is_certain = found is Scale.LOG or (found is Scale.NATURAL and self._model.structure)
        is_contradicted = scale is not (target.scale or scale) or (
            is_certain and scale is not found
        )
        if scale in _DOUBTS or is_contradicted:
            doubt = _DOUBTS.get(scale, f"is on the {found} scale, and the prior takes it otherwise")
            message = (
                f"{doubt}. With --theta {theta.index}, give --kind normal for the THETA as it "
                "stands" + (", or say what it is with --scale" if found in _DOUBTS else "")
            )
            raise self._refusal(Reason.UNCLEAR_SCALE, theta, message)
        if scale is Scale.LOG and not isinstance(prior, Lognormal):
            message = f"is the logarithm of {target.name}, so NWPRI can only make that lognormal"
            raise self._refusal(Reason.NOT_NWPRI, theta, message)
        return scale is Scale.LOG

    def _require_linear_mu(self, theta: Theta) -> None:
        if (step := self._scales.linear_mu(theta.index)) is None:
            return
        message = f"{step.target} is linear in THETA({theta.index}), and not in its logarithm"
        if any(method in MU_METHODS for method in self.draft.methods):
            message += "; EM methods rely on that, so use --kind truncated-normal or normal"
            raise self.draft.refusal(Reason.NONLINEAR_MU, message, step.line.span)
        self.draft.remark(f"{message}. It stays valid, and this stream has no EM method")

    def _compare_with_bounds(
        self, theta: Theta, prior: Distribution, is_log: bool, truncate: bool
    ) -> None:
        lower, upper = theta.bounds
        if is_log:
            lower, upper = exp(lower), exp(upper)
        name = self.plan.thetas[theta.index].name
        bounds = f"{figure(lower)} and {figure(upper)}"
        if not lower <= prior.median <= upper:
            message = f"keeps {name} between {bounds}, but the median is {figure(prior.median)}"
            raise self._refusal(Reason.OUT_OF_BOUNDS, theta, message)
        outside = prior.below(lower) + prior.above(upper)
        if outside > _MOST_CUT_OFF and not truncate:
            message = (
                f"keeps {name} between {bounds}, which cuts off {percent(outside)} of the prior; "
                "widen the bounds, choose a prior that fits them, or accept it with --truncate"
            )
            raise self._refusal(Reason.OUT_OF_BOUNDS, theta, message)
        if outside >= NOTABLE_MASS:
            self.draft.remark(
                f"the bounds on {name}, {bounds}, cut off {percent(outside)} of its prior"
            )
        if prior.is_positive or (theta.lower is None and name in PK_PARAMETERS):
            for note in surprises(prior):
                self.draft.remark(f"{name}: {note}")

    def _compare_with_start(self, target: Target, prior: Distribution, start: float) -> None:
        if min(prior.below(start), prior.above(start)) >= _FAR_OUT:
            return
        finding = (
            f"THETA({target.theta}) starts {target.name} at {figure(start)}, far out in its prior"
        )
        if target.covariates:
            raise InputError(
                f"param: {finding}, and may be per unit of {', '.join(target.covariates)}; "
                f"state the prior for the THETA itself, with --theta {target.theta}"
            )
        self.draft.remark(f"{finding}; is the unit the model's?")

    def _check_unit(self, prior: ScalarPrior, target: Target) -> None:
        unit = prior.unit or ""
        for pattern, power in _POWERS_OF_TIME.items():
            is_known = self._model.structure and target.scale and re.fullmatch(pattern, target.name)
            if is_known and units.power_of_time(unit) != power:
                raise InputError(f"unit: {unit} has the wrong dimension for {target.name}")
        if prior.model_unit:
            return
        comment = self._model.thetas[target.theta - 1].item.comment or ""
        for word in re.findall(r"[^\s()\[\],;]+/[^\s()\[\],;]+|(?<=[(\[])\w+(?=[)\]])", comment):
            try:
                factor = units.conversion_factor(unit, word.lower())
            except ValueError:
                continue
            if not math.isclose(factor, 1):
                raise InputError(
                    f"model_unit: the prior is in {unit}, but the comment on THETA({target.theta}) "
                    f"says {word}; give the model's unit"
                )
        self.draft.remark(f"the model is taken to have {target.name} in {unit}; see --model-unit")

    def add_wishart(self, prior: InverseWishartPrior) -> None:
        matrix, index = ("OMEGA", prior.omega) if prior.omega else ("SIGMA", prior.sigma or 0)
        effects = self._model.etas if prior.omega else self._model.parameters.epsilons
        if index > len(effects):
            raise InputError(f"{matrix.lower()}: {matrix} has {len(effects)} rows, not {index}")
        block = effects[effects[index - 1].leader - 1].block
        if block is None or not (prior.value or block.has_values):
            raise InputError(f"value: ${matrix} has no initial values to take it from")
        if block.fixed:
            message = "this block is fixed, so NONMEM would ignore a prior"
            raise self.draft.refusal(Reason.NO_EFFECT, message, block.item.span)
        values = np.zeros((block.size, block.size)) if prior.value else np.array(block.matrix())
        if prior.value:
            rows, columns = np.tril_indices(block.size)
            if len(prior.value) != len(rows):
                raise InputError(f"value: give the block's lower triangle, {len(rows)} numbers")
            values[rows, columns] = values[columns, rows] = prior.value
        if prior.df <= block.size - 1:
            raise InputError(f"df: must be above {block.size - 1} for a block of {block.size}")
        self.add_block(matrix, block.first, Wishart(values, prior.df))

    def add_block(self, matrix: str, first: int, prior: Wishart) -> None:
        last = first + len(prior.matrix) - 1
        name = f"{matrix}({first},{first})" + f" to {matrix}({last},{last})" * (last > first)
        if not self._model.is_population:
            message = "NWPRI has an inverse-Wishart prior only for population data"
            span = self._model.problem.named(matrix)[0].name_span
            raise self.draft.refusal(Reason.NOT_NWPRI, message, span)
        if first in self.plan.matrices[matrix]:
            raise InputError(f"{name} is given two priors")
        if not is_positive_definite(prior.matrix):
            raise InputError(f"value: the prior matrix for {name} is not positive definite")
        self.plan.matrices[matrix][first] = prior._replace(comment=f"degrees of freedom for {name}")
        self.draft.remark(f"{name}: inverse-Wishart, {prior.degrees:g} degrees of freedom")
