"""Each subject's ETAs, from a run's .phi file."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmgen.errors import InputError
from nmgen.evaluate.jets import Array
from nmgen.files.tables import last_step

_PRINTED = 1e-4  # long IDs are rounded in some formats


class Individuals(NamedTuple):
    """The last estimation step of a run's first problem, with a row for each subject."""

    values: Array  # a column for each ETA
    has_mu: bool  # the values are PHI = MU + ETA
    method: str


def read_individuals(path: Path, ids: Array | None, eta_count: int) -> Individuals:
    """The contents of a .phi file, which must be for this many ETAs, and any subjects given."""
    table = last_step(path, "SUBJECT_NO", "a .phi")
    rows = np.array(table.rows)
    prefix = "PHI(" if "PHI(1)" in table.names else "ETA("
    count = sum(name.startswith(prefix) for name in table.names)
    names = ["ID", *(f"{prefix}{index})" for index in range(1, eta_count + 1))]
    if count != eta_count or not set(names) <= set(table.names):
        difference = f"it has {count} ETAs and the stream has {eta_count}"
        raise InputError(f"{path} belongs to another model: {difference}")
    columns = rows[:, [table.names.index(name) for name in names]]
    if ids is not None:
        _require_subjects(path, columns[:, 0], ids)
    if not np.isfinite(columns).all():
        raise InputError(f"{path} has ETAs that are not numbers, so the run failed")
    return Individuals(columns[:, 1:], prefix == "PHI(", table.method)


def _require_subjects(path: Path, found: Array, ids: Array) -> None:
    shared = min(len(found), len(ids))
    slack = np.where(np.abs(ids[:shared]) < 1e5, 1e-9, _PRINTED) * np.abs(ids[:shared])
    for at in np.flatnonzero(np.abs(found[:shared] - ids[:shared]) > slack)[:1]:
        difference = (
            f"subject {at + 1} has ID {found[at]:.12g} there and {ids[at]:.12g} in the data"
        )
        raise InputError(f"{path} belongs to other data: {difference}")
    if len(found) != len(ids):
        cause = "is cut short, or belongs" if len(found) < len(ids) else "belongs"
        counts = f"it has {len(found)} subjects and the data have {len(ids)}"
        raise InputError(f"{path} {cause} to other data: {counts}")
