"""The lines of a data or output file, and numbers as Fortran writes them."""

import re
import stat
from pathlib import Path

from nmgen.errors import InputError
from nmgen.limits import MAX_DATA_BYTES

_NUMBER = re.compile(r"([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[EeDd]([+-]?[0-9]+)|([+-][0-9]+))?")


def parse_number(text: str) -> float | None:
    """A number such as 1.5, 1D3 or 3-2 (which is 0.03); None for any other text."""
    found = _NUMBER.fullmatch(text)
    return float(f"{found[1]}E{found[2] or found[3] or 0}") if found else None


def with_commas(row: str) -> str:
    """A data row with one comma for each separator, be that a comma, a tab or a run of blanks."""
    if " " not in row:
        return row.replace("\t", ",")
    return ",".join(",".join(cell.split()) for cell in row.replace("\t", ",").split(","))


def read_lines(path: Path) -> list[str]:
    """A file's lines. The last is "" if the file ends in a line end."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # a device may never end
            raise InputError(f"cannot read {path}: it is not a regular file")
        if status.st_size > MAX_DATA_BYTES:
            raise InputError(f"{path} is larger than {MAX_DATA_BYTES:,} bytes, nmgen's limit")
        text = path.read_text("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if "\0" in text:
        raise InputError(f"{path} is a binary or UTF-16 file; save it as plain text or UTF-8 CSV")
    return text.split("\n")
