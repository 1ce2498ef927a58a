"""Whether a stream can take priors, and the merging of those that it has into the plan."""

import re

import numpy as np

from nmgen.editing.draft import Draft
from nmgen.editing.hidden_code import require_visible_model
from nmgen.editing.refusal import Reason
from nmgen.editing.theta_order import require_own_parameters
from nmgen.model.estimation import read_steps
from nmgen.model.names import index_of
from nmgen.model.parameters import VarianceBlock, read_blocks, read_thetas
from nmgen.priors.layout import NAMED_RECORDS, MatrixPrior, Study, read_layout
from nmgen.priors.plan import Marginal, Plan, Wishart
from nmgen.priors.reading import correlations, is_complete, prior_name
from nmgen.syntax.problem import Problem


def require_room_for_priors(draft: Draft) -> list[Problem]:
    """Gives the problems that state their parameters, each of which needs the prior values."""
    require_visible_model(draft)
    require_own_parameters(draft)
    model, first = draft.model, draft.stream.records[0].name_span
    if not model.thetas or not model.parameters.etas:
        message = "NWPRI needs at least one value in $THETA and one in $OMEGA"
        raise draft.refusal(Reason.NOT_NWPRI, message, first)
    if not model.flow.assignments:
        raise draft.refusal(Reason.NO_EFFECT, "this problem's code sets no variable", first)
    for record in (record for view in draft.all_views for record in view.stream.records):
        if record.name in ("THETAI", "THETAR"):
            message = f"${record.name} rescales THETAs in Fortran, so a prior's scale is unknown"
            raise draft.refusal(Reason.UNCLEAR_SCALE, message, record.name_span)
    _require_plain_nwpri(draft)
    _require_unread_prior_values(draft)
    problems = [problem for problem in draft.stream.problems if problem.has("THETA")]
    for problem in problems[1:]:
        if _shape(draft, problem) != _shape(draft, model.problem):
            message = (
                "$PRIOR serves every problem, but this one has other numbers of parameters, or "
                "other priors, than the first"
            )
            raise draft.refusal(Reason.THETA_ORDER, message, problem.named("THETA")[0].name_span)
    return problems


def _shape(draft: Draft, problem: Problem) -> object:
    layout = read_layout(draft.model, problem)
    study = layout.studies[0] if layout else Study()
    matrices = [*study.covariance, *(prior.block for prior in study.omega + study.sigma)]
    return (
        len(read_thetas(problem)),
        [[block.size for block in read_blocks(problem, name)] for name in ("OMEGA", "SIGMA")],
        [mean.init for mean in study.means],
        [block.matrix() for block in matrices if block.has_values],
        [prior.degrees and prior.degrees.init for prior in study.omega + study.sigma],
    )


def _require_plain_nwpri(draft: Draft) -> None:
    model = draft.model
    records = [r for view in draft.all_views for r in view.stream.records if r.name == "PRIOR"]
    if not records:
        for record in draft.stream.records:
            if record.name in NAMED_RECORDS:
                message = f"${record.name} has no $PRIOR, and a new one would bring it to life"
                raise draft.refusal(Reason.EXISTING_PRIOR, message, record.name_span)
        return
    layout, span = read_layout(model), records[0].name_span
    options = model.problem.options("PRIOR")
    if layout is None or any(option.name == "TNPRI" for option in options):
        cause = "nmgen merges only with an NWPRI prior in the first problem"
    elif len({record.span.start for record in records}) > 1 or draft.simulation_section(span.start):
        cause = "there are several $PRIOR records, or one in a ;Sim_start section"
    elif any(option.word.startswith("(") and not _is_estimation(option.word) for option in options):
        cause = "this prior has a condition, which the new priors would share"
    elif layout.faults:
        cause, span = layout.faults[0]
    elif len(layout.studies) > 1:
        cause = "with NPEXP above 1, a new prior would have to stand in each study"
    elif not is_complete(layout.studies[0]):
        cause = "a prior value is missing or infinite, or a prior variance is not positive"
    elif layout.is_named and len(model.parameters.all_thetas) > len(model.thetas):
        cause = "the priors are partly named and partly positional"
    else:
        return
    raise draft.refusal(Reason.EXISTING_PRIOR, cause, span)


def _is_estimation(condition: str) -> bool:
    return bool(re.fullmatch(r"\( *EST[A-Z]* *\)", condition))


