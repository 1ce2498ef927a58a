"""Try the paper's transforms on each ETA of each accepted public stream, and count the outcomes.

python benchmarks/emit_corpus.py [--list]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import nmgen
from nmgen.model.model import Model

ACCEPTED = sorted(Path(__file__).resolve().parents[2].glob("shared/corpus/accepted/*.mod"))


def outcomes(path):
    """A (file, ETA, outcome, detail, worst error) for each attempt."""
    stream = nmgen.read(path)
    rows = []
    for eta in Model(stream).etas:
        for kind in ("logit", "boxcox", "heavy-tail"):
            try:
                (check,) = nmgen.emit(stream, nmgen.transform(kind, eta=eta.index)).checks
                gaps = "; ".join(check.not_evaluated)
                row = ("checked, with gaps" if gaps else "checked", gaps, check.worst_error)
            except nmgen.Refusal as refusal:
                row = (f"refused: {refusal.reason}", refusal.diagnostic.message, 0)
            except nmgen.NmgenError as error:
                row = (type(error).__name__, str(error).splitlines()[0], 0)
            rows.append((path.name, eta.index, *row))
    return rows


def tally(outcomes_of):
    """The rows of every stream. The third column, the outcome, is counted and printed."""
    with ProcessPoolExecutor() as pool:
        rows = [row for found in pool.map(outcomes_of, ACCEPTED) for row in found]
    for outcome, count in Counter(row[2] for row in rows).most_common():
        streams = len({row[0] for row in rows if row[2] == outcome})
        print(f"{count:6} attempts in {streams:3} streams  {outcome}")
    return rows


if __name__ == "__main__":
    rows = tally(outcomes)
    print(f"{len(rows):6} in all; worst relative error {max(row[4] for row in rows):.1e}")
    if "--list" in sys.argv:
        for name, outcome, detail in sorted(
            {(r[0], r[2], r[3]) for r in rows if r[2] != "checked"}
        ):
            print(name, outcome, detail, sep="\t")
