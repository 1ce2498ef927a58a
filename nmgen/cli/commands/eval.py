"""Compute a model's predictions or its objective function, without NONMEM.

examples:
  nmgen eval run1.mod --columns ID,TIME,CL,IPRED,PRED
  nmgen eval run1.mod --ofv
  nmgen eval run1.mod --set WT=70 --set 'ETA(1)=0.3' --columns CL,V
"""

import argparse
from pathlib import Path
from typing import Any

from nmgen.cli import console, reports
from nmgen.cli.data_option import add_data_option
from nmgen.cli.settings import setting
from nmgen.syntax.source import encode
from nmgen.writing import require_writable, write_atomically


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("stream", type=Path, metavar="MODEL", help="the control stream")
    result = parser.add_mutually_exclusive_group()
    result.add_argument(
        "--columns",
        action="append",
        metavar="NAMES",
        help="data items and variables to print as CSV (default: ID,TIME,DV,IPRED,PRED)",
    )
    result.add_argument("--ofv", action="store_true", help="print the objective function value")
    add_data_option(parser)
    reports.add_estimate_options(parser)
    add("--phi", type=Path, metavar="FILE", help="take the ETAs from this .phi file")
    add(
        "--etas",
        choices=("auto", "search", "zero"),
        default="auto",
        help="search for the ETAs or take them as 0, whether or not there is a .phi file",
    )
    add(
        "--set",
        type=setting,
        action="append",
        default=[],
        metavar="NAME=NUMBER",
        help="give a data item or a parameter this value; may be repeated",
    )
    add("-o", "--output", type=Path, metavar="FILE", help="write to this file instead of stdout")
    add("--force", action="store_true", help="replace an output file that exists")


def run(arguments: argparse.Namespace) -> int:
    from nmgen.estimate.objective_value import ofv
    from nmgen.estimate.predictions import as_csv, predict

    if arguments.output:
        require_writable([arguments.output], arguments.force)
    options: dict[str, Any] = {
        name: getattr(arguments, name) for name in ("data", "ext", "phi", "initial", "etas")
    }
    options |= {"values": dict(arguments.set), "remark": console.remark}
    if arguments.ofv:
        text = f"{ofv(arguments.stream, **options):.6f}\n"
    else:
        columns = arguments.columns and ",".join(arguments.columns)
        text = as_csv(predict(arguments.stream, columns, **options))
    if arguments.output:
        write_atomically(arguments.output, encode(text), arguments.force)
    else:
        console.result(text)
    return 0
