"""The data records that a model runs over, grouped into subjects."""

from collections.abc import Mapping
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nmgen.errors import InputError
from nmgen.evaluate.jets import Array, Plain
from nmgen.model.model import Model

Index: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]

_HIDDEN = (100, 101)  # values of MDV that keep a record out of estimation


def run_starts(values: Array) -> Flags:
    """True where a value differs from the one before it."""
    return np.concatenate(([True], values[1:] != values[:-1]))


def expand(counts: Index) -> tuple[Index, Index]:
    """For groups of these sizes, each member's group and its place in that."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


class Events:
    """Data items by label, each with a value for every record.

    A subject is a run of records with one ID. `name` and `lines` place a record in messages,
    and `empty` has the lines on which each covariate had no value.
    With PREDPP, EVID and MDV are derived if they are not given.
    """

    def __init__(
        self,
        model: Model,
        items: Mapping[str, Array],
        name: str = "<data>",
        lines: Index | None = None,
        is_first: Flags | None = None,
        empty: Mapping[str, Index] | None = None,
    ) -> None:
        self.model = model
        self.name = name
        self._empty = empty or {}
        self.notes: list[str] = []
        self.items = {label: np.asarray(values, np.float64) for label, values in items.items()}
        for label, values in list(self.items.items()):
            if label in model.data_items:
                self.items.update(dict.fromkeys(model.data_items[label].labels, values))
        self.size = len(next(iter(self.items.values())))
        self.lines = np.arange(1, self.size + 1) if lines is None else lines
        self.is_first = run_starts(self.item("ID")) if is_first is None else is_first
        self.firsts = np.flatnonzero(self.is_first)  # each subject's first record
        self.subject = np.cumsum(self.is_first) - 1  # each record's subject
        self.subject_count = len(self.firsts)
        if model.structure is not None:
            self._derive_event_items()

    def _derive_event_items(self) -> None:
        if "EVID" not in self.items:
            is_dose = (self.item("AMT") != 0) | (self.item("RATE") != 0) | (self.item("SS") != 0)
            self.items["EVID"] = np.where(is_dose, 1.0, np.where(self.item("MDV") == 1, 2.0, 0.0))
        if "MDV" not in self.items:
            self.items["MDV"] = (self.items["EVID"] != 0).astype(np.float64)

    def item(self, label: str) -> Array:
        """An item's values, which are 0 if the data lack it."""
        return self.items[label] if label in self.items else np.zeros(self.size)

    @property
    def ids(self) -> Array:
        return self.item("ID")[self.firsts]

    @cached_property
    def observations(self) -> Index:
        """The records that count toward the objective function."""
        return np.flatnonzero(self.item("MDV") == 0)

    @property
    def columns_read(self) -> set[str]:
        """The labels of the items that NONMEM or the code reads."""
        roles = {column.role for column in self.model.data_items.values()}
        return {label for label in self.items if label in roles or label in self.model.flow.uses}

    def place(self, record: int) -> str:
        return f"{self.name}:{self.lines[record]}"

    def reject(self, faulty: Flags, cause: str) -> None:
        """Raise an error for the first faulty record, if there is one."""
        if faulty.any():
            raise InputError(f"{self.place(int(faulty.argmax()))}: {cause}")

    def failure(self, record: int, cause: str) -> InputError:
        """The error for a record at which the code fails. An empty covariate may be why."""
        for label, lines in self._empty.items():
            if self.lines[record] in lines:
                cause += f"; {label} is empty here, and is read as {self.items[label][record]:g}"
        return InputError(f"{self.place(record)}: {cause}")

    def with_items(self, changes: Mapping[str, Plain]) -> "Events":
        """The same records with other values of some items, such as a simulated DV."""
        model = self.model
        known = [model.data_items[label] for label in changes if label in model.data_items]
        replaced = {label for column in known for label in column.labels}
        items = {label: values for label, values in self.items.items() if label not in replaced}
        items |= {label: np.broadcast_to(values, self.size) for label, values in changes.items()}
        empty = {label: lines for label, lines in self._empty.items() if label not in replaced}
        return Events(model, items, self.name, self.lines, self.is_first, empty)

    def of_subjects(self, subjects: Index) -> "Events":
        """The records of these subjects. One that is named several times is replicated."""
        if self.size == self.subject_count:
            return self.of_records(subjects, np.ones(len(subjects), bool))
        group, place = expand(np.diff(self.firsts, append=self.size)[subjects])
        return self.of_records(self.firsts[subjects][group] + place, place == 0)

    def for_estimation(self) -> "Events":
        """Without the records that MDV hides. A subject's only records stay, to keep the count."""
        shown = ~np.isin(self.item("MDV"), _HIDDEN)
        shown |= ~np.logical_or.reduceat(shown, self.firsts)[self.subject]
        if shown.all():
            return self
        return self.of_records(np.flatnonzero(shown), run_starts(self.subject[shown] * 1.0))

    def of_records(self, records: Index, is_first: Flags) -> "Events":
        """These records. `is_first` marks those that start a subject."""
        items = {label: values[records] for label, values in self.items.items()}
        return Events(self.model, items, self.name, self.lines[records], is_first, self._empty)
