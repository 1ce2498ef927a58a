"""Summarise a prior, or the priors of a control stream.

examples:
  nmgen prior lognormal --median 4 --gsd 2 --unit L/h --above 8 --below 1
  nmgen prior lognormal --interval 1 16 --unit L/h --to mL/min --plot prior.png
  nmgen prior show run2.mod --plot priors.png
  nmgen prior show run2.mod --plot priors.png --dose 100 --until 24 --set WT=70

`nmgen emit prior` puts a prior into a model.
"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from nmgen.cli.console import remark, result
from nmgen.cli.data_option import add_data_option
from nmgen.cli.prior_options import KIND_NAMES, add_stating_options, prior_fields
from nmgen.cli.settings import setting
from nmgen.errors import InputError
from nmgen.plotting import require_plot_path, save_figure

if TYPE_CHECKING:
    from nmgen.priors.reading import StreamPriors

_FOR_ONE_PRIOR = ("above", "below", "to")
_FOR_THE_BAND = ("data", "dose", "until", "set", "seed", "time_unit", "dv_unit")


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "kind",
        choices=(*KIND_NAMES, "show"),
        metavar="KIND",
        help=f"{', '.join(KIND_NAMES)}, or show",
    )
    add("model", nargs="?", type=Path, metavar="MODEL", help="for show")
    add("--above", type=float, metavar="X", help="the probability above this, in --unit")
    add("--below", type=float, metavar="X", help="the probability below this, in --unit")
    add("--to", metavar="UNIT", help="report in this unit")
    add("--format", choices=("text", "json"), default="text", help="default: text")
    add("--plot", type=Path, metavar="FILE", help="draw into a .png, .pdf or .svg file")
    add("--force", action="store_true", help="replace the plot if it exists")
    add_stating_options(parser)
    band = parser.add_argument_group(
        "the prior predictive band of show --plot",
        "By default it has the doses and covariates of the data set's first subject.",
    )
    add_data_option(band)
    add = band.add_argument
    add("--dose", type=float, metavar="X", help="one dose at time 0, in place of the data")
    add("--until", type=float, metavar="TIME", help="where the profile ends")
    add("--set", type=setting, action="append", metavar="NAME=NUMBER", help="set a covariate")
    add("--seed", type=int, metavar="N", help="of the draws (default: 1)")
    add("--time-unit", metavar="TEXT", help="for the time axis")
    add("--dv-unit", metavar="TEXT", help="for the concentration axis")


def run(arguments: argparse.Namespace) -> int:
    shows = arguments.kind == "show"
    if shows != bool(arguments.model):
        raise InputError("`show` takes a model, and the others do not; see also `nmgen emit prior`")
    idle = [*_FOR_ONE_PRIOR, *prior_fields(arguments).keys() - {"level"}] if shows else []
    for name in idle + ([] if shows and arguments.plot else [*_FOR_THE_BAND]):
        if getattr(arguments, name) is not None:
            use = "`show --plot`" if name in _FOR_THE_BAND else "one prior, not for `show`"
            raise InputError(f"--{name.replace('_', '-')} is for {use}")
    if arguments.plot:
        require_plot_path(arguments.plot, arguments.force)
    for note in _show(arguments) if shows else _summarise(arguments):
        remark(note)
    return 0


def _summarise(arguments: argparse.Namespace) -> list[str]:
    from nmgen.cli.prior_output import summary_json, summary_text
    from nmgen.priors.plots import plot_prior
    from nmgen.priors.spec import SCALAR_KINDS

    prior = SCALAR_KINDS[arguments.kind].checked(prior_fields(arguments), arguments.kind)
    summary = prior.summary(arguments.above, arguments.below, arguments.to)
    if arguments.plot:
        figure = plot_prior(prior.converted(arguments.to), summary)
        save_figure(figure, arguments.plot, arguments.force)
    result(summary_json(summary) if arguments.format == "json" else summary_text(summary))
    return summary.notes


def _show(arguments: argparse.Namespace) -> list[str]:
    from nmgen.cli.prior_output import stream_json, stream_text
    from nmgen.priors.reading import read_priors

    priors = read_priors(arguments.model, 0.95 if arguments.level is None else arguments.level)
    notes = _plot_stream(priors, arguments) if arguments.plot else []
    result(stream_json(priors) if arguments.format == "json" else stream_text(priors))
    return priors.notes + notes


def _plot_stream(priors: "StreamPriors", arguments: argparse.Namespace) -> list[str]:
    from nmgen.priors.plots import plot_priors
    from nmgen.priors.predictive import predictive_band

    options = {name: getattr(arguments, name) for name in ("data", "dose", "until", "seed")}
    options["values"] = arguments.set and dict(arguments.set)
    options = {name: value for name, value in options.items() if value is not None}
    band, notes = None, []
    try:
        band = predictive_band(priors, **options)
    except InputError as error:
        if options:
            raise
        notes.append(f"the plot has no predictive band: {error}")
    figure = plot_priors(priors, band, arguments.time_unit, arguments.dv_unit)
    save_figure(figure, arguments.plot, arguments.force)
    return notes
