"""The rows of a data file, split into cells as NM-TRAN splits them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nmgen.errors import InputError
from nmgen.evaluate.events import Flags, Index
from nmgen.evaluate.jets import Array
from nmgen.files.data_options import DataOptions
from nmgen.files.text import parse_number, read_lines, with_commas
from nmgen.model.columns import Column
from nmgen.syntax.source import encode, upper

_NULLS = ("", ".")
_BLANKS = re.compile(" +")
_HEADINGS = 5  # the first rows, among which one of words is taken for a heading
_MUST_BE_COMMENT = (
    "a title, a header or a row of units must be deleted, or be a comment; "
    "IGNORE=@ skips rows that start in a letter or #"
)
_NO_EMPTY_ROWS = "delete it, since NM-TRAN either stops there or reads a record of zeros"


def _width(row: str) -> int:
    return row.rstrip(",").count(",") + 1


def _up_to_finish(text: list[str], path: Path, options: DataOptions) -> list[str]:
    finishes = (n for n, line in enumerate(text) if "FIN" in line and options.is_finish(line))
    if (end := next(finishes, None)) is None:
        return text
    has_more = any(line.strip() and not options.is_comment(line) for line in text[end + 1 :])
    if has_more and options.is_comment(text[end]):  # the help does not say which rule wins
        raise InputError(
            f"{path}:{end + 1}: FIN may end the data, or be skipped as a comment; "
            "delete it or the rows below it"
        )
    return [*text[:end], ""]


class Cells:
    """The rows that are not comments. `lines` holds their line numbers."""

    def __init__(self, path: Path, options: DataOptions, columns: list[Column]) -> None:
        self.name = str(path)
        self._columns = columns
        self._texts: dict[int, NDArray[Any]] = {}
        text = _up_to_finish(read_lines(path), path, options)
        # Under BLANKOK even a blank line at the end is a record, but not what follows the last.
        while text and not text[-1].strip(" \t\x1a"):
            text.pop()
            if options.blank_ok:
                break
        numbers = [number for number, line in enumerate(text, 1) if not options.is_comment(line)]
        numbers = numbers[: options.records] if isinstance(options.records, int) else numbers
        if not numbers:
            raise InputError(f"{path} has no data rows, leaving out those that are comments")
        self.lines = np.array(numbers)
        self._written = [text[number - 1] for number in numbers]
        self._rows = [with_commas(row) for row in self._written]
        self.widths = np.array([row.count(",") + 1 for row in self._rows])
        above = [upper(with_commas(line)).replace('"', "") for line in text[: numbers[0] - 1]]
        self._header = self._find_header(
            [line.lstrip("#@").rstrip(",").split(",") for line in above]
        )

    def error(self, row: int, cause: str, column: Column | None = None) -> InputError:
        place = f"{self.name}:{self.lines[row]}"
        if column is not None:
            place += f": column {column.position + 1} ({'='.join(column.labels) or 'DROP'})"
        return InputError(f"{place}: {cause}")

    def text(self, column: Column) -> NDArray[Any]:
        if (at := column.position) not in self._texts:
            frame = self._read(usecols=[at], dtype=object, na_filter=False)
            self._texts[at] = frame.to_numpy()[:, 0]
        return self._texts[at]

    def is_null(self, column: Column, rows: Index) -> Flags:
        return np.asarray(self._parsed[column.position].isna().to_numpy()[rows])

    def has_colon(self, column: Column, rows: Index) -> bool:
        return b":" in self._csv and any(":" in text for text in self.text(column)[rows])

    def numbers(self, column: Column, rows: Index, null: float) -> Array:
        """A column's values in some rows. Text there is an error."""
        parsed = self._parsed[column.position].to_numpy()
        if parsed.dtype.kind in "if" and not np.isinf(parsed).any():
            return np.nan_to_num(parsed[rows].astype(np.float64), nan=null)

        def number(text: str) -> float:
            value = null if text in _NULLS else 0.0 if text in ("+", "-") else parse_number(text)
            if value is None or not np.isfinite(value):
                row = int(rows[np.argmax(self.text(column)[rows] == text)])
                raise ValueError(self._why_no_number(text, row))
            return value

        return self.converted(column, rows, number)

    def converted(self, column: Column, rows: Index, convert: Callable[[str], float]) -> Array:
        """`convert` sees each different text once. Its ValueError is an error at the first cell."""
        codes, texts = pd.factorize(self.text(column)[rows])
        values = np.empty(len(texts))
        for code, text in enumerate(texts):
            try:
                values[code] = convert(text)
            except ValueError as error:
                raise self.error(int(rows[np.argmax(codes == code)]), str(error), column) from None
        return values[codes]

    @cached_property
    def _parsed(self) -> pd.DataFrame:
        return self._read(na_values=_NULLS, keep_default_na=False)

    @cached_property
    def _csv(self) -> bytes:
        """The rows under a header, cut or padded to the columns of $INPUT."""
        count, rows = len(self._columns), self._rows
        if (self.widths != count).any():
            rows = [",".join((row + "," * count).split(",", count)[:count]) for row in rows]
        return encode("\n".join([",".join(map(str, range(count))), *rows, ""]))

    def _read(self, **options: Any) -> pd.DataFrame:
        frame: pd.DataFrame = pd.read_csv(
            io.BytesIO(self._csv),
            header=0,
            names=range(len(self._columns)),
            quoting=csv.QUOTE_NONE,
            skip_blank_lines=False,
            low_memory=False,
            encoding_errors="surrogateescape",
            **options,
        )
        return frame

    def _why_no_number(self, text: str, row: int) -> str:
        line = self._written[row]
        if ";" in line:
            cause = "semicolons do not separate columns; save with commas, and with decimal points"
        elif '"' in text or "'" in text:
            cause = "NM-TRAN does not read quotes; save the file without them"
            if row == 0:
                cause += ', or skip a quoted header with IGNORE=" in $DATA'
        elif upper(text) in ("NA", "NAN", "N/A", "#N/A", "NULL", "NONE"):
            cause = "write a missing value as '.', which is read as 0, or IGNORE the row"
        elif self._is_heading(row):
            cause = _MUST_BE_COMMENT
        else:
            cause = "correct it, or if the column is meant to hold text, DROP it in $INPUT"
        return f"'{text[:40]}' is not a number: {cause}"

    def _is_heading(self, row: int) -> bool:
        """Whether an early row is a short one that starts in a word, or has no number at all."""
        if row >= _HEADINGS or re.search("[;\"']", self._rows[row]):
            return False
        is_short = self.widths[row] < len(self._columns)
        if is_short and self._rows[row][:1].isalpha() and not self._columns[0].dropped:
            return True
        cells = [cell for cell in self._rows[row].split(",") if cell not in _NULLS]
        return bool(cells) and all(parse_number(cell.replace(":", "")) is None for cell in cells)

    # What NM-TRAN would take without complaint, and misread

    def _find_header(self, comments: list[list[str]]) -> list[str]:
        """The last comment above the data that names columns of $INPUT."""
        labels = {label for column in self._columns for label in column.labels}
        headers = [
            names
            for names in comments
            if len(labels.intersection(names)) > 1 and len(names) >= _width(self._rows[0])
        ]
        return headers[-1] if headers else []

    def require_aligned(self, rows: Index) -> None:
        """Refuse rows whose values would not land in the columns that they were meant for."""
        self._require_header_order()
        usual = Counter(self.widths.tolist()).most_common(1)[0][0]
        widest = max(len(self._header) or usual, len(self._columns))
        for row in rows.tolist():
            written, cells = self._written[row], self._rows[row]
            if self._is_heading(row):
                raise self.error(row, f"this row is not data; {_MUST_BE_COMMENT}")
            if not cells.strip(",.-"):
                raise self.error(row, f"this row is empty; {_NO_EMPTY_ROWS}")
            if written is not cells and written.count(",") != cells.count(","):
                self._require_one_separator(row, written)
        for row in rows[self.widths[rows] > widest].tolist():
            cells = self._rows[row].rstrip(",")
            if _width(cells) > widest and parse_number(cells.rpartition(",")[2]) is not None:
                counts = f"{_width(cells)} values where {widest} are expected"
                raise self.error(row, f"this row has {counts}; does a number hold a comma?")

    def _require_header_order(self) -> None:
        kept = {label for column in self._columns if not column.dropped for label in column.labels}
        for column, name in zip(self._columns, self._header, strict=False):
            is_elsewhere = not column.dropped and set(column.labels) & set(self._header)
            if name in kept and name not in column.labels and is_elsewhere:
                raise InputError(
                    f"{self.name}: column {column.position + 1} is {name} in the header and "
                    f"{column.labels[0]} in $INPUT. NM-TRAN goes by position, and would mix them "
                    "up; reorder $INPUT, or rename the header if that is meant"
                )

    def _require_one_separator(self, row: int, written: str) -> None:
        """Separators may be mixed, but not so that they split a cell of a row that is complete."""
        if ("," in written) + ("\t" in written) + (" " in written) < 2:
            return
        count = len(self._columns)
        last = max((c.position for c in self._columns if not c.dropped), default=0)
        spaced = _BLANKS.split(re.sub(r" *([,\t]) +| +([,\t])", r"\1\2", written.strip(" ")))
        for cells in (written.split("\t"), written.split(","), spaced):
            if len(cells) >= count:
                for column, cell in zip(self._columns[: last + 1], cells, strict=False):
                    if "," in with_commas(cell.strip()):
                        cause = "a decimal comma" if "," in cell else "a blank or a tab"
                        message = f"NM-TRAN would split '{cell.strip()[:40]}' at {cause}"
                        raise self.error(row, message, column)
                return
