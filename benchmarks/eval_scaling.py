"""Time and memory of `nmgen eval` as the data grow, and its speed beside record-by-record loops.

usage: python benchmarks/eval_scaling.py
"""

import math
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np
from large_inputs import EXAMPLES, data_of

from nmgen.estimate.objective import Objective
from nmgen.evaluate.engine import Engine
from nmgen.evaluate.evaluator import Evaluator
from nmgen.evaluate.events import Events
from nmgen.evaluate.plan import Plan
from nmgen.evaluate.values import initial_values
from nmgen.files.data import read_data
from nmgen.model.model import Model

MODEL = Model.load(EXAMPLES / "run1.mod")
VALUES = initial_values(MODEL)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def record_by_record(events: Events, parameters: Callable, observe: Callable) -> list[float]:
    """The example's predictions from a plain loop, with the kinetics written out."""
    found, subject, now, depot, central = [], None, 0.0, 0.0, 0.0
    columns = (events.items[label].tolist() for label in ("ID", "TIME", "AMT", "WT"))
    for id_, time_, amount, weight in zip(*columns, strict=True):
        if id_ != subject:
            subject, now, depot, central = id_, time_, 0.0, 0.0
        ka, k, scale = parameters(weight)
        absorbing, remaining = math.exp(-ka * (time_ - now)), math.exp(-k * (time_ - now))
        central = central * remaining + depot * ka / (ka - k) * (remaining - absorbing)
        depot, now = depot * absorbing + amount, time_
        found.append(observe(central / scale))
    return found


def interpreted_loop(events: Events) -> list[float]:
    """Runs the stream's own $PK and $ERROR at each record, as a loop for any model must."""
    inputs = {f"THETA({n})": value for n, value in enumerate(VALUES.theta, 1)}
    code = Evaluator(MODEL, inputs | {"ETA(1)": 0.0, "ETA(2)": 0.0, "EPS(1)": 0.0})
    values = code.values

    def parameters(weight: float) -> tuple[float, float, float]:
        values["WT"] = weight
        code.run("PK")
        return values["KA"], values["CL"] / values["V"], values["S2"]

    def observe(prediction: float) -> float:
        values["F"] = prediction
        code.run("ERROR")
        return values["Y"]

    return record_by_record(events, parameters, observe)


def translated_loop(events: Events) -> list[float]:
    """The same, with this one model rewritten in Python."""
    (tvcl, tvv, ka), eta = VALUES.theta.tolist(), (0.0, 0.0)

    def parameters(weight: float) -> tuple[float, float, float]:
        volume = tvv * weight / 70 * math.exp(eta[1])
        return ka, tvcl * (weight / 70) ** 0.75 * math.exp(eta[0]) / volume, volume

    return record_by_record(events, parameters, float)


def evaluation(events: Events) -> Callable[[], np.ndarray]:
    engine = Engine(Plan(MODEL, ["Y"]), events)
    etas = np.zeros((events.subject_count, 2))
    return lambda: engine.run(VALUES, etas).values["Y"]


def measure(path: Path, subjects: int) -> Events:
    path.write_text(data_of(subjects))
    events = read_data(MODEL, path)
    cells = [f"{subjects:,}", f"{events.size:,}"]
    for work in (
        lambda: read_data(MODEL, path),
        lambda: evaluation(events)(),
        lambda: Objective(MODEL, events)(VALUES),
    ):
        cells.append(
            f"{seconds(work, 3 if subjects < 100_000 else 1):.3f} s, {megabytes(work):.0f} MB"
        )
    print(f"| {' | '.join(cells)} |", flush=True)
    return events


def main() -> None:
    print("| Subjects | Records | Reading the data | Predictions | OFV with the ETA search |")
    print("|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        sets = [measure(Path(folder) / "data.csv", count) for count in (1_000, 10_000, 100_000)]
    events = sets[1]
    ours = seconds(lambda: evaluation(events)())
    for loop in (interpreted_loop, translated_loop):
        np.testing.assert_allclose(loop(events), evaluation(events)(), rtol=1e-9)
        ratio = seconds(lambda loop=loop: loop(events), 1) / ours
        print(f"{ratio:.1f} times as fast as {loop.__name__}, on {events.size:,} records")


if __name__ == "__main__":
    main()
