"""Show a transformed distribution's quantiles beside the lognormal's.

examples:
  nmgen shape boxcox --shape -1.58 --omega 0.088
  nmgen shape logit --shape p=0.3 --shape w=4 --omega 1 --typical 12
  nmgen shape run2.mod --plot shape.png      the run's estimates, and the ETAs of its .phi
"""

import argparse
import math
from pathlib import Path
from typing import TYPE_CHECKING

from nmgen.cli import console, reports
from nmgen.cli.shape_options import named_values
from nmgen.cli.tables import format_table
from nmgen.errors import InputError

if TYPE_CHECKING:
    from nmgen.shapes.distribution import Distribution

_HEADER = ("Quantile", "ETA", "g(ETA)", "Transformed", "Lognormal", "Lognormal, same width")
_LEGEND = (
    "Transformed is {0}EXP(g(ETA)), and Lognormal is {0}EXP(ETA) with the same OMEGA; the last "
    "column is as wide as the transformed distribution from its 16% to its 84% quantile"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("subject", metavar="TRANSFORM|MODEL", help="a transform's name, or a control stream")
    add(
        "--shape",
        action="extend",
        nargs="+",
        default=[],
        metavar="[NAME=]X",
        help="for logit, p then w",
    )
    add("--omega", type=float, metavar="X", help="the variance of the ETA")
    add("--typical", type=float, default=1.0, metavar="X", help="the typical value (default: 1)")
    add("--quantile", type=float, action="append", metavar="Q", help="such as 0.9; may be repeated")
    reports.add_estimate_options(parser)
    add("--phi", type=Path, metavar="FILE", help="take the individual ETAs from this .phi file")
    add(
        "--plot", type=Path, metavar="FILE", help="draw the density and a QQ plot: .png, .pdf, .svg"
    )
    reports.add_output_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from nmgen.plotting import require_plot_path, save_figure
    from nmgen.shapes.distribution import QUANTILES

    if arguments.plot:
        require_plot_path(arguments.plot, arguments.force)
    found = _distributions(arguments)
    tables = [one.as_dict(arguments.quantile or QUANTILES, arguments.typical) for one in found]
    if arguments.plot:
        from nmgen.shapes.plots import plot_shapes

        save_figure(plot_shapes(found), arguments.plot, arguments.force)

    def as_text() -> str:
        parts = []
        for one, table in zip(found, tables, strict=True):
            rows = (list(row.values()) for row in table["quantiles"])
            cells = ([f"{100 * share:g}%", *map(_cell, rest)] for share, *rest in rows)
            parts.append(f"{one.title}\n\n{format_table(_HEADER, cells)}")
        factor = f"{arguments.typical:g}*" * (arguments.typical != 1)
        return "\n".join(parts) + reports.footnotes([_LEGEND.format(factor)])

    reports.deliver(arguments, tables, as_text)
    return 0


def _cell(value: float) -> str:
    return f"{value:.4g}" if math.isfinite(value) else "too large"


def _distributions(arguments: argparse.Namespace) -> "list[Distribution]":
    from nmgen.shapes.distribution import shape, shapes_of
    from nmgen.transforms.kinds import kind_named, kind_names

    subject, files = arguments.subject, {"ext": arguments.ext, "phi": arguments.phi}
    has_values = arguments.shape or arguments.omega is not None
    if subject not in kind_names() and (Path(subject).suffix or Path(subject).exists()):
        if has_values:
            raise InputError("a stream has its own shapes and OMEGA; leave out --shape and --omega")
        reports.require_output(arguments, Path(subject))
        return shapes_of(subject, **files, initial=arguments.initial, remark=console.remark)
    names = list(kind_named(subject).roles())
    if not arguments.shape or arguments.omega is None or arguments.initial or any(files.values()):
        raise InputError(f"give --shape ({', '.join(names)}) and --omega, or else name a stream")
    reports.require_output(arguments)
    words = ",".join(arguments.shape).split(",")
    return [shape(subject, named_values("--shape", words, names), arguments.omega)]
