"""Which ETAs a transform is for, and whether they can take one."""

import re
from collections.abc import Iterable
from itertools import product

from nmgen.editing.draft import Draft
from nmgen.editing.hidden_code import verbatim_use
from nmgen.editing.refusal import Reason
from nmgen.errors import InputError
from nmgen.model.model import Model
from nmgen.syntax.diagnostics import did_you_mean
from nmgen.syntax.source import Span
from nmgen.transforms.recognition import recognise_transforms
from nmgen.transforms.spec import Transform

Group = tuple[int, ...]  # an ETA, or the ETAs that SAME ties, which share one shape


def eta_names(group: Iterable[int]) -> str:
    return ", ".join(f"ETA({index})" for index in group)


def eta_groups(model: Model, indices: Iterable[int]) -> list[Group]:
    return list(dict.fromkeys(tuple(model.tied_etas(index)) for index in indices))


def _choices(model: Model, groups: list[Group]) -> str:
    lines = []
    for group in groups:
        label = model.etas[group[0] - 1].label
        reached = ", ".join(model.parameters_reached(group[0])[:6]) or "nothing"
        named = f"{eta_names(group)} ({label})" if label else eta_names(group)
        lines.append(f"\n  --eta {group[0]}  {named}: {reached}")
    return "".join(lines)


def choose_groups(model: Model, transform: Transform) -> list[Group]:
    name, count = model.stream.source.name, len(model.etas)
    for index in transform.eta:
        if not 1 <= index <= count:
            raise InputError(f"{name} has no ETA({index}); it has {count} ETA{'s' * (count != 1)}")
    if not count:
        raise InputError(f"{name} has no ETA to transform")
    if transform.param is None:
        groups = eta_groups(model, transform.eta or range(1, count + 1))
        if not transform.eta and len(groups) > 1:
            raise InputError(
                f"say which ETA of {name}, with --param or --eta:{_choices(model, groups)}"
            )
        return groups
    return _groups_reaching(model, transform.param.upper(), eta_groups(model, transform.eta))


def _groups_reaching(model: Model, variable: str, asked: list[Group]) -> list[Group]:
    name = model.stream.source.name
    if variable not in model.flow.assignments:
        random = {v: None for eta in model.etas for v in model.parameters_reached(eta.index)}
        hint = (
            did_you_mean(variable, random)
            or f"; ETAs reach {', '.join([*random][:20]) or 'nothing'}"
        )
        raise InputError(f"{name} has no parameter called {variable}{hint}")
    reaching = eta_groups(model, (i for i in model.etas_reaching(variable) if i <= len(model.etas)))
    if not reaching:
        raise InputError(f"no ETA reaches {variable} in {name}")
    if strays := [group for group in asked if group not in reaching]:
        message = f"{eta_names(strays[0])} does not reach {variable} in {name}; these do:"
        raise InputError(message + _choices(model, reaching))
    if not asked and len(reaching) > 1:
        raise InputError(
            f"several ETAs reach {variable} in {name}; choose:{_choices(model, reaching)}"
        )
    return asked or reaching


class Eligibility:
    """Refuses the ETAs for which a transform would be meaningless or incomplete."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._model = draft.model
        self._claimed: set[int] = set()

    def claim(self, group: Group) -> None:
        draft, names = self._draft, eta_names(group)
        first = self._model.etas[group[0] - 1]
        declared = first.block.item.span if first.block else Span(0, 0)
        if verbatim := verbatim_use(draft, "ETA", set(group)):
            message = f"verbatim code may read {names}, and nmgen cannot edit or check it"
            raise draft.refusal(Reason.HIDDEN_CODE, message, verbatim.span)
        for step in self._model.flow.uses.get("ETA(*)", ()):
            if step.target or step.is_test:
                message = "this ETA has a computed subscript, so it may be any ETA"
                raise draft.refusal(Reason.HIDDEN_CODE, message, step.line.span)
        for key, view in product(("ETA(*)", *(f"ETA({index})" for index in group)), draft.views):
            for step in view.flow.assignments.get(key, ()):
                message = f"this sets {key}, so it is not the normal deviate that a transform needs"
                raise draft.refusal(Reason.NO_SAFE_PLACE, message, step.line.span)
        if first.variance == 0:
            message = f"{names} has a variance of 0, so there is no distribution to shape"
            raise draft.refusal(Reason.ZERO_VARIANCE, message, declared)
        uses = [step for i in group for step in self._model.flow.uses.get(f"ETA({i})", ())]
        if not any(step.target for step in uses):
            raise draft.refusal(
                Reason.UNUSED_ETA, f"no variable is computed from {names}", declared
            )
        self._require_individual(group, uses[0].line.span)
        self._require_untransformed(group, declared)
        self._claimed.update(group)

    def _require_individual(self, group: Group, use: Span) -> None:
        if not self._model.is_population:
            message = "the data are single-subject, so this ETA is residual error, taken as linear"
            raise self._draft.refusal(Reason.NOT_INDIVIDUAL, message, use)
        for option in self._model.problem.options("LEVEL"):
            if set(group) & {int(n) for n in re.findall("[0-9]{1,9}", option.value or "")}:
                message = f"$LEVEL ties {eta_names(group)} to another level, outside the code"
                raise self._draft.refusal(Reason.NOT_INDIVIDUAL, message, option.span)

    def _require_untransformed(self, group: Group, declared: Span) -> None:
        if self._claimed & set(group):
            message = f"{eta_names(group)} is given two transforms"
            raise self._draft.refusal(Reason.ALREADY_TRANSFORMED, message, declared)
        for found in recognise_transforms(self._model):
            if set(group) & set(found.etas):
                message = (
                    f"{eta_names(group)} has a {found.kind.title} transform already; "
                    "start from the model without it"
                )
                raise self._draft.refusal(Reason.ALREADY_TRANSFORMED, message, found.step.line.span)
