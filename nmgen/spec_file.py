"""Reading a TOML file of edits."""

import tomllib
from pathlib import Path
from typing import Any

from nmgen.emitting import Edit, PathLike
from nmgen.errors import InputError
from nmgen.syntax.includes import path_from
from nmgen.syntax.source import BOM, Source
from nmgen.transforms.kinds import kind_named
from nmgen.transforms.spec import Transform


def read_spec(path: PathLike) -> list[Edit]:
    """The edits of a spec file, each validated."""
    text = Source.read(Path(path)).text.removeprefix(BOM)
    if "\0" in text:
        raise InputError(f"{path} is a binary or UTF-16 file; save it as UTF-8")
    try:
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    if strays := [key for key in document if key not in ("transform", "prior")]:
        raise InputError(
            f"{path}: {strays[0]}: no such key; each edit is a [[transform]] or [[prior]] table"
        )
    edits: list[Edit] = [
        _transform(table, f"{path}: transform {number}")
        for number, table in enumerate(_tables(document, "transform", path), 1)
    ]
    edits += [
        _prior(table, Path(path), f"{path}: prior {number}")
        for number, table in enumerate(_tables(document, "prior", path), 1)
    ]
    if not edits:
        raise InputError(f"{path} has no [[transform]] or [[prior]] table")
    return edits


def _tables(document: dict[str, Any], key: str, path: PathLike) -> list[dict[str, Any]]:
    tables = document.get(key, [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path}: write each {key} as a [[{key}]] table, with double brackets")
    return tables


def _transform(table: dict[str, Any], context: str) -> Transform:
    if "kind" not in table:
        raise InputError(f'{context}: kind: missing; write, for example, kind = "boxcox"')
    try:
        kind = kind_named(str(table.pop("kind")))
    except InputError as error:
        raise InputError(f"{context}: kind: {error}") from None
    return kind.checked(table, context)


def _prior(table: dict[str, Any], path: Path, context: str) -> Edit:
    from nmgen.priors.spec import checked_prior

    if isinstance(table.get("from"), str):
        table["from"] = path_from(path.parent, table["from"])
    return checked_prior(table, context)
