"""Data sets as NM-TRAN reads them: filters, nulls and the translation of times."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nmgen.errors import InputError
from nmgen.evaluate.events import Events, Flags, Index, run_starts
from nmgen.evaluate.jets import Array
from nmgen.evaluate.plan import refusal
from nmgen.files import clock
from nmgen.files.cells import Cells
from nmgen.files.data_options import Condition, DataOptions
from nmgen.files.text import parse_number
from nmgen.model.columns import Column
from nmgen.model.model import Model
from nmgen.syntax.expressions import COMPARE
from nmgen.syntax.source import upper


def read_data(model: Model, source: Path | pd.DataFrame | None = None) -> Events:
    """The kept records of the stream's data file, of another file, or of a frame.

    A file's columns are matched to $INPUT by position, and a frame's by name.
    """
    options = DataOptions(model.stream)
    for error in options.errors:
        raise refusal(model, error.span, error.message)
    if replicated := model.problem.option("DATA", "REPL"):
        raise refusal(model, replicated.span, "nmgen does not replicate data")
    if "REPL_" in model.data_items:
        raise refusal(model, model.data_items["REPL_"].span, "nmgen does not replicate data")
    if isinstance(source, pd.DataFrame):
        return _from_frame(model, options, source)
    if options.format:
        raise refusal(model, options.format.span, "nmgen does not read data by a Fortran format")
    path = source or options.path
    if path is None or not model.data_items:
        raise InputError(f"{model.stream.source.name} needs $INPUT and $DATA to read data")
    return _FileReader(model, options, path).events()


def _filtered(
    options: DataOptions, rows: Index, holds: Callable[[Condition, Index], Flags]
) -> Index:
    """The rows that IGNORE or ACCEPT keeps. A row that one condition matches meets no later one."""
    unmatched = rows
    for condition in options.conditions:
        unmatched = unmatched[~holds(condition, unmatched)]
    return np.setdiff1d(rows, unmatched, assume_unique=True) if options.accepts else unmatched


class _FileReader:
    def __init__(self, model: Model, options: DataOptions, path: Path) -> None:
        self._model = model
        self._options = options
        self._cells = Cells(path, options, model.columns)
        self._labelled = {label: column for column in model.columns for label in column.labels}
        self._null = float(options.null) if options.null in "123456789" else 0.0

    def events(self) -> Events:
        cells, model = self._cells, self._model
        rows = _filtered(self._options, self._requested_rows(), self._holds)
        if not len(rows):
            raise InputError(f"{cells.name}: no row is left after $DATA's IGNORE or ACCEPT list")
        cells.require_aligned(rows)
        items: dict[str, Array] = {}
        kept = [column for column in model.columns if not column.dropped]
        for column in sorted(kept, key=lambda column: column.role == "TIME"):  # TIME needs ID
            values = self._values(column, rows, items)
            items.update(dict.fromkeys(column.labels, values))
        lines = cells.lines[rows]
        covariates = [c for c in kept if not c.role and model.flow.uses.keys() & c.labels]
        empty = {column.labels[0]: lines[cells.is_null(column, rows)] for column in covariates}
        events = Events(model, items, cells.name, lines, empty=empty)
        events.notes += self._gaps(kept, rows)
        return events

    def _gaps(self, kept: list[Column], rows: Index) -> Iterator[str]:
        """Notes on values that are absent, and so read as 0. Where 0 cannot be meant, an error."""
        cells, uses = self._cells, self._model.flow.uses
        widths = cells.widths[rows]
        for column in kept:
            is_null = cells.is_null(column, rows)
            if column.role == "ID" and is_null.any():
                cause = "it is empty, which NM-TRAN would read as a subject 0"
                raise cells.error(rows[is_null.argmax()], cause, column)
            if is_null.all() and (column.role == "DV" or uses.keys() & column.labels):
                if widths.max() <= column.position:
                    raise cells.error(rows[0], "the model reads it, and no row has it", column)
                yield str(cells.error(rows[0], "it is empty in every row", column))
        if len(short := rows[widths <= max(column.position for column in kept)]):
            cause = f"{len(short)} rows from here on are shorter than $INPUT; the rest is read as 0"
            yield str(cells.error(short[0], cause))

    def _requested_rows(self) -> Index:
        rows, label = np.arange(len(self._cells.lines)), self._options.records
        if not isinstance(label, str):
            return rows
        if label not in self._labelled:
            raise InputError(f"$DATA has RECORDS={label}, and $INPUT has no {label}")
        values = self._cells.text(self._labelled[label])
        return rows[np.logical_and.accumulate(values == values[0])]

    def _holds(self, condition: Condition, rows: Index) -> Flags:
        if condition.label not in self._labelled:
            raise refusal(self._model, condition.label_span, f"$INPUT has no {condition.label}")
        column, compare = self._labelled[condition.label], COMPARE[condition.operator]
        if condition.numeric:
            values = self._cells.numbers(column, rows, 0.0)
            return np.asarray(compare(values, parse_number(condition.value) or 0.0))
        return np.asarray(compare(self._cells.text(column)[rows], condition.value), dtype=bool)

    def _values(self, column: Column, rows: Index, earlier: dict[str, Array]) -> Array:
        role = column.role or ""
        date = next((label for label in clock.DATE_ORDERS if label in self._labelled), None)
        is_clock = role in ("TIME", "II") and self._cells.has_colon(column, rows)
        if role == "TIME" and (is_clock or date):
            values = self._elapsed(column, date, rows, earlier)
        elif is_clock:
            values = np.round(self._cells.converted(column, rows, clock.hours), 2)
        else:
            values = self._cells.numbers(column, rows, self._null)
        if translation := self._options.translations.get(role):
            values = np.round(values / translation.divisor, translation.decimals)
        return np.where(np.isin(values, self._options.missing), 0.0, values)

    def _elapsed(
        self, time: Column, date: str | None, rows: Index, items: dict[str, Array]
    ) -> Array:
        """Hours since the subject's first record, or since the last reset."""
        hours = self._cells.converted(time, rows, clock.hours)
        if date:
            last20 = self._options.last20
            days = self._cells.converted(
                self._labelled[date], rows, lambda t: clock.days(t, date, last20)
            )
        else:
            days = np.zeros(len(rows))
        starts = run_starts(items.get("ID", np.zeros(len(rows)))) | (items.get("EVID", 0) >= 3)
        origin = np.flatnonzero(starts)[np.cumsum(starts) - 1]
        elapsed: Array = 24 * (days - days[origin]) + (hours - hours[origin])
        return np.round(elapsed, 2)


