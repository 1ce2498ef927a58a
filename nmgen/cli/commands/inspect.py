"""List a model's THETAs and ETAs, and the parameters that each ETA reaches.

example: nmgen inspect run1.mod --format json
"""

import argparse
from pathlib import Path

from nmgen.cli.console import result
from nmgen.cli.tables import format_json, format_table, number
from nmgen.inspection import Inspection, inspect


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the control stream")
    parser.add_argument("--format", choices=("text", "json"), default="text", help="default: text")


def run(arguments: argparse.Namespace) -> int:
    found = inspect(arguments.model)
    result(format_json(found) if arguments.format == "json" else _tables(found))
    return 0


def _tables(found: Inspection) -> str:
    thetas = (
        (
            str(theta["index"]),
            *(number(value, "g") for value in (theta["lower"], theta["init"], theta["upper"])),
            "FIX" * theta["fixed"],
            theta["label"] or "",
        )
        for theta in found["thetas"]
    )
    etas = (
        (
            str(eta["index"]),
            number(eta["variance"], "g"),
            "FIX" * eta["fixed"],
            eta["label"] or "",
            ", ".join(eta["parameters"]),
        )
        for eta in found["etas"]
    )
    return "\n".join(
        (
            format_table(("THETA", "lower", "init", "upper", "fixed", "label"), thetas),
            format_table(("ETA", "variance", "fixed", "label", "reaches"), etas),
        )
    )
