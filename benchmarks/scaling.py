"""Every command and Python function on a small input, and at ten times the usual size.

usage: python benchmarks/scaling.py        prints Markdown tables
"""

import os
import resource
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from importlib.util import find_spec
from pathlib import Path

import large_inputs as large
from processes import NMGEN, duration, median, peak_mebibytes, print_heading, print_row, run

# Each runs in a folder that `prepare` has filled.
COMMANDS = {
    "lint": "lint run1.mod",
    "lint FOLDER": "lint models",
    "rule": "rule missing-else",
    "inspect": "inspect run1.mod",
    "emit boxcox": "emit boxcox run1.mod --eta 1",
    "emit logit": "emit logit --param V --eta 2",
    "emit --spec": "emit --spec edits.toml run1.mod",
    "emit all": "emit all run1.mod -o candidates --diff",
    "emit prior": "emit prior run1.mod --param CL --median 4 --gsd 2",
    "prior": "prior lognormal --median 4 --gsd 2",
    "prior show": "prior show prior.mod",
    "eval": "eval run1.mod --etas zero --columns ID,TIME,IPRED",
    "eval --ofv": "eval run1.mod --ofv",
    "fit": "fit run1.mod",
    "screen": "screen run1.mod --transform boxcox --jobs 1",
    "calibrate": "calibrate run1.mod --transform boxcox --eta 1 --replicates 2 --jobs 1",
    "calibrate --subjects": "calibrate --subjects 100 --replicates 20 --jobs 1",
    "compare": "compare base.ext runs",
    "shape": "shape boxcox --shape -1.58 --omega 0.088",
    "shape MODEL": "shape runs/run1.mod",
    "shape --plot": "shape boxcox --shape -1.58 --omega 0.088 --plot shape.png --force",
}
FUNCTIONS = {
    "lint": "lint('run1.mod')",
    "inspect": "inspect('run1.mod')",
    "emit boxcox": "emit('run1.mod', transform('boxcox', eta=1))",
    "emit logit": "emit_block(transform('logit', param='V', eta=2))",
    "emit --spec": "read_spec('edits.toml')",
    "emit all": "emit_all('run1.mod', 'candidates')",
    "emit prior": "emit('run1.mod', prior(param='CL', median=4, gsd=2))",
    "prior": "prior(median=4, gsd=2)",
    "prior show": "read_priors('prior.mod')",
    "eval": "predict('run1.mod', 'ID,TIME,IPRED', etas='zero')",
    "eval --ofv": "ofv('run1.mod')",
    "fit": "fit('run1.mod')",
    "screen": "screen('run1.mod', transforms=['boxcox'], jobs=1)",
    "calibrate": "calibrate('run1.mod', transforms=['boxcox'], etas=[1], replicates=2, jobs=1)",
    "calibrate --subjects": "calibrate(subjects=100, replicates=20, jobs=1)",
    "compare": "compare('base.ext', 'runs')",
    "shape": "shape('boxcox', -1.58, omega=0.088)",
    "shape MODEL": "shapes_of('runs/run1.mod')",
    "shape --plot": "plot_shapes([shape('boxcox', -1.58, omega=0.088)])",
}
WITHOUT_A_COMMAND = ("read('run1.mod')", "parse(TEXT)", "transform('boxcox')")
CALLER = """
import collections.abc, sys, time, nmgen
class Names(dict):
    def __missing__(self, name): return getattr(nmgen, name)
names = Names(TEXT=open('run1.mod').read())
for _ in range(2):
    start = time.perf_counter()
    result = eval(sys.argv[1], {}, names)
    if isinstance(result, collections.abc.Iterator):
        list(result)
print(time.perf_counter() - start)
"""
PRIOR = "$PRIOR NWPRI\n$THETAP 4 FIX\n$THETAPV 1 FIX\n$ESTIMATION"
SPEC = '[[transform]]\nkind = "boxcox"\neta = 1\n'
ON_A_STREAM = ("lint", "inspect", "emit boxcox", "emit prior", "prior show", "eval", "eval --ofv")
ON_RUNS = ("compare", "shape MODEL")
ON_DATA = ("eval", "eval --ofv")


def prepare(
    folder: Path,
    stream: str = large.RUN1,
    subjects: int = 100,
    data: str | None = None,
    files: int = 1,
    runs: int = 0,
    options: str = "",
) -> None:
    """`options` are added to every command that is timed in the folder."""
    (folder / "models").mkdir(parents=True)
    (folder / "run1.mod").write_text(stream)
    (folder / "prior.mod").write_text(stream.replace("$ESTIMATION", PRIOR))
    (folder / "oral.csv").write_text(data or large.data_of(subjects))
    (folder / "edits.toml").write_text(SPEC)
    (folder / "options").write_text(options)
    for n in range(files):  # no two alike
        text = stream.replace("/70", f"/70.{n}").replace("(0,4)", f"(0,4.{n})")
        (folder / "models" / f"run{n}.mod").write_text(text.replace("sdtab1", f"sdtab{n}"))
    if runs:  # in another process, for those that this one starts begin with its peak memory
        run(sys.executable, large.__file__, folder / "run1.mod", runs, subjects)


