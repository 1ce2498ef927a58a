"""A finished NONMEM run, from whichever of its files are there."""

import math
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from nmgen.errors import InputError
from nmgen.estimate.coordinates import is_in_band
from nmgen.estimate.sources import read_events
from nmgen.evaluate.events import Events
from nmgen.files.estimates import matched, read_estimates
from nmgen.files.listing import read_listing
from nmgen.files.tables import Table, last_step
from nmgen.model.model import Model
from nmgen.model.parameters import RandomEffect
from nmgen.syntax.stream import parse, read

STREAMS = (".mod", ".ctl", ".con", ".nmctl")
LISTINGS = (".lst", ".res", ".out", ".nmlst")

_AS_GOOD_AS_ZERO = 1e-5


class Unfinished(InputError):
    """A run has no result, or none yet."""


def runs_in(folder: Path) -> list[Path]:
    """One file of each run in a folder: its stream, or else its .ext or .lst."""
    ranks = (*STREAMS, ".ext", ".lst")
    files = [path for path in folder.iterdir() if path.suffix.lower() in ranks and path.is_file()]
    files.sort(key=lambda path: ranks.index(path.suffix.lower()), reverse=True)
    return sorted({path.stem: path for path in files if not path.name.startswith(".")}.values())


class Run:
    """`path` is its .ext, its listing or its stream. The others are sought under the same name."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"cannot read {path}: there is no such file")
        self.path = path
        self.name = str(path.with_suffix(""))
        suffix = path.suffix.lower()
        self._ext = self._file(".ext")
        listing = self._file(*LISTINGS) if suffix in (".ext", *STREAMS) else path
        if not self._ext and not listing:
            raise Unfinished(f"{path} has no .ext or listing beside it: it has not been run")
        try:
            self.estimates = read_estimates(self._ext) if self._ext else None
            self.listing = read_listing(listing) if listing and not self._ext else None
        except InputError as error:
            raise Unfinished(str(error)) from None
        if listing and self.estimates:
            self._add_listing(listing)
        result = self.estimates or self.listing
        assert result is not None
        self.ofv, self.theta = result.ofv, result.theta
        self.method = result.method or (self.listing.method if self.listing else "")
        if not math.isfinite(self.ofv) or abs(self.ofv) > 1e100 or self.ofv == 0:
            raise Unfinished(f"{path} has no OFV to compare: NONMEM gives {self.ofv:g}")
        self.model = self._read_model()

    def _file(self, *suffixes: str) -> Path | None:
        if self.path.suffix.lower() in suffixes:
            return self.path
        spellings = (spelling for suffix in suffixes for spelling in (suffix, suffix.upper()))
        return next((p for p in map(self.path.with_suffix, spellings) if p.is_file()), None)

    def _add_listing(self, path: Path) -> None:
        assert self.estimates is not None
        try:
            self.listing = read_listing(path)
        except InputError:
            if path == self.path:
                raise
            return  # a file of that name may be a scheduler's log
        if abs(self.listing.ofv - self.estimates.ofv) > 0.01:
            values = f"their OFVs are {self.listing.ofv:.3f} and {self.estimates.ofv:.3f}"
            raise InputError(f"{path} and {self._ext} are not of the same run: {values}")

    def _read_model(self) -> Model | None:
        """The listing's echo is what ran. The stream may have been edited since."""
        path, echo = self._file(*STREAMS), self.listing and self.listing.stream
        stream = parse(echo, path or self.path) if echo else None
        if path and (stream is None or stream.diagnostics):
            stream = read(path)
        if stream is None:
            return None
        model = Model.load(stream)
        if self.estimates and self._ext:
            matched(self.estimates, model, self._ext)
        return model

    @property
    def converged(self) -> bool | None:
        """None if the files do not say."""
        if self.listing and self.listing.converged is not None:
            return self.listing.converged
        code = self.estimates.termination if self.estimates else None
        return None if code is None else code == 0

    @property
    def termination(self) -> str:
        if self.listing and self.listing.termination:
            return self.listing.termination
        return f"termination code {self.estimates and self.estimates.termination}"

    @property
    def objective_name(self) -> str:
        return self.estimates.objective_name if self.estimates else ""

    @cached_property
    def events(self) -> Events | None:
        """The data as they are now, if they can be read."""
        with suppress(InputError):
            return read_events(self.model) if self.model else None
        return None

    @cached_property
    def _phi(self) -> Table | None:
        path = self._file(".phi")
        with suppress(InputError):
            return last_step(path, "SUBJECT_NO", "a .phi") if path else None
        return None

    def _phi_column(self, name: str) -> list[float]:
        return self._phi.column(name) if self._phi and name in self._phi.names else []

    @property
    def ids(self) -> list[float]:
        """The subjects that the run had. Empty without a .phi."""
        return self._phi_column("ID")

    def count_at_zero(self, eta: int) -> int | None:
        """How many subjects' estimates of an ETA have not left 0, if a .phi says."""
        values = self._phi_column(f"ETA({eta})")
        return sum(abs(value) < _AS_GOOD_AS_ZERO for value in values) if values else None

    @property
    def subjects(self) -> int | None:
        if self.listing and self.listing.subjects:
            return self.listing.subjects
        if self.ids:
            return len(self.ids)
        return self.events.subject_count if self.events else None

    @property
    def free_by_stream(self) -> int | None:
        """How many parameters were estimated."""
        if self.model is None or self.model.problem.has("MSFI"):
            return None
        thetas = sum(not theta.fixed for theta in self.model.thetas)
        return thetas + _free(self.model.etas) + _free(self.model.parameters.epsilons)

    @property
    def free_by_ext(self) -> int | None:
        return self.estimates.free if self.estimates else None


def _free(effects: list[RandomEffect]) -> int:
    own = [one for one in effects if not one.fixed and one.leader == one.index]
    return sum(
        is_in_band(one, distance)
        for one in own
        for distance in range(one.index - (one.block.first if one.block else one.index) + 1)
    )
