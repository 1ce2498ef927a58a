"""The matrix exponential of a compartment model, for every lane.

No eigenvalues are taken, so the result and its derivatives stay right where rates coincide.
"""

import math

import numpy as np

from nmgen.evaluate.functions import exp
from nmgen.evaluate.jets import Array, Jet, Value, plain, where
from nmgen.evaluate.lanes import assemble, changes, joined, matrix_product, take

# The entries that are not 0, by (to, from).
Matrix = dict[tuple[int, int], Value]

_SMALL_STEP = 0.125  # the largest rate times step for which the series is summed
_MOST_HALVINGS = 80
_BATCH_ENTRIES = 30_000  # keeps the working arrays in the processor's cache
_SERIES_BELOW = 0.05


def exponential(matrix: Matrix, size: int, lanes: int) -> Value:
    """exp(matrix), with the shape (size, size, lanes)."""
    flows = [(to, source) for to, source in matrix if to != source]
    if {to for to, _ in flows} & {source for _, source in flows}:
        return _by_squaring(matrix, size, lanes)
    # No compartment both receives and gives, so each entry has a closed form.
    diagonal = [matrix.get((i, i), np.float64(0)) for i in range(size)]
    decays = [exp(rate) for rate in diagonal]
    entries = {(i, i): decay for i, decay in enumerate(decays)}
    for i, j in flows:
        gap = diagonal[i] - diagonal[j]
        is_slower = np.greater(plain(gap), 0)
        slower = where(is_slower, decays[i], decays[j])
        entries[i, j] = matrix[i, j] * slower * _mean_decay(gap * (1.0 - 2.0 * is_slower))
    return assemble(entries, (size, size, lanes))


def _mean_decay(argument: Value) -> Value:
    """(exp(x) - 1)/x for x <= 0."""
    x = np.minimum(plain(argument), -1e-300)
    value = np.expm1(x) / x
    if not isinstance(argument, Jet):
        return value
    decay = np.exp(x)

    def derivative(order: int, lower: Array) -> Array:
        series = [1 / (math.factorial(k) * (k + order + 1)) for k in range(7, -1, -1)]
        return np.where(x > -_SERIES_BELOW, np.polyval(series, x), (decay - order * lower) / x)

    slope = derivative(1, value)
    return argument.chain(value, slope, lambda: derivative(2, slope))


def _by_squaring(matrix: Matrix, size: int, lanes: int) -> Value:
    """Halve each lane's step until a short series is exact, and square the result back up.

    A run of equal lanes, as regular doses or samples give, is computed once.
    """
    fastest = np.zeros(lanes)
    for (to, source), rate in matrix.items():
        fastest = np.fmax(fastest, np.abs(plain(rate))) if to == source else fastest
    halvings = np.ceil(np.log2(fastest / _SMALL_STEP)).clip(0, _MOST_HALVINGS)
    is_new = changes(matrix.values(), lanes)
    distinct = np.flatnonzero(is_new)
    ranks = np.argsort(halvings[distinct].astype(np.uint8), kind="stable")
    batches = np.array_split(distinct[ranks], 1 + len(ranks) * size * size // _BATCH_ENTRIES)
    batches = [batch for batch in batches if len(batch)]
    results = []
    for batch in batches:
        counts = halvings[batch]
        scaled = {at: take(rate, batch) * 0.5**counts for at, rate in matrix.items()}
        result = _series(assemble(scaled, (size, size, len(batch))), size)
        for done in range(int(counts[-1])):
            squared = matrix_product(result, result)
            result = squared if done < counts[0] else where(done < counts, squared, result)
        results.append(result)
    place = np.argsort(ranks)[np.cumsum(is_new) - 1]
    return take(joined(results, [(size, size, len(batch)) for batch in batches]), place)


def _series(step: Value, size: int) -> Value:
    """Taylor's series. A longer chain of compartments needs more terms to reach its end."""
    identity, degree = np.eye(size)[:, :, None], 8 + size
    square = matrix_product(step, step)

    def two_terms(k: int) -> Value:
        return step * (1 / math.factorial(k + 1)) + identity / math.factorial(k)

    *lower, highest = range(0, degree, 2)
    result = two_terms(highest)
    for k in reversed(lower):
        result = matrix_product(square, result) + two_terms(k)
    return result