def days(stream: str, count: int, subjects: int = 100, is_written_out: bool = True) -> dict:
    return {"stream": stream, "data": large.data_of_days(subjects, count, is_written_out)}


# What grows, its usual size, the arguments of `prepare` for a size, and the commands to time.
GROWTH: list[tuple[str, int, Callable[[int], dict], tuple[str, ...]]] = [
    ("lines", 1000, lambda n: {"stream": large.with_lines(n)}, ON_A_STREAM),
    ("THETAs", 50, lambda n: {"stream": large.with_thetas(n), "runs": 1}, ON_A_STREAM + ON_RUNS),
    ("rows of a BLOCK", 5, lambda n: {"stream": large.with_block(n)}, ON_A_STREAM),
    ("IFs in a row", 20, lambda n: {"stream": large.with_ifs(n)}, ON_A_STREAM),
    ("ETAs", 5, lambda n: {"stream": large.with_etas(n)}, ("emit all", "eval --ofv")),
    ("ETAs", 2, lambda n: {"stream": large.with_etas(n)}, ("fit",)),
    ("ETAs", 2, lambda n: {"stream": large.with_etas(n), "options": "--eta 1"}, ("screen",)),
    ("occasions", 3, lambda n: days(large.with_occasions(n), n), ON_DATA),
    ("compartments", 2, lambda n: {"stream": large.with_compartments(n)}, ON_DATA),
    ("doses by ADDL", 70, lambda n: days(large.WITH_ADDL, n, 100, False), ON_DATA),
    ("records a subject", 100, lambda n: days(large.RUN1, n // 4, 20), ON_DATA),
    ("records in a running sum", 100, lambda n: days(large.with_a_sum(), n // 4, 20), ON_DATA),
    ("files", 500, lambda n: {"files": n}, ("lint FOLDER",)),
    ("runs", 10, lambda n: {"runs": n}, ("compare",)),
    ("subjects", 100, lambda n: {"subjects": n}, (*ON_DATA, "fit", "screen", "calibrate")),
    ("subjects", 1000, lambda n: {"subjects": n, "runs": 1}, ON_RUNS),
    ("subjects", 50, lambda n: {"options": f"--subjects {n}"}, ("calibrate --subjects",)),
    ("replicates", 50, lambda n: {"options": f"--replicates {n}"}, ("calibrate --subjects",)),
]


def in_one_process(name: str, *folders: str) -> None:
    """Print the time of a command in each folder, and how far the peak memory has risen by then."""
    from nmgen.__main__ import main as program

    for folder in folders:
        sys.argv[1:] = shlex.split(f"{COMMANDS[name]} {Path(folder, 'options').read_text()}")
        with chdir(folder), Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
            start = time.perf_counter()
            status = program()
        if status > name.startswith("lint"):
            sys.exit(status)
        print(time.perf_counter() - start, peak_mebibytes(resource.getrusage(resource.RUSAGE_SELF)))


def second_call(call: str, folder: Path) -> tuple[str, str]:
    seconds = float(run(sys.executable, "-c", CALLER, call, folder=folder).output)
    return f"`{call.partition('(')[0]}`", duration(seconds)


def print_small(folder: Path) -> None:
    print_heading("Command", "Whole process", "Python function", "Second call")
    for name, command in COMMANDS.items():
        if name == "lint FOLDER" or (name == "shape --plot" and not find_spec("matplotlib")):
            continue
        cost = median(run(*NMGEN, *shlex.split(command), folder=folder) for _ in range(2))
        cells = second_call(FUNCTIONS[name], folder) if name in FUNCTIONS else ("", "")
        print_row(f"`{name}`", cost, *cells)
    for call in WITHOUT_A_COMMAND:
        print_row("", "", *second_call(call, folder))


def print_growth(top: Path) -> None:
    print_heading("Input", "Command", "Usual size", "Ten times that", "Growth in time")
    for row, (what, size, arguments, names) in enumerate(GROWTH):
        folders = [top / f"{row}-{n}" for n in (size, 10 * size)]
        for folder, n in zip(folders, (size, 10 * size), strict=True):
            prepare(folder, **arguments(n))
        for name in names:
            output = run(sys.executable, __file__, name, top / "small", *folders).output
            _, floor, usual, usual_peak, tenfold, tenfold_peak = map(float, output.split())
            print_row(
                f"{size:,} and {10 * size:,} {what}" if name == names[0] else "",
                f"`{name}`",
                f"{duration(usual)}, +{usual_peak - floor:.0f} MiB",
                f"{duration(tenfold)}, +{tenfold_peak - floor:.0f} MiB",
                f"{tenfold / usual:.1f}",
            )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        prepare(top / "small", subjects=20, runs=1)
        prepare(top / "usual", runs=1)
        print_small(top / "usual")
        print()
        print_growth(top)


if __name__ == "__main__":
    in_one_process(*sys.argv[1:]) if sys.argv[1:] else main()