def _require_unread_prior_values(draft: Draft) -> None:
    """Prior values follow the model's own in THETA, and code can read them there."""
    known = len(draft.model.thetas)
    for view in draft.views:
        for key, steps in view.flow.uses.items():
            if (index_of(key, "THETA") or 0) > known:
                message = f"this reads past the model's {known} THETAs, where prior values go"
                raise draft.refusal(Reason.THETA_ORDER, message, steps[0].line.span)
    if draft.model.problem.has("PRIOR"):
        for statement in draft.model.verbatim:
            numbers = re.findall(r"\bTHETA *\( *([0-9]{1,9})", statement.fortran)
            if any(int(number) > known for number in numbers):
                message = "verbatim code reads a prior value, which may move"
                raise draft.refusal(Reason.HIDDEN_CODE, message, statement.span)


def require_normal_priors(draft: Draft) -> None:
    for problem in (problem for view in draft.all_views for problem in view.stream.problems):
        spans = [record.name_span for record in problem.named("TTDF")]
        options = problem.options("ESTIMATION") + problem.options("SIMULATION")
        spans += [o.span for o in options if o.name == "TTDF" and (o.value or "").strip("0.")]
        if spans:
            message = "TTDF goes by THETA number and makes priors t-distributed; remove it first"
            raise draft.refusal(Reason.THETA_ORDER, message, spans[0])


def merge(draft: Draft, plan: Plan) -> bool:
    """Add the stream's priors to the plan. True if its THETA priors all stay as they are."""
    layout = read_layout(draft.model)
    study = layout.studies[0] if layout else Study()
    replaced = {prior.theta for prior in study.thetas} & plan.thetas.keys()
    for pair, value in correlations(study).items():
        if len(pair & replaced) == 1:
            message = (
                f"the priors on THETA({min(pair)}) and THETA({max(pair)}) are correlated, so "
                "one cannot be replaced without the other"
            )
            raise draft.refusal(
                Reason.EXISTING_PRIOR, message, study.means[min(pair) - 1].item.span
            )
        if not pair & replaced:
            plan.correlations[pair] = value
    for old, mean in zip(study.thetas, study.means, strict=True):
        if old.theta in replaced:
            draft.remark(f"the prior that THETA({old.theta}) had is replaced")
        else:
            name = prior_name(draft.model, study, old.theta)
            comment = mean.item.comment or name
            plan.thetas[old.theta] = Marginal(name, old.mean or 0, old.variance or 0, comment)
    _merge_matrix(draft, plan, "OMEGA", study.omega)
    _merge_matrix(draft, plan, "SIGMA", study.sigma)
    steps = read_steps(draft.model.problem)
    if steps and (option := steps[-1].options.get("NOPRIOR")) and option.integer:
        draft.remark("NOPRIOR=1 switches every prior off in the last estimation step")
    return not replaced


def _merge_matrix(draft: Draft, plan: Plan, name: str, old: list[MatrixPrior]) -> None:
    priors, parameters = plan.matrices[name], draft.model.parameters
    blocks = parameters.omega_blocks if name == "OMEGA" else parameters.sigma_blocks
    for (block, degrees), own in zip(old, blocks, strict=False):
        if (block.size, block.is_same) != (own.size, own.is_same):
            message = f"this prior does not have the blocks of ${name}"
            raise draft.refusal(Reason.EXISTING_PRIOR, message, block.item.span)
        if block.first in priors:
            draft.remark(f"the prior that the block at {name}({block.first}) had is replaced")
        elif degrees and not block.is_same:
            matrix, comment = np.array(block.matrix()), degrees.item.comment or ""
            priors[block.first] = Wishart(matrix, degrees.init or 0, comment, is_old=True)
    last = max(priors, default=0)
    for block in blocks:
        if block.first < last and not block.is_same and block.first not in priors:
            priors[block.first] = _flat(draft, name, block)


def _flat(draft: Draft, name: str, block: VarianceBlock) -> Wishart:
    """NWPRI covers the leading blocks. One that comes before a prior gets none in this way."""
    place = f"{name}({block.first},{block.first})"
    if not block.fixed:
        draft.remark(f"the block at {place} comes before one with a prior, and gets a flat one")
    is_usable = block.has_values and np.isfinite(block.matrix()).all()
    matrix = np.array(block.matrix()) if is_usable else np.eye(block.size)
    return Wishart(matrix, -block.size - 1, f"flat, so no prior on the block at {place}")
