"""Moving values between lanes, and products of small matrices, with their derivatives.

Lanes are the last axis: a matrix for each lane has the shape (rows, columns, lanes).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from nmgen.evaluate.events import Flags, Index
from nmgen.evaluate.jets import Array, Jet, Plain, Value, plain

_WORTH_BLAS = 7  # rows of a matrix


def each_part(value: Value, change: Callable[[Any], Plain]) -> Value:
    """A linear change, made to a value and to each of its derivatives."""
    return value.map(change) if isinstance(value, Jet) else change(value)


def take(value: Value, lanes: Index) -> Value:
    return each_part(value, lambda part: part.take(lanes, -1) if np.ndim(part) else part)


def add_up(value: Value, targets: Index, size: int) -> Value:
    """`size` lanes, each the sum of the lanes that name it as their target."""
    return each_part(
        value,
        lambda part: np.bincount(targets, np.broadcast_to(part, len(targets)), size).astype(float),
    )


def _merged(values: Sequence[Value], merge: Callable[[list[Any]], Plain]) -> Value:
    """Merge the values, and then each derivative of them."""
    jets = [value for value in values if isinstance(value, Jet)]
    merged = merge([plain(value) for value in values])
    if not jets:
        return merged

    def derivatives(order: str) -> dict[Any, Plain]:
        tables = [getattr(value, order, {}) for value in values]
        keys = dict.fromkeys(key for table in tables for key in table)
        return {key: merge([table.get(key, 0.0) for table in tables]) for key in keys}

    return Jet(
        merged, derivatives("first"), None if jets[0].second is None else derivatives("second")
    )


def joined(values: Sequence[Value], shapes: Sequence[Any]) -> Value:
    """The lanes of several values with these shapes, one after another."""
    return _merged(
        values, lambda parts: np.concatenate(list(map(np.broadcast_to, parts, shapes)), axis=-1)
    )


def assemble(entries: Mapping[Any, Value], shape: tuple[int, ...]) -> Value:
    """A vector or a matrix for each lane, which is 0 but for these entries."""

    def fill(parts: list[Any]) -> Plain:
        dense = np.zeros(shape)
        for position, part in zip(entries, parts, strict=True):
            dense[position] = part
        return dense

    return _merged(list(entries.values()), fill)


def entry(value: Value, position: Any) -> Value:
    return each_part(value, lambda part: part[position])


def same(a: Value, b: Value) -> bool:
    """Whether two values and all their derivatives are equal, NaN being equal to NaN."""
    differences = []

    def compare(parts: list[Any]) -> Plain:
        x, y = parts
        differences.append(np.any((x != y) & ~(np.isnan(x) & np.isnan(y))))
        return 0.0

    _merged([a, b], compare)
    return not any(differences)


def changes(values: Iterable[Value], size: int) -> Flags:
    """True in each lane that differs from the one before it, in any value or derivative."""
    found: Flags = np.arange(size) == 0

    def compare(part: Plain) -> Plain:
        if isinstance(part, np.ndarray) and part.ndim:
            found[1:] |= part[1:] != part[:-1]
        return part

    for value in values:
        each_part(value, compare)
    return found


def _product(multiply: Callable[[Any, Any], Plain], a: Value, b: Value) -> Value:
    if isinstance(a, Jet) and isinstance(b, Jet):
        return a.product(b, multiply)
    if isinstance(a, Jet):
        return a.map(lambda part: multiply(part, b))
    return each_part(b, lambda part: multiply(a, part))


def _multiply_matrices(a: Array, b: Array) -> Array:
    if len(a) < _WORTH_BLAS:
        return np.asarray(np.einsum("ikl,kjl->ijl", a, b))
    # The result has each lane's matrix in one piece, so a further product copies nothing.
    product = np.ascontiguousarray(a.transpose(2, 0, 1)) @ np.ascontiguousarray(
        b.transpose(2, 0, 1)
    )
    return product.transpose(1, 2, 0)


matrix_product = partial(_product, _multiply_matrices)
apply_matrix = partial(_product, partial(np.einsum, "ikl,kl->il"))
