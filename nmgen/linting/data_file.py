"""A look at a data file that costs little however large the file is."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from nmgen.files.data_options import Condition, DataOptions
from nmgen.files.text import parse_number, with_commas
from nmgen.model.columns import Column
from nmgen.syntax.expressions import COMPARE
from nmgen.syntax.source import upper

_FIRST_LINES = 500
_LONGEST_LINE = 100_000
_NO_VALUE = " \t,.\r\n"


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: Column) -> str:
        return self.cells[column.position] if column.position < len(self.cells) else ""


def _split(text: str) -> list[str]:
    return with_commas(text.rstrip("\n")).split(",")


class DataFile:
    def __init__(self, path: Path, options: DataOptions, columns: list[Column]) -> None:
        self.path = path
        self._options = options
        self.labelled = {label: column for column in columns for label in column.labels}
        self._first = list(islice(self._lines(), _FIRST_LINES))
        self._surely_read = 1 if isinstance(options.records, str) else options.records

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.path.open(encoding="utf-8-sig", errors="replace") as file:
            for number, text in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
                if self._options.is_finish(text):
                    return
                yield number, text

    def _is_data(self, text: str) -> bool:
        return bool(text.strip(" \t\n\x1a")) and not self._options.is_comment(text)

    @property
    def is_text(self) -> bool:
        return not any("\0" in text for _, text in self._first)

    def all_rows(self) -> Iterator[Row]:
        return (Row(number, _split(text)) for number, text in self._lines() if self._is_data(text))

    @cached_property
    def first_rows(self) -> list[Row]:
        """The rows at the top of the file that NM-TRAN keeps."""
        rows = [Row(number, _split(text)) for number, text in self._first if self._is_data(text)]
        return [row for row in rows[: self._surely_read] if self.keeps(row)]

    def keeps(self, row: Row) -> bool:
        """Whether a row passes the IGNORE or ACCEPT list."""
        options = self._options
        return any(self._holds(c, row) for c in options.conditions) == options.accepts

    def first_empty_row(self) -> Row | None:
        """A row with no value, which NM-TRAN stops at or keeps. A blank line has no cells.

        It is sought at the top, and throughout a file that ends in one, as a spreadsheet's may.
        """
        goes_on = len(self._first) == _FIRST_LINES and self._surely_read is None
        lines = self._lines() if goes_on and self._ends_in_empty_row() else self._first
        read = (line for line in lines if not self._options.is_comment(line[1]))
        for number, text in islice(read, self._surely_read):
            if not text.strip(_NO_VALUE):
                row = Row(number, _split(text) if text.strip() else [])
                if self.keeps(row) or not (row.cells or self._options.blank_ok):
                    return row
        return None

    def _ends_in_empty_row(self) -> bool:
        with self.path.open("rb") as file:
            file.seek(max(self.path.stat().st_size - _LONGEST_LINE, 0))
            last = file.read().removesuffix(b"\n").rpartition(b"\n")[2]
        return not last.strip(_NO_VALUE.encode())

    def first_change(self, label: str) -> int | None:
        """The line of `first_rows` on which an item first changes within a subject."""
        subject, column = self.labelled.get("ID"), self.labelled[label]
        for before, row in pairwise(self.first_rows):
            values = {parse_number(r.cell(column)) or 0 for r in (before, row)}
            if subject and before.cell(subject) == row.cell(subject) and len(values) > 1:
                return row.line
        return None

    def _holds(self, condition: Condition, row: Row) -> bool:
        column = self.labelled.get(condition.label)
        cell = row.cell(column) if column else ""
        if not condition.numeric:
            return (cell == condition.value) == (condition.operator == "==")
        numbers = (parse_number(text) or 0.0 for text in (cell, condition.value))
        return bool(COMPARE[condition.operator](*numbers))

    @cached_property
    def header(self) -> list[str]:
        """Of the lines above the first row of numbers, the one most like $INPUT, if any is."""
        candidates: list[list[str]] = [[]]
        for _, text in self._first:
            cells = _split(upper(text).replace('"', "").lstrip("#@"))
            if 2 * sum(parse_number(cell) is not None for cell in cells) >= len(cells):
                break
            candidates.append(cells)
        best = max(reversed(candidates), key=lambda cells: len(self.labelled.keys() & cells))
        return best if len(self.labelled.keys() & best) > 1 else []


def open_data(options: DataOptions, columns: list[Column]) -> DataFile | None:
    """None if there is no such file, or it cannot be read."""
    path = options.path
    try:
        return DataFile(path, options, columns) if path and columns and path.is_file() else None
    except (OSError, ValueError):
        return None
