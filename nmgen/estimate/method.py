"""Which objective function a stream asks for, and whether nmgen reproduces it."""

from collections.abc import Callable
from typing import NamedTuple

from nmgen.errors import InputError
from nmgen.evaluate.plan import refusal
from nmgen.model.estimation import MU_METHODS, EstimationStep
from nmgen.model.model import Model
from nmgen.syntax.source import Span

PREDICTION, LIKELIHOOD, DEVIANCE = 0, 1, 2  # what Y is: the values of F_FLAG

_CHANGE_THE_LIKELIHOOD = ("YLO", "YUP", "CTLO", "CTUP", "CORRL2")
_CHANGE_THE_METHOD = ("CENTERING", "STIELTJES", "FO", "ZERO", "OLNTWOPI")
_UNCONSTRAINED = 1e6  # an OMEGA that asks for a separate fit of each subject


class Method(NamedTuple):
    conditional: bool = True  # False for FO
    interaction: bool = False
    laplace: bool = False
    y_is: int = PREDICTION  # where the code sets no F_FLAG
    extra_starts: int = 0  # random starting ETAs to try as well, from MCETA
    with_constant: bool = False  # LNTWOPI

    @property
    def name(self) -> str:
        name = "Laplace" if self.laplace else "FOCE" if self.conditional else "FO"
        return f"{name} with INTERACTION" if self.interaction else name


def read_method(model: Model) -> Method:
    """The method of the last estimation step. One whose OFV nmgen would miss is refused."""
    step = last_step(model)
    if step is None:
        raise InputError("the stream has no $ESTIMATION, so it has no objective function")
    options, place = step.options, step.record.name_span
    if step.method not in ("ZERO", "CONDITIONAL"):
        cause = f"nmgen computes the objective function of FO, FOCE and Laplace, not {step.method}"
        raise refusal(model, options["METHOD"].span, cause)
    _require_no_prior(model, step)
    for name in _CHANGE_THE_METHOD:
        if name in options:
            raise refusal(model, options[name].span, f"nmgen has no objective function with {name}")
    if "FNLETA" in options and options["FNLETA"].integer == 2:
        raise refusal(model, options["FNLETA"].span, "nmgen has no objective function at set ETAs")
    follows_em = any(earlier.method in MU_METHODS for earlier in model.estimation_steps)
    if follows_em and not options.keys() & {"INTERACTION", "NOINTERACTION"}:
        cause = "an EM step implies INTERACTION, so write INTERACTION or NOINTERACTION here"
        raise refusal(model, place, cause)
    method = _as_written(model, step)
    if not method.conditional and (method.interaction or method.laplace):
        raise refusal(model, place, "nmgen needs METHOD=1 with INTERACTION or LAPLACIAN")
    return method


def method_for_shapes(model: Model, say: Callable[[str], None]) -> Method:
    """The stream's method if it can estimate a shape here, and otherwise the nearest that can."""
    step = last_step(model)
    if step is not None and step.method == "CONDITIONAL":
        return read_method(model)
    if step is None:
        _require_ordinary_likelihood(model)
        method, cause = Method(), "the stream has no $ESTIMATION"
    else:
        _require_no_prior(model, step)
        method, cause = _as_written(model, step), f"nmgen does not have METHOD={step.method}"
        cause = "FO cannot estimate a shape" if step.method == "ZERO" else cause
    laplace = method.laplace or method.y_is != PREDICTION or "F_FLAG" in model.flow.assignments
    method = method._replace(conditional=True, interaction=True, laplace=laplace)
    say(f"{cause}, so every model here is fitted by {method.name}")
    return method


def method_for_etas(model: Model) -> Method | None:
    """What NONMEM's tabled ETAs are the optimum of; None if they are 0.

    The EM methods give means, for which this gives the modes.
    """
    step = last_step(model)
    if step is None or not model.is_population:
        return None
    if step.method == "ZERO" and "POSTHOC" not in step.options:
        return None
    method = _as_written(model, step)
    return method._replace(
        conditional=True,
        interaction=method.interaction or step.method in MU_METHODS,
        laplace=method.laplace or step.method in MU_METHODS,
    )


def last_step(model: Model) -> EstimationStep | None:
    steps = [s for s in model.estimation_steps if not s.record.find("OMITTED")]
    return steps[-1] if steps else None


def _require_no_prior(model: Model, step: EstimationStep) -> None:
    if has_prior(model, step):
        cause = "NONMEM adds the prior to this objective; nmgen does not"
        raise refusal(model, step.record.name_span, cause)


def has_prior(model: Model, step: EstimationStep) -> bool:
    switch = step.options.get("NOPRIOR")
    is_written = model.problem.has("PRIOR") or model.problem.option("SUBROUTINES", "PRIOR")
    return bool(is_written) and not (switch and switch.integer == 1)


def _as_written(model: Model, step: EstimationStep) -> Method:
    _require_ordinary_likelihood(model)
    options = step.options
    kinds = {"PREDICTION": PREDICTION, "LIKELIHOOD": LIKELIHOOD, "-2LOGLIKELIHOOD": DEVIANCE}
    chosen = max(kinds.keys() & options, key=lambda name: options[name].span, default="PREDICTION")
    return Method(
        conditional=step.method != "ZERO",
        interaction="INTERACTION" in options,
        laplace="LAPLACIAN" in options,
        y_is=kinds[chosen],
        extra_starts=max(options["MCETA"].integer or 0, 0) if "MCETA" in options else 0,
        with_constant="LNTWOPI" in options,
    )


def _require_ordinary_likelihood(model: Model) -> None:
    def refuse(span: Span, feature: str) -> InputError:
        return refusal(
            model, span, f"nmgen cannot compute the likelihood of a model with {feature}"
        )

    for record in model.problem.named("LEVEL"):
        raise refuse(record.name_span, "$LEVEL")
    for name in ("CONTR", "CCONTR", "CRIT"):
        if option := model.problem.option("SUBROUTINES", name):
            raise refuse(option.span, f"its own {name} routine")
    for key, steps in model.flow.assignments.items():
        if (name := key.partition("(")[0]) in _CHANGE_THE_LIKELIHOOD:
            raise refuse(steps[0].line.span, name)
    for label in ("L1", "L2"):
        if label in model.data_items:
            raise refuse(model.data_items[label].span, f"an {label} data item")
    if model.etas and all(eta.fixed and eta.variance == _UNCONSTRAINED for eta in model.etas):
        raise refuse(model.problem.named("OMEGA")[0].name_span, "unconstrained ETAs")
