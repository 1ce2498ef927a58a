"""Put a lognormal prior on each positive, free THETA of each accepted public stream.

python benchmarks/prior_corpus.py [--list]

The median is the initial estimate, on the natural scale, and the GSD is 2.
"""

import math
import sys
from collections import Counter

from emit_corpus import ACCEPTED, tally

import nmgen
from nmgen.linting.running import lint
from nmgen.model.model import Model
from nmgen.priors.reading import read_priors
from nmgen.priors.scales import Scale, Scales
from nmgen.priors.spec import prior


def prior_for(theta, is_log):
    return prior(theta=theta.index, m=theta.init if is_log else math.log(theta.init), s=math.log(2))


def findings(stream):
    return Counter(one.rule for one in lint(stream) if one.severity != "note")


def attempt(stream, theta, is_log, before):
    try:
        asked = prior_for(theta, is_log)
        emitted = nmgen.emit(stream, asked)
    except nmgen.Refusal as refusal:
        return f"refused: {refusal.reason}", refusal.diagnostic.message
    except nmgen.NmgenError as error:
        return type(error).__name__, str(error).splitlines()[0]
    edited = nmgen.parse(emitted.text, stream.path)
    if new := findings(edited) - before:
        return "NEW LINT FINDING", ", ".join(new)
    shown = (one.summary.interval for one in read_priors(edited).thetas)
    if not any(
        math.isclose(high, asked.distribution.interval()[1], rel_tol=1e-6) for _, high in shown
    ):
        return "NOT SHOWN AS ASKED", ""
    return "checked, on the log scale already" if is_log else "checked", ""


def outcomes(path):
    """A (file, THETA, outcome, detail) for each attempt."""
    stream = nmgen.read(path)
    model, before = Model(stream), findings(stream)
    scales = Scales(model)
    return [
        (
            path.name,
            theta.index,
            *attempt(stream, theta, scales.of(theta.index) is Scale.LOG, before),
        )
        for theta in model.thetas
        if not theta.fixed and (theta.init or 0) > 0
    ]


if __name__ == "__main__":
    rows = tally(outcomes)
    print(f"{len(rows):6} attempts in {len({row[0] for row in rows})} streams")
    with_priors = [p for p in ACCEPTED if nmgen.read(p).problems[0].option("PRIOR", "NWPRI")]
    read = sum(bool((found := read_priors(p)).thetas or found.blocks) for p in with_priors)
    print(f"prior show reads {read} of {len(with_priors)} NWPRI streams")
    if "--list" in sys.argv:
        for row in rows:
            if not row[2].startswith("checked"):
                print(*row, sep="\t")
