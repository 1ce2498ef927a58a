"""Linting files, folders and texts."""

import gc
import os
import signal
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from nmgen.errors import InputError
from nmgen.linting.engine import check
from nmgen.linting.fixing import apply_fixes
from nmgen.linting.settings import Choice, Settings
from nmgen.syntax.diagnostics import Diagnostic
from nmgen.syntax.source import Source, encode
from nmgen.syntax.stream import Stream, parse, read
from nmgen.writing import write_atomically

Fixes = Literal["none", "safe", "unsafe"]
Lintable = Stream | str | os.PathLike[str]

_SUFFIXES = (".mod", ".ctl")
# Compiled Fortran modules of gfortran before 4.9 and since; others' hold NUL bytes. Go's go.mod.
_NOT_STREAMS = (b"GFORTRAN module", b"\x1f\x8b", b"module ")
_FILES_PER_PROCESS = 20  # fewer do not repay the start of a process


class Report(NamedTuple):
    """The outcome for one file."""

    findings: list[Diagnostic]
    before: Source | None = None  # these two are there if a fix was made
    after: Source | None = None
    fixed: int = 0
    failure: str | None = None  # why it could not be read or written


def lint(
    *sources: Lintable,
    select: str | Iterable[str] | None = None,
    ignore: str | Iterable[str] = (),
    jobs: int = 1,
) -> list[Diagnostic]:
    """The findings in files, folders, parsed streams, and strings of several lines.

    For text that is not saved, pass `nmgen.parse(text, path)`: include files, the data file and
    `nmgen.toml` are sought from `path`. A file that cannot be read raises `InputError`.
    """
    findings = []
    for report in lint_all(sources, Settings(select, ignore), jobs=jobs):
        if report.failure:
            raise InputError(report.failure)
        findings += report.findings
    return findings


def lint_all(
    sources: Iterable[Lintable],
    settings: Settings,
    fixes: Fixes = "none",
    write: bool = False,
    jobs: int | None = None,
) -> list[Report]:
    """A report for each stream, in order. With `write`, fixed files are saved."""
    found = _streams(sources, settings)
    paths = [(s.path or Path("-")) if isinstance(s, Stream) else s for s in found]
    choices = [settings.choice(path) for path in paths]
    work = partial(_report, fixes=fixes, write=write)
    workers = min(jobs or _cores(), len(found) // _FILES_PER_PROCESS)
    if workers < 2 or any(isinstance(source, Stream) for source in found):
        return list(map(work, found, choices))
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=gc.get_threshold())
    try:
        return list(pool.map(work, found, choices, chunksize=8))
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(*gc_threshold: int) -> None:
    gc.set_threshold(*gc_threshold)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all


def _cores() -> int:
    """Those that this process may use, which on a cluster are fewer than the machine's."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, 61)  # Windows allows no more


def _streams(sources: Iterable[Lintable], settings: Settings) -> list[Stream | Path]:
    """Folders give way to their files, and no file is there twice."""
    found: dict[object, Stream | Path] = {}
    for source in sources:
        source = parse(source) if isinstance(source, str) and "\n" in source else source
        if isinstance(source, Stream):
            found[source] = source
            continue
        path = Path(source)
        for file in _files_in(path, settings) if os.path.isdir(path) else [path]:  # noqa: PTH112
            found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def _files_in(top: Path, settings: Settings) -> Iterator[Path]:
    shut: list[OSError] = []
    for folder, inner, names in os.walk(top, onerror=shut.append):
        config = settings.config(Path(folder))
        inner[:] = sorted(n for n in inner if n[0] != "." and not config.excludes(Path(folder, n)))
        for name in sorted(names):
            path = Path(folder, name)
            is_stream = name.lower().endswith(_SUFFIXES) and not config.excludes(path)
            if is_stream and not _is_something_else(path):
                yield path
    yield from (Path(error.filename) for error in shut)  # to be reported as unreadable


def _is_something_else(path: Path) -> bool:
    try:
        if not path.is_file():
            return path.exists()  # a broken link is reported
        with path.open("rb") as file:
            start = file.read(512)
    except OSError:
        return False
    is_binary = b"\0" in start and b"$PRO" not in start.replace(b"\0", b"").upper()
    return start.startswith(_NOT_STREAMS) or (is_binary and start[:2] != b"\xff\xfe")


def _report(source: Stream | Path, choice: Choice, fixes: Fixes, write: bool) -> Report:
    def findings_in(stream: Stream) -> list[Diagnostic]:
        return [d for d in check(stream, choice.rules) if choice.shows(d.rule, d.severity)]

    try:
        stream = source if isinstance(source, Stream) else read(source)
        if fixes == "none":
            return Report(findings_in(stream))
        fixed, findings, count = apply_fixes(stream, findings_in, fixes == "unsafe")
    except InputError as error:
        return Report([], failure=str(error))
    if not count:
        return Report(findings)
    if write and isinstance(source, Path):
        try:
            write_atomically(source, encode(fixed.source.text), overwrite=True)
        except InputError as error:
            return Report(findings_in(stream), failure=str(error))
    return Report(findings, stream.source, fixed.source, count)
