"""Starting a model from a run's final estimates."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from nmgen.editing.draft import Draft, format_number
from nmgen.editing.refusal import Reason
from nmgen.editing.theta_order import require_own_parameters
from nmgen.errors import CheckError
from nmgen.evaluate.jets import Array
from nmgen.files.estimates import Matrix, read_estimates
from nmgen.model.model import Model
from nmgen.model.parameters import RandomEffect, Theta, VarianceBlock
from nmgen.syntax.source import Span
from nmgen.syntax.stream import Stream

_OFF_THE_BOUND = 1e-3  # of the way back to the old initial value
_INFLATIONS = (1, 1.0001, 1.001, 1.01)  # for a block that rounding has left singular
_SCALE_WORDS = ("SD", "CORRELATION", "CHOLESKY")


def start_from(draft: Draft, ext: Path) -> Stream:
    """The stream with the estimates of an .ext file as its first problem's initial values."""
    model = draft.model
    require_own_parameters(draft)
    for record in model.problem.named("THETAI") + model.problem.named("THETAR"):
        message = f"${record.name} puts $THETA and {ext.name} on different scales"
        raise draft.refusal(Reason.THETA_ORDER, message, record.name_span)
    estimates = read_estimates(ext, model)
    thetas = [_start(draft, *pair) for pair in zip(model.thetas, estimates.theta, strict=False)]
    for _, copies in groupby(model.parameters.all_thetas, lambda theta: theta.item):
        _write_thetas(draft, list(copies), thetas)
    matrices = [*_write_matrix(draft, model.etas, estimates.omega)]
    matrices += _write_matrix(draft, model.parameters.epsilons, estimates.sigma)
    draft.remark(f"the initial values are the final estimates of {ext}")
    stream = draft.finish()
    _verify(Model(stream), thetas, matrices)
    return stream


def _start(draft: Draft, theta: Theta, estimate: float) -> float | None:
    """NONMEM starts neither at 0 nor on a bound, which is where an estimate may be printed."""
    if theta.fixed:
        return theta.init
    lower, upper = theta.bounds
    if lower < estimate < upper and estimate != 0:
        return estimate
    estimate = min(max(estimate, lower), upper)
    inside = ((lower + upper) / 2 or upper) if theta.init is None else theta.init
    start = float(f"{estimate + _OFF_THE_BOUND * (inside - estimate):.12g}")
    draft.remark(f"THETA({theta.index}) cannot start at {estimate:g}, so it starts at {start:g}")
    return start


def _write_thetas(draft: Draft, copies: list[Theta], starts: list[float | None]) -> None:
    item, text = copies[0].item, draft.stream.text
    values = [starts[t.index - 1] if t.index <= len(starts) else t.init for t in copies]
    if all(value == theta.init for value, theta in zip(values, copies, strict=True)):
        return
    numbers = [format_number(value or 0) for value in values]
    if item.init and item.count == 1:
        draft.replace(item.init.span, numbers[0])
    elif item.bracket:
        lower, upper = (
            [bound.span.of(text)] if bound else [] for bound in (item.lower, item.upper)
        )
        written = " ".join(f"({','.join([*lower, number, *upper])})" for number in numbers)
        draft.replace(Span(item.bracket.start, item.span.end), written)


def estimated_blocks(effects: list[RandomEffect]) -> list[VarianceBlock]:
    """Those of these ETAs or EPSs that are neither fixed nor SAME."""
    blocks = (e.block for e in effects if e.block and e.block.first == e.index)
    return [block for block in blocks if not (block.fixed or block.is_same)]


def estimate_of(block: VarianceBlock, estimates: Matrix) -> Array:
    rows = slice(block.first - 1, block.first - 1 + block.size)
    return np.array([row[rows] for row in estimates[rows]])


def _write_matrix(draft: Draft, effects: list[RandomEffect], estimates: Matrix) -> Iterator[Array]:
    """Write each free block that has values. Gives their new matrices."""
    blocks = (block for block in estimated_blocks(effects) if block.has_values)
    for _, group in groupby(blocks, lambda block: block.item.span):  # (0.1)x2 is two blocks
        free = list(group)
        matrices = [_positive_definite(draft, block, estimates) for block in free]
        _write_blocks(draft, free, list(map(_as_written, free, matrices)))
        yield from matrices


def _positive_definite(draft: Draft, block: VarianceBlock, estimates: Matrix) -> Array:
    matrix = estimate_of(block, estimates)
    for factor in _INFLATIONS:
        inflated: Array = matrix + (factor - 1) * np.diag(np.diag(matrix))
        if np.linalg.eigvalsh(inflated)[0] > 0:
            if factor != 1:
                draft.remark(
                    f"a block is singular as printed, so its variances start {factor} times higher"
                )
            return inflated
    message = "the estimate of this block is not positive definite, so NONMEM cannot start from it"
    raise draft.refusal(Reason.SAVED_PARAMETERS, message, block.item.span)


def _as_written(block: VarianceBlock, matrix: Array) -> list[list[str]]:
    """The rows of the lower triangle, on the scale that the record uses."""
    words, deviations = block.item.words, np.sqrt(np.diag(matrix))
    written = np.linalg.cholesky(matrix) if "CHOLESKY" in words else matrix.copy()
    if "CORRELATION" in words:
        written = matrix / np.outer(deviations, deviations)
    if "CHOLESKY" not in words:
        np.fill_diagonal(written, deviations if "SD" in words else np.diag(matrix))
    return [
        [format_number(float(f"{x:.10g}")) for x in row[: i + 1]] for i, row in enumerate(written)
    ]


def _write_blocks(
    draft: Draft, blocks: list[VarianceBlock], triangles: list[list[list[str]]]
) -> None:
    item = blocks[0].item
    spans = [value.span for block in blocks for value in block.item.values]
    numbers = [number for triangle in triangles for row in triangle for number in row]
    if len(set(spans)) == len(numbers) and "VALUES" not in item.words:
        for span, number in zip(spans, numbers, strict=True):
            draft.replace(span, number)
        return
    # VALUES or a repeat count stands for several numbers, which now differ.
    scale = "".join(f" {word}" for word in _SCALE_WORDS if word in item.words)
    if item.is_block:
        lines = [f"BLOCK({item.size}){scale}"]
        for row, cells in enumerate(triangles[0]):
            name = f"{item.names[row]}=" if row in item.names else ""
            comment = (
                f" ; {item.comments[row]}" if row in item.comments and row < item.size - 1 else ""
            )
            lines.append(f" {name}{' '.join(cells)}{comment}")
        draft.replace(item.span, "\n".join(lines))
    else:
        written = draft.stream.text[item.span.start : item.span.end]
        draft.replace(
            item.span, written.partition("(")[0] + " ".join(f"({n}{scale})" for n in numbers)
        )


def _verify(model: Model, thetas: list[float | None], matrices: list[Array]) -> None:
    """Read the new values back."""
    effects = model.etas + model.parameters.epsilons
    free = [block.matrix() for block in estimated_blocks(effects) if block.has_values]
    if (
        model.stream.diagnostics
        or [theta.init for theta in model.thetas] != thetas
        or len(free) != len(matrices)
        or not all(
            np.allclose(found, matrix, rtol=1e-8, atol=1e-8 * np.abs(matrix).max())
            for found, matrix in zip(free, matrices, strict=False)
        )
    ):
        raise CheckError("check failed: the new initial values do not read back as the estimates")
