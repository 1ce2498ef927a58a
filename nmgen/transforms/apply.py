"""Putting transforms into a model's text."""

import math
from dataclasses import dataclass

from nmgen.editing.draft import Draft
from nmgen.editing.hidden_code import require_visible_model
from nmgen.editing.theta_order import require_own_parameters
from nmgen.editing.thetas import NewTheta, add_thetas
from nmgen.model.names import index_of
from nmgen.syntax.abbreviations import Selection
from nmgen.transforms.block import Block
from nmgen.transforms.mu import release_mu
from nmgen.transforms.placement import Placement, Site, Use, below, place
from nmgen.transforms.spec import FO_SEES_NO_SHAPE, Transform
from nmgen.transforms.targets import Eligibility, Group, choose_groups, eta_names


@dataclass
class Applied:
    """One transform on one group of ETAs."""

    transform: Transform
    group: Group
    first_theta: int
    placement: Placement
    thetas: list[NewTheta]
    renamed: dict[str, str]
    results: dict[int, list[str]]  # for each ETA, the variables that may hold g of it


def apply_transforms(draft: Draft, transforms: list[Transform]) -> list[Applied]:
    require_visible_model(draft)
    require_own_parameters(draft)
    chosen = [(t, group) for t in transforms for group in choose_groups(draft.model, t)]
    eligibility = Eligibility(draft)
    for _, group in chosen:
        eligibility.claim(group)
    writer = _Writer(draft, numbered=len(chosen) > 1)
    applied = [writer.apply(transform, group) for transform, group in chosen]
    add_thetas(draft, [theta for one in applied for theta in one.thetas])
    if draft.methods == ["ZERO"]:
        draft.remark(FO_SEES_NO_SHAPE)
    return applied


class _Writer:
    def __init__(self, draft: Draft, numbered: bool) -> None:
        self._draft = draft
        self._numbered = numbered
        self._next_theta = len(draft.model.thetas) + 1
        self._stand_ins: dict[tuple[str, str], str] = {}  # for selections, by block and spelling

    def apply(self, transform: Transform, group: Group) -> Applied:
        draft, first_theta = self._draft, self._next_theta
        self._next_theta += len(transform.shapes)
        placement = place(draft, {f"ETA({index})" for index in group})
        blocks = [self._write(transform, group, first_theta, site) for site in placement.sites]
        labels = blocks[0].shape_names.values()
        thetas = [
            NewTheta(
                label,
                None if shape.fix or math.isinf(shape.lower) else shape.lower,
                shape.init,
                None if shape.fix or math.isinf(shape.upper) else shape.upper,
                shape.fix,
            )
            for label, (_, shape) in zip(labels, transform.shapes, strict=True)
        ]
        self._describe(transform, group, first_theta, blocks[0], placement)
        renamed = {old: new for index in group for old, new in release_mu(draft, index).items()}
        results = {i: [name for b in blocks for name in _results(b, i)] for i in group}
        return Applied(transform, group, first_theta, placement, thetas, renamed, results)

    def _write(self, transform: Transform, group: Group, first_theta: int, site: Site) -> Block:
        operands = {text: n for use in site.uses for text, n in _operands(use, group).items()}
        operands = dict(sorted(operands.items(), key=lambda pair: pair[1]))
        block = Block(self._draft, transform, first_theta, operands, self._numbered)
        lines = list(block.lines)
        for use in site.uses:
            selection = use.view.selection(use.reference)
            if selection and not _is_within(selection, group):
                result = self._stand_in(use, selection, group, block, lines)
            else:
                (text,) = _operands(use, group)
                result = block.operands[text].result
            self._draft.rewrite(use.step.line, use.reference, result)
        self._draft.insert_lines(site.offset, (site.indent + s for s in (block.heading, *lines)))
        for redraw in site.redraws:
            offset, indent = below(self._draft, redraw)
            self._draft.insert_lines(offset, (indent + line for line in lines))
        return block

    def _stand_in(
        self, use: Use, selection: Selection, group: Group, block: Block, lines: list[str]
    ) -> str:
        """A variable for a selection of which only some ETAs are transformed; adds its lines."""
        spelling, item = f"ETA({selection.subscript})", use.view.selector(selection.subscript)
        key = (use.step.block, spelling)
        if key not in self._stand_ins:
            self._stand_ins[key] = self._draft.fresh_name("ETASEL")
            lines.append(f"{self._stand_ins[key]} = {spelling}")
        for position, index in enumerate(selection.indices, 1):
            if index in group:
                test = f"{item}.GE.{position}.AND.{item}.LT.{position + 1}"  # INT(item) selects
                line = (
                    f"IF ({test}) {self._stand_ins[key]} = {block.operands[f'ETA({index})'].result}"
                )
                if line not in lines:
                    lines.append(line)
        return self._stand_ins[key]

    def _describe(
        self, transform: Transform, group: Group, first: int, block: Block, placement: Placement
    ) -> None:
        draft, names = self._draft, eta_names(group)
        shapes = ", ".join(
            f"{name} is THETA({index})"
            for index, name in enumerate(block.shape_names.values(), first)
        )
        tied = ", which SAME ties to one shape" if len(group) > 1 else ""
        draft.remark(f"{transform.title} transform of {names}{tied}: {shapes}")
        for advice in transform.advice():
            draft.remark(advice)
        if placement.untouched:
            lines = (
                draft.stream.diagnostic(use.step.line.span, "").line for use in placement.untouched
            )
            draft.remark(
                f"line {', '.join(map(str, dict.fromkeys(lines)))} of the original keeps the "
                f"untransformed {names}, since it only picks or reports the normal deviates"
            )
        if any(use.view is not draft.model for site in placement.sites for use in site.uses):
            draft.remark(
                "commented lines in a ;Sim_start section changed too: PsN simulates with them"
            )


def _results(block: Block, index: int) -> list[str]:
    return [
        o.result for text, o in block.operands.items() if index_of(text, "ETA") in (index, None)
    ]


def _is_within(selection: Selection, group: Group) -> bool:
    return set(selection.indices) - {0} <= set(group)


def _operands(use: Use, group: Group) -> dict[str, int]:
    """What must be transformed for a use. A selection gives 0 if it picks nothing, as g(0) is."""
    selection = use.view.selection(use.reference)
    if selection is None:
        return {f"ETA({use.reference.index})": use.reference.index or 0}
    if _is_within(selection, group):
        return {f"ETA({selection.subscript})": min(filter(None, selection.indices))}
    return {f"ETA({index})": index for index in selection.indices if index in group}
