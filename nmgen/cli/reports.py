"""What `fit`, `screen`, `calibrate`, `compare` and `shape` share: options, numbers and output."""

import argparse
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from nmgen.cli import console
from nmgen.cli.data_option import add_data_option
from nmgen.cli.tables import format_json, number
from nmgen.errors import InputError
from nmgen.syntax.diagnostics import printable
from nmgen.syntax.source import encode
from nmgen.writing import require_writable, write_atomically

_OWN_SUFFIXES = (".json", ".txt")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--format", choices=("text", "json"), help="default: text, or json for -o FILE.json")
    add("-o", "--output", type=Path, metavar="FILE", help="write a .json or .txt file, not stdout")
    add("--force", action="store_true", help="replace an output file that exists")


def add_estimate_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--ext", type=Path, metavar="FILE", help="take the estimates from this .ext file")
    add("--initial", action="store_true", help="use the initial estimates, though there is a run")


def add_trial_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--transform",
        action="append",
        default=[],
        metavar="NAME",
        help="default: the paper's three",
    )
    add("--eta", type=int, action="append", default=[], metavar="N", help="default: every ETA")
    add(
        "--method",
        choices=("auto", "stream", "quadrature"),
        default="auto",
        help="auto is the stream's method for boxcox and quadrature for the others; "
        "stream is what NONMEM would do",
    )
    add_data_option(parser)
    add_estimate_options(parser)
    add("--jobs", type=int, metavar="N", help="processes to use (default: one for each core)")
    add(
        "--resume",
        type=Path,
        default=Path(".nmgen-progress"),
        metavar="FOLDER",
        help="where finished parts are kept until all are done (default: %(default)s)",
    )


def trial_options(arguments: argparse.Namespace) -> dict[str, Any]:
    names = ("method", "data", "ext", "initial", "jobs", "resume")
    return {name: getattr(arguments, name) for name in names} | {
        "transforms": arguments.transform,
        "etas": arguments.eta,
        "progress": True,
        "remark": console.remark,
    }


def require_output(arguments: argparse.Namespace, stream: Path | None = None) -> None:
    """Refuse, before any work and even with --force, to write over what may be a run's file."""
    if (path := arguments.output) is None:
        return
    if path.suffix.lower() not in _OWN_SUFFIXES:
        raise InputError(f"{path} must end in .json or .txt, so that no file of NONMEM's is lost")
    require_writable([path], arguments.force)
    if path.exists():
        given = [x for x in vars(arguments).values() if isinstance(x, Path) and x is not path]
        given += getattr(arguments, "runs", [])
        for other in (*given, *(_files_named(stream) if stream else ())):
            if other.exists() and other.samefile(path):
                raise InputError(f"{path} is an input, or a file of the run; write to another")


def _files_named(stream: Path) -> list[Path]:
    from nmgen.editing.file_names import file_names
    from nmgen.model.model import Model
    from nmgen.syntax.includes import path_from

    return [path_from(stream.parent, file.name) for file in file_names(Model.load(stream))]


def deliver(arguments: argparse.Namespace, content: Any, as_text: Callable[[], str]) -> None:
    path = arguments.output
    is_json = arguments.format == "json"
    is_json |= not arguments.format and bool(path) and path.suffix.lower() == ".json"
    text = format_json(content) if is_json else as_text()
    if path:
        write_atomically(path, encode(text), arguments.force)
    else:
        console.result(text)


def shape_values(shapes: Mapping[str, float | None]) -> str:
    return " ".join(f"{name}={number(value, '.3g')}" for name, value in shapes.items())


def footnotes(notes: Iterable[str]) -> str:
    lines = [f"note: {printable(note)}\n" for note in dict.fromkeys(notes)]
    return "".join(["\n", *lines]) if lines else ""
