"""nmgen and Pharmpy as whole processes, in turns, on the same files. Prints Markdown tables.

usage: python benchmarks/side_by_side.py PYTHON_WITH_PHARMPY
"""

import argparse
from pathlib import Path

from large_inputs import EXAMPLES
from processes import NMGEN, Cost, median, print_heading, print_row, run

CORPUS = EXAMPLES.parents[1] / "shared" / "corpus" / "accepted"
MODEL = EXAMPLES / "run1.mod"

PHARMPY_TRANSFORMS = """
import sys
from pharmpy.modeling import read_model, transform_etas_boxcox
model = read_model(sys.argv[1])
print(transform_etas_boxcox(model, model.random_variables.etas.names[:1]).code)
"""
PHARMPY_READS = """
import sys, time
from pharmpy.modeling import read_model
start, refused = time.perf_counter(), 0
for path in sys.argv[1:]:
    try:
        read_model(path)
    except Exception:
        refused += 1
print(refused, time.perf_counter() - start)
"""


def in_turns(ours: tuple, theirs: tuple, rounds: int) -> tuple[Cost, Cost]:
    """The median cost of each. nmgen's runs are short, so it has three to each of Pharmpy's."""
    nmgen, pharmpy = [], []
    for _ in range(rounds):
        nmgen += [run(*NMGEN, *ours, worst_status=ours[0] == "lint") for _ in range(3)]
        pharmpy.append(run(*theirs))
    return median(nmgen), median(pharmpy)


def print_pair(work: str, ours: Cost, theirs: Cost) -> None:
    speed, memory = theirs.seconds / ours.seconds, ours.mebibytes / theirs.mebibytes
    print_row(work, ours, theirs, f"{speed:.1f}", f"{memory:.0%}")


def line_count(path: Path) -> int:
    return len(path.read_bytes().splitlines())


def compare_with_pharmpy(python: str, streams: list[Path]) -> None:
    emit = ("emit", "boxcox", MODEL, "--eta", 1)
    transforms, reads = (python, "-c", PHARMPY_TRANSFORMS), (python, "-c", PHARMPY_READS)
    in_turns(emit, (*transforms, MODEL), 1)  # writes the bytecode of both
    print_heading("Work", "nmgen", "Pharmpy", "Times as fast", "Share of the memory")
    print_pair("`emit boxcox` on one model", *in_turns(emit, (*transforms, MODEL), 3))
    print_pair("`lint` on one model", *in_turns(("lint", MODEL), (*reads, MODEL), 3))
    if streams:
        ours, theirs = in_turns(("lint", CORPUS), (*reads, *streams), 3)
        print_pair(f"`lint` on {len(streams)} public streams", ours, theirs)
        lines, (refused, reading) = sum(map(line_count, streams)), theirs.output.split()[-2:]
        print(
            f"\nThe streams have {lines:,} lines. nmgen checks {lines / ours.seconds:,.0f} a second"
            f" and Pharmpy reads {lines / theirs.seconds:,.0f}\n"
            f"({lines / float(reading):,.0f} without its start-up). It gives up on {refused} files."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("python", help="the Python of an environment that has pharmpy-core")
    streams = sorted(CORPUS.glob("*"))
    compare_with_pharmpy(parser.parse_args().python, streams)


if __name__ == "__main__":
    main()
