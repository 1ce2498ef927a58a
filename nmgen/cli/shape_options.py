"""The options that set a transform's shape parameters."""

import argparse
from typing import Any

from nmgen.errors import InputError
from nmgen.transforms.kinds import all_kinds

_PARTS = {"init": "initial value", "lower": "lower bound", "upper": "upper bound"}


def add_shape_options(parser: argparse.ArgumentParser) -> None:
    shapes = "; ".join(f"{kind.kind} has {' and '.join(kind.roles())}" for kind in all_kinds())
    group = parser.add_argument_group(
        "shape", f"{shapes}.\nA value without a name is for the next shape in that order."
    )
    for part, meaning in _PARTS.items():
        group.add_argument(
            f"--{part}", action="append", default=[], metavar="[NAME=]X", help=meaning
        )
    group.add_argument("--fix", action="store_true", help="fix every shape at its initial value")
    group.add_argument(
        "--fix-only", action="append", default=[], metavar="NAME", help="fix one shape"
    )


def has_shape_options(arguments: argparse.Namespace) -> bool:
    return any(getattr(arguments, name) for name in (*_PARTS, "fix", "fix_only"))


def shape_fields(arguments: argparse.Namespace, names: list[str]) -> dict[str, dict[str, Any]]:
    """The options as the fields of a transform that has these shapes."""
    fields: dict[str, dict[str, Any]] = {name: {} for name in names}
    for part in _PARTS:
        for name, value in named_values(f"--{part}", getattr(arguments, part), names).items():
            fields[name][part] = value
    for name in names if arguments.fix else arguments.fix_only:
        fields[_known(name, names, f"--fix-only {name}")]["fix"] = True
    return fields


def named_values(option: str, words: list[str], names: list[str]) -> dict[str, float]:
    """Words of the form [NAME=]X. One without a name is for the first shape that has no value."""
    values: dict[str, float] = {}
    for word in words:
        name, _, number = word.rpartition("=")
        name = name or next((one for one in names if one not in values), names[-1])
        if (name := _known(name, names, f"{option} {word}")) in values:
            raise InputError(f"{option} {word}: give one value for {name}")
        try:
            values[name] = float(number)
        except ValueError:
            raise InputError(f"{option} {word}: '{number}' is not a number") from None
    return values


def _known(name: str, names: list[str], context: str) -> str:
    if name.lower() not in names:
        raise InputError(f"{context}: this transform's shapes are {' and '.join(names)}")
    return name.lower()