def _from_frame(model: Model, options: DataOptions, frame: pd.DataFrame) -> Events:
    """A frame may lack columns that nothing reads. Its filters compare numbers as numbers."""
    named = {upper(str(name)): values for name, values in frame.items()}
    given = {
        label: named[name]
        for column in model.columns
        for name in column.labels
        if name in named
        for label in column.labels
    }

    def holds(condition: Condition, rows: Index) -> Flags:
        if condition.label not in given:
            return np.full(len(rows), condition.accepts)
        values, number = given[condition.label].iloc[rows], parse_number(condition.value)
        compare = COMPARE[condition.operator]
        if number is None:
            return np.asarray(
                compare(values.astype(str).to_numpy(object), condition.value), dtype=bool
            )
        return np.asarray(compare(pd.to_numeric(values.fillna(0), errors="coerce"), number))

    rows = _filtered(options, np.arange(len(frame)), holds)
    items = {
        label: _frame_numbers(given[label].iloc[rows], label, rows)
        for label in model.data_items
        if label in given
    }
    if not items or not len(rows):
        raise InputError("the data frame has no kept rows, or no column that $INPUT names")
    return Events(model, items, "<frame>", rows + 1)


def _frame_numbers(values: "pd.Series[Any]", label: str, rows: Index) -> Array:
    filled = values.fillna(0) if values.dtype.kind in "if" else values.astype(object)
    filled = filled.where(filled.notna() & (filled != "."), 0)
    numbers: Array = pd.to_numeric(filled, errors="coerce").to_numpy(np.float64)
    for at in np.flatnonzero(~np.isfinite(numbers))[:1]:
        cause = f"{label} is '{values.iloc[at]}', which is not a number"
        raise InputError(f"<frame>:{rows[at] + 1}: {cause}")
    return numbers
