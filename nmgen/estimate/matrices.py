"""Stacks of small symmetric matrices, one for each subject.

NumPy's own routines raise an error for the whole stack if one matrix is unfit. These give NaN for
that matrix alone, and are faster when the matrices are many and tiny. For that they keep
a stack in Fortran order, in which NumPy's innermost loops run over the subjects.
"""

import numpy as np

from nmgen.evaluate.jets import Array

_TINY = 5  # rows, up to which matmul spends more on each call to BLAS than in it


def dot(a: Array, b: Array) -> Array:
    product: Array = np.einsum("...i,...i->...", a, b)
    return product


def congruent(matrices: Array, factor: Array) -> Array:
    """factor' matrices factor."""
    if matrices.shape[-1] <= _TINY:
        half = np.einsum("...ik,...kj->...ij", matrices, factor, order="F")
        return np.asarray(np.einsum("...ki,...kj->...ij", factor, half, order="F"))
    matrices, factor = np.ascontiguousarray(matrices), np.ascontiguousarray(factor)
    return np.asfortranarray(np.swapaxes(factor, -1, -2) @ matrices @ factor)


def cholesky(matrices: Array) -> Array:
    """The lower triangular root of each. It holds NaN if the matrix is not positive definite."""
    if matrices.shape[-1] == 1:
        return np.sqrt(np.where(matrices > 0, matrices, np.nan))
    matrices = np.asfortranarray(matrices)
    root = np.zeros_like(matrices)
    for j in range(matrices.shape[-1]):
        column = matrices[..., j:, j] - dot(root[..., j:, :j], root[..., j, None, :j])
        pivot = column[..., :1]
        root[..., j:, j] = column / np.sqrt(np.where(pivot > 0, pivot, np.nan))
    return root


def log_determinant(matrices: Array) -> Array:
    diagonal = np.diagonal(cholesky(matrices), axis1=-2, axis2=-1)
    return np.asarray(2 * np.log(diagonal).sum(-1))


def solve(matrices: Array, sides: Array) -> Array:
    if matrices.shape[-1] == 1:
        return sides / np.where(matrices[..., 0] > 0, matrices[..., 0], np.nan)
    root, x = cholesky(matrices), sides.copy("F")
    size = x.shape[-1]
    for i in range(size):
        x[..., i] = (x[..., i] - dot(root[..., i, :i], x[..., :i])) / root[..., i, i]
    for i in reversed(range(size)):
        x[..., i] = (x[..., i] - dot(root[..., i + 1 :, i], x[..., i + 1 :])) / root[..., i, i]
    return x
