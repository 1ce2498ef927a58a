"""Long work as tasks: shared among processes, with progress shown and finished tasks kept."""

import hashlib
import json
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nmgen.errors import InputError
from nmgen.writing import write_atomically

PROGRESS_FORMAT = 1

Task = Callable[[], Any]  # it must pickle, and give what JSON can hold


def digest(*parts: object) -> str:
    """A name for some numbers, text, arrays and containers of them, the same on every machine."""

    def plain(part: object) -> object:
        if isinstance(part, np.ndarray):
            return part.shape, hashlib.sha256((part + 0.0).astype("<f8").tobytes()).hexdigest()
        raise TypeError(f"no digest for a {type(part).__name__}")

    return hashlib.sha256(json.dumps(parts, default=plain).encode()).hexdigest()[:32]


@cache
def _program() -> str:
    """Results of another version of the code are not resumed from."""
    files = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])


@dataclass
class Work:
    """How to run tasks. `jobs` is a number of processes, or None for all that joblib has."""

    jobs: int | None = None
    folder: Path | None = None  # for the results of finished tasks, until all are done
    progress: bool = False
    say: Callable[[str], None] = print

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError("the number of jobs must be at least 1")

    def run(self, tasks: Sequence[Task], key: str, is_brief: bool = False) -> list[Any]:
        """The tasks' results, in order. `key` must change with anything that they depend on.

        Brief work stays in this process, since starting others would take longer.
        """
        key = digest(key, len(tasks), _program()) if self.folder else key
        results = dict(self._kept(key, len(tasks)))
        if results:
            self.say(f"resuming: {len(results)} of {len(tasks)} parts are in {self.folder}")
        left = [(number, task) for number, task in enumerate(tasks) if number not in results]
        jobs = 1 if len(left) < 2 or (is_brief and self.jobs is None) else self.jobs or -1
        try:
            for number, result in self._shown(_finish(left, jobs), len(results), len(tasks)):
                results[number] = result
                self._keep(key, number, result)
        except KeyboardInterrupt:
            if self.folder and results:
                self.say(f"the same command resumes from the {len(results)} parts in {self.folder}")
            raise
        self._discard(key, len(tasks))
        return [results[number] for number in range(len(tasks))]

    def _shown(self, finished: Iterator[Any], done: int, total: int) -> Iterable[Any]:
        return _progress_bar(finished, total=total, initial=done) if self.progress else finished

    def _kept(self, key: str, count: int) -> Iterator[tuple[int, Any]]:
        for number in range(count if self.folder else 0):
            with suppress(OSError, ValueError, KeyError, TypeError):  # such a part is done again
                kept = json.loads(self._path(key, number).read_bytes())
                if (kept["format"], kept["key"], kept["part"]) == (PROGRESS_FORMAT, key, number):
                    yield number, kept["result"]

    def _keep(self, key: str, number: int, result: Any) -> None:
        if self.folder is None:
            return
        kept = {"format": PROGRESS_FORMAT, "key": key, "part": number, "result": result}
        try:
            write_atomically(self._path(key, number), json.dumps(kept).encode(), overwrite=True)
        except InputError as error:
            self.say(f"warning: {error}, so this work cannot be resumed")
            self.folder = None

    def _discard(self, key: str, count: int) -> None:
        if self.folder:
            with suppress(OSError):
                for number in range(count):
                    self._path(key, number).unlink(missing_ok=True)
                self.folder.rmdir()  # only if it is empty

    def _path(self, key: str, number: int) -> Path:
        return Path(self.folder or "", f"{key}-{number}.json")


@contextmanager
def iteration_counter(is_shown: bool) -> Iterator[Callable[[float], None] | None]:
    """Shows the progress of one fit, if it is told the OFV after each iteration."""
    if not is_shown:
        yield None
        return
    with _progress_bar(unit=" iterations") as bar:

        def watch(ofv: float) -> None:
            bar.set_postfix_str(f"OFV {ofv:.2f}", refresh=False)
            bar.update()

        yield watch


def _progress_bar(items: Iterable[Any] | None = None, **options: Any) -> Any:
    """It appears only once the work has proved long, and is written seldom to a log."""
    from tqdm import tqdm

    is_log = not sys.stderr.isatty()
    options = {"unit": "part", "mininterval": 15 if is_log else 0.2, "maxinterval": 60} | options
    return tqdm(items, desc="nmgen", delay=2, leave=is_log, smoothing=0, **options)


def _numbered(number: int, task: Task) -> tuple[int, Any]:
    return number, task()


def _finish(tasks: list[tuple[int, Task]], jobs: int) -> Iterator[tuple[int, Any]]:
    if jobs == 1:
        return (_numbered(*pair) for pair in tasks)
    from joblib import Parallel, delayed  # type: ignore[import-untyped]

    parallel = Parallel(jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    with _ignoring_ctrl_c():  # workers inherit this as they start; the parent answers for all
        finished: Iterator[tuple[int, Any]] = parallel(delayed(_numbered)(*pair) for pair in tasks)
    return finished


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)  # None if it was not set from Python, as under R
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
