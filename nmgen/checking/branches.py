"""Values of the inputs that steer code into each of its branches."""

from collections.abc import Iterator
from itertools import chain

from nmgen.model.model import Model
from nmgen.model.steps import Read
from nmgen.syntax.expressions import COMPARE, Binary, Expression, Unary
from nmgen.syntax.statements import Assignment, Block, Statement

Wishes = dict[str, float]

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_VARIANTS = 2


def steering_values(model: Model) -> list[Wishes]:
    """For each branch, inputs that satisfy those of its tests that compare with a constant."""
    reads = {step.statement: step.reads for step in model.flow.steps}
    by_variant = (
        [w for code in model.blocks.values() for w in _into_branches(code, {}, variant, reads)]
        for variant in range(_VARIANTS)
    )
    in_order = chain.from_iterable(zip(*by_variant, strict=True))
    return list({tuple(wishes.items()): wishes for wishes in in_order if wishes}.values())


def _into_branches(
    statements: list[Statement], outer: Wishes, variant: int, reads: dict[Statement, list[Read]]
) -> Iterator[Wishes]:
    for block in (statement for statement in statements if isinstance(statement, Block)):
        passed = dict(outer)  # what fails the branches so far
        for branch in block.branches:
            taken = dict(passed)
            if branch.condition:
                _steer(branch.condition, True, variant, reads[branch], taken)
                _steer(branch.condition, False, variant, reads[branch], passed)
            yield taken
            yield from _into_branches(branch.body, taken, variant, reads)


def _steer(
    test: Expression, outcome: bool, variant: int, reads: list[Read], wishes: Wishes
) -> None:
    test = test.ungrouped()
    if isinstance(test, Unary):
        _steer(test.operand, not outcome, variant, reads, wishes)
    elif isinstance(test, Binary) and test.operator in COMPARE:
        left, right = _traced(test.left, reads), _traced(test.right, reads)
        if isinstance(left, str) and isinstance(right, float):
            _wish(left, test.operator, right, outcome, variant, wishes)
        elif isinstance(right, str) and isinstance(left, float):
            _wish(
                right, _MIRRORED.get(test.operator, test.operator), left, outcome, variant, wishes
            )
    elif isinstance(test, Binary):
        needs_both = outcome == (test.operator == ".AND.")
        for side in test.children if needs_both else (test.children[variant],):
            _steer(side, outcome, variant, reads, wishes)


def _traced(node: Expression, reads: list[Read]) -> str | float | None:
    """The input or the constant that an operand is, perhaps through plain copies."""
    for _ in range(10):
        if (constant := node.constant()) is not None:
            return constant
        read = next((read for read in reads if read.reference is node.ungrouped()), None)
        if read is None or not read.certain:
            return read.key if read else None
        default = read.definitions[-1]  # what the variable is if no IF changes it
        if not isinstance(default.statement, Assignment):
            break
        node, reads = default.statement.value, default.reads
    return None


def _wish(
    key: str, relation: str, limit: float, outcome: bool, variant: int, wishes: Wishes
) -> None:
    step = 1.0 if variant else 0.01 * max(abs(limit), 1)
    choices = [wishes[key]] if key in wishes else []
    choices += [limit, limit + step, limit - step]
    wishes[key] = next((v for v in choices if COMPARE[relation](v, limit) == outcome), limit)
