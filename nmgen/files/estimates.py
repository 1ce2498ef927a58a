"""A run's final estimates and their covariance, from its .ext and .cov. Standard library only."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from nmgen.errors import InputError
from nmgen.files.tables import last_step
from nmgen.model.model import Model
from nmgen.model.parameters import RandomEffect

Matrix = list[list[float]]

_FINAL = -1_000_000_000
_STANDARD_ERRORS = -1_000_000_001
_FIXED_FLAGS = -1_000_000_006
_TERMINATION = -1_000_000_007
_NO_STANDARD_ERROR = 1e10
_PRINTED = 1e-4  # a relative difference that rounding in the file can explain


class Estimates(NamedTuple):
    """The last estimation step of a run's first problem."""

    theta: list[float]
    omega: Matrix  # full and symmetric
    sigma: Matrix
    ofv: float
    method: str  # as NONMEM words it; "" if the file has no title
    standard_errors: dict[str, float]  # by column, such as "THETA1"; only those that exist
    termination: int | None  # 0 if the step succeeded; None if the file does not say
    steps: int  # the number of this step; 0 if the file has no title
    objective_name: str  # the last column, such as SAEMOBJ
    free: int | None  # how many parameters were estimated, if the file says


def read_estimates(path: Path, model: Model | None = None) -> Estimates:
    """The final estimates in an .ext file. With a model, they must be those of its parameters."""
    table = last_step(path, "ITERATION", "an .ext")
    rows = {row[0]: dict(zip(table.names[1:], row[1:], strict=True)) for row in table.rows}
    if _FINAL not in rows:
        raise InputError(f"{path} has no final estimates: it is cut short, or the run did not end")
    if any(a[0] == b[0] == _FINAL for a, b in pairwise(table.rows)):
        cause = "a spreadsheet may have rounded its ITERATION column; use NONMEM's own file"
        raise InputError(f"{path} has several rows of final estimates: {cause}")
    final = rows[_FINAL]
    *parameters, objective = table.names[1:] or [""]
    count = sum(bool(re.fullmatch("THETA[0-9]+", name)) for name in parameters)
    if not objective.endswith("OBJ"):
        raise InputError(f"{path} is not an .ext file: its last column is not OBJ")
    if broken := [name for name in parameters if not math.isfinite(final[name])]:
        raise InputError(f"{path}: the run failed, for its {broken[0]} is {final[broken[0]]}")
    errors, flags = rows.get(_STANDARD_ERRORS, {}), rows.get(_FIXED_FLAGS)
    ending = rows[_TERMINATION][table.names[1]] if _TERMINATION in rows else math.nan
    try:
        estimates = Estimates(
            [final[f"THETA{index}"] for index in range(1, count + 1)],
            _matrix(final, "OMEGA"),
            _matrix(final, "SIGMA"),
            final[objective],
            table.method,
            {
                name: errors[name]
                for name in parameters
                if 0 < errors.get(name, 0) < _NO_STANDARD_ERROR
            },
            int(ending) if math.isfinite(ending) else None,
            table.number,
            objective,
            sum(not flags[name] for name in parameters) if flags else None,
        )
    except KeyError as error:
        raise InputError(f"{path} has no column {error.args[0]}") from None
    return estimates if model is None else matched(estimates, model, path)


def read_covariance(path: Path) -> dict[str, dict[str, float]]:
    """The matrix of a .cov, .cor or .coi file, by names such as "THETA1" and "OMEGA(2,1)"."""
    table = last_step(path, "NAME", "a .cov")
    names = table.names[1:]
    if table.row_names != names:
        raise InputError(f"{path} is cut short: it has {len(table.rows)} of {len(names)} rows")
    rows = zip(names, table.rows, strict=True)
    return {name: dict(zip(names, row[1:], strict=True)) for name, row in rows}


def _matrix(values: dict[str, float], name: str) -> Matrix:
    size = sum(bool(re.fullmatch(rf"{name}\(([0-9]+),\1\)", column)) for column in values)
    indices = range(1, size + 1)
    return [[values[f"{name}({max(i, j)},{min(i, j)})"] for j in indices] for i in indices]


def matched(estimates: Estimates, model: Model, path: Path) -> Estimates:
    """The estimates from `path` as a model's. Those of another model are refused."""
    parameters = model.parameters
    # NONMEM writes one column of zeros for a matrix that the model does not have.
    if not model.etas and estimates.omega == [[0]]:
        estimates = estimates._replace(omega=[])
    if not parameters.epsilons and estimates.sigma == [[0]]:
        estimates = estimates._replace(sigma=[])
    if difference := next(_differences(estimates, model), None):
        raise InputError(f"{path} belongs to another model: {difference}")
    return estimates


def _differences(estimates: Estimates, model: Model) -> Iterator[str]:
    if model.problem.has("MSFI"):
        return  # the stream does not say what its parameters are
    epsilons = model.parameters.epsilons
    for name, found, own in (
        ("THETAs", estimates.theta, model.thetas),
        ("ETAs", estimates.omega, model.etas),
        ("EPSs", estimates.sigma, epsilons),
    ):
        if len(found) != len(own) and (own or name != "EPSs" or not model.is_population):
            yield f"it has {len(found)} {name} and the stream has {len(own)}"
    if not (model.problem.has("THETAI") or model.problem.has("THETAR")):
        for theta, value in zip(model.thetas, estimates.theta, strict=True):
            low, high = theta.bounds
            if theta.fixed and theta.init is not None and not _same(value, theta.init):
                yield f"THETA({theta.index}) is {value:g} there and fixed to {theta.init:g} here"
            if not theta.fixed and not _same(value, min(max(value, low), high)):
                yield f"its THETA({theta.index}), {value:g}, is outside the stream's bounds"
    yield from _matrix_differences("OMEGA", estimates.omega, model.etas)
    yield from _matrix_differences("SIGMA", estimates.sigma, epsilons)


def _matrix_differences(name: str, matrix: Matrix, effects: list[RandomEffect]) -> Iterator[str]:
    """Elements that differ from what the stream fixes, ties by SAME, or leaves out."""
    for row, effect in enumerate(effects):
        if (block := effect.block) is None:
            continue
        first, shift = block.first - 1, effect.index - effect.leader
        for column in range(row + 1):
            if column < first:
                expected = 0.0
            elif block.fixed and block.has_values:
                expected = block.covariance(row - first, column - first)
            else:
                expected = matrix[row - shift][column - shift]
            if not _same(value := matrix[row][column], expected):
                element = f"{name}({row + 1},{column + 1})"
                yield f"{element} is {value:g} there, and the stream holds it at {expected:g}"


def _same(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=_PRINTED)
