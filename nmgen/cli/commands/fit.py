"""Estimate a model's parameters by its own method, without NONMEM.

examples:
  nmgen fit run1.mod
  nmgen fit run2.mod --format json
  nmgen fit run3.mod --quadrature 1      integrate ETA(1) out numerically, as heavy tails need
"""

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from nmgen.cli import console, reports
from nmgen.cli.data_option import add_data_option
from nmgen.cli.tables import format_table

if TYPE_CHECKING:
    from nmgen.estimate.fitting import Fit
    from nmgen.model.model import Model


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("stream", type=Path, metavar="MODEL", help="the control stream")
    add_data_option(parser)
    add("--quadrature", type=int, metavar="N", help="use quadrature over ETA(N)")
    reports.add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from nmgen.estimate.fitting import fit
    from nmgen.model.model import Model
    from nmgen.shapes.work import iteration_counter

    reports.require_output(arguments, arguments.stream)
    model = Model.load(arguments.stream)
    with iteration_counter(True) as watch:
        found = fit(
            model.stream,
            data=arguments.data,
            quadrature=arguments.quadrature,
            remark=console.remark,
            watch=watch,
        )
    reports.deliver(arguments, asdict(found), lambda: _text(model, found))
    if not found.converged:
        console.remark("the fit did not converge")
    return 0 if found.converged else 1


def _text(model: "Model", found: "Fit") -> str:
    ending = "converged" if found.converged else "NOT CONVERGED"
    table = format_table(("Parameter", "Estimate", "", "Label"), _rows(model, found))
    return (
        f"OFV {found.ofv:.3f} ({found.method}; {ending})\n\n{table}{reports.footnotes(found.notes)}"
    )


def _rows(model: "Model", found: "Fit") -> Iterator[list[str]]:
    def row(name: str, value: float, status: str, label: str | None) -> list[str]:
        return [
            name,
            f"{value:.6g}",
            "at a bound" if name in found.at_bounds else status,
            label or "",
        ]

    for theta, value in zip(model.thetas, found.theta, strict=True):
        yield row(f"THETA({theta.index})", value, "fixed" * theta.fixed, theta.label)
    for name, matrix, effects in (
        ("OMEGA", found.omega, model.etas),
        ("SIGMA", found.sigma, model.parameters.epsilons),
    ):
        for one in effects:
            status = "fixed" if one.fixed else "same" * (one.leader != one.index)
            for column in range(one.block.first if one.block else one.index, one.index + 1):
                value, label = matrix[one.index - 1][column - 1], one.label
                yield row(
                    f"{name}({one.index},{column})",
                    value,
                    status,
                    label if column == one.index else "",
                )
