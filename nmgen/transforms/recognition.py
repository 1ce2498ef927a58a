"""Finding the transforms that a stream has already, whoever wrote them and under whatever names.

The code is run, and each product or quotient is compared with the closed forms.
"""

from itertools import permutations
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from nmgen.checking.grid import Grid
from nmgen.checking.probe import Probe
from nmgen.evaluate.jets import Array, Value, plain
from nmgen.model.model import Model
from nmgen.model.names import index_of
from nmgen.model.steps import Step, expressions_read
from nmgen.syntax.expressions import Binary, Number
from nmgen.syntax.statements import Statement
from nmgen.transforms.kinds import all_kinds
from nmgen.transforms.spec import Transform

_MATCH = 1e-3  # loose, since other authors round or smooth differently
_ZERO = 1e-12  # what rounding leaves of g(0), as where a selection picks no ETA
_MOST_SHAPES = 12  # a transform reads few values; more is a model of something else


class Recognised(NamedTuple):
    kind: type[Transform]
    etas: tuple[int, ...]
    shapes: tuple[str, ...]  # a THETA, a variable or a number for each of the kind's shapes
    step: Step


class _Recorder(Probe):
    """Runs with one value for all ETAs, and keeps the products and quotients of some statements."""

    def __init__(self, model: Model, grid: Grid, eta: Array, watched: set[Statement]) -> None:
        keys = (key for key in model.flow.uses if key.startswith("ETA("))
        super().__init__(model, grid, dict.fromkeys(keys, lambda _: eta))
        self._eta = eta
        self._watched = watched
        self.terms: dict[tuple[Statement, Binary], Array] = {}
        self.results()

    def combine(self, node: Binary, left: Value, right: Value) -> Value:
        value = super().combine(node, left, right)
        if node.operator in ("*", "/") and self.statement in self._watched:
            term = np.asarray(plain(value))
            if term.ndim and not (self._eta * term < -_ZERO).any():  # a transform keeps the sign
                self.terms[self.statement, node] = term
        return value


_KNOWN: WeakKeyDictionary[Model, list[Recognised]] = WeakKeyDictionary()


def recognise_transforms(model: Model) -> list[Recognised]:
    if model not in _KNOWN:  # `emit all` asks for each of its candidates
        _KNOWN[model] = _search(model)
    return _KNOWN[model]


def _search(model: Model) -> list[Recognised]:
    flow = model.flow
    readers = [step for key, steps in flow.uses.items() if key.startswith("ETA(") for step in steps]
    steps = {step.statement: step for step in flow.downstream(readers) if step.target}
    if not steps:
        return []
    grid = Grid(model)
    eta = grid.values("ETA(0)")
    once, twice = (_Recorder(model, grid, factor * eta, set(steps)) for factor in (1, 2))
    found: dict[tuple[int, ...], Recognised] = {}
    with np.errstate(all="ignore"):
        for (statement, node), value in once.terms.items():
            doubled = twice.terms.get((statement, node))
            if doubled is not None and (np.abs(doubled / value - 2) > 1e-6).any():  # not linear
                for match in _matches(model, steps[statement], node, once, eta, value):
                    found.setdefault(match.etas, match)
    return list(found.values())


def _matches(
    model: Model, step: Step, node: Binary, probe: Probe, eta: Array, value: Array
) -> list[Recognised]:
    reads = [read for read in step.reads if node.start <= read.reference.start < node.end]
    upstream = model.flow.upstream(d for read in reads for d in read.definitions)
    reads += [read for earlier in upstream for read in earlier.reads]
    keys = {read.key for read in reads}
    etas = tuple(sorted(filter(None, (index_of(key, "ETA") for key in keys))))
    fixed = {e.target for e in upstream if e.target and not e.random} - {None}
    names = sorted(key for key in keys if key.startswith("THETA(")) + sorted(fixed)
    candidates = {name: np.asarray(plain(probe.read(name))) for name in names}
    for part in expressions_read(step.statement):
        candidates |= {
            f"{n.value:g}": np.array(n.value) for n in part.walk() if isinstance(n, Number)
        }
    usable = np.isfinite(value) & (np.abs(value) > _ZERO) & (eta != 0)
    if not etas or len(names) > _MOST_SHAPES or usable.sum() < 10:
        return []
    return [
        Recognised(kind, etas, shapes, step)
        for kind in all_kinds()
        for shapes in permutations(list(candidates)[: 2 * _MOST_SHAPES], len(kind.roles()))
        if _agrees(kind.closed_form(eta, *(candidates[s] for s in shapes))[usable], value[usable])
    ]


def _agrees(form: Array, value: Array) -> bool:
    return bool(np.mean(np.abs(form - value) <= _MATCH * np.abs(value)) > 0.95)
