"""The code's values at single points, to tell what a formula does however it is spelt.

This is no run of the model: every branch is evaluated, and what cannot be computed is NaN.
"""

import math
import operator
from collections.abc import Callable
from functools import cached_property, lru_cache
from zlib import crc32

from nmgen.linting.sources import Sources
from nmgen.linting.terms import Term, function_of
from nmgen.model.model import Model
from nmgen.model.parameters import Theta
from nmgen.model.reach import Reach
from nmgen.model.steps import Step
from nmgen.syntax.expressions import Binary, Expression, Group, Number, Unary
from nmgen.syntax.statements import Assignment

ETA_POINTS = (0.0, 0.37, -0.61)

_OPERATIONS: dict[str, Callable[..., float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": math.pow,
    "ABS": abs,
    "GAMLN": math.lgamma,
    "PEXP": math.exp,
    "PLOG": lambda x: math.log(max(x, 1e-103)),
    "PSQRT": lambda x: math.sqrt(max(x, 0)),
    **{name: getattr(math, name.lower()) for name in ("EXP", "LOG", "LOG10", "SQRT")},
    **{name: getattr(math, name.lower()) for name in ("SIN", "COS", "TAN", "ASIN", "ACOS", "ATAN")},
}


def close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-7, abs_tol=1e-12)


def differ(first: float, second: float) -> bool:
    """Whether two values are known, and not the same."""
    return math.isfinite(first) and math.isfinite(second) and not close(first, second)


@lru_cache(maxsize=5_000)
def _arbitrary(key: str) -> float:
    """A number from 0.5 to 1.5 that no other name is likely to have."""
    return 0.5 + crc32(key.encode("utf-8", "replace")) % 9973 / 9973


class Sample:
    """Every assignment's value for one set of inputs."""

    def __init__(self, inputs: dict[str, float], exact: bool = False) -> None:
        self.inputs = inputs
        # If exact, other inputs and values that depend on a branch are NaN. If not, the former
        # are arbitrary and the latter are the mean of the branches.
        self.exact = exact
        self.values: dict[Step | Reach, float] = {}
        self.failures: list[Term] = []  # operations that have no result for known operands

    def run(self, nodes: list[Step | Reach]) -> "Sample":
        for node in nodes:
            if isinstance(node, Reach):
                if node.only:
                    self.values[node] = self.values[node.only]
                else:
                    mean = sum(map(self.values.__getitem__, node.parts)) / len(node.parts)
                    self.values[node] = math.nan if self.exact else mean
            elif isinstance(node.statement, Assignment):
                self.values[node] = self._evaluate(node, node.statement.value)
            else:
                self.values[node] = math.nan
        return self

    def of(self, term: Term) -> float:
        return self._evaluate(term.step, term.node)

    def input(self, key: str) -> float:
        if key in self.inputs:
            return self.inputs[key]
        return math.nan if self.exact else _arbitrary(key)

    def _evaluate(self, step: Step, node: Expression) -> float:
        if type(node) is Binary:
            operation = _OPERATIONS.get(node.operator)
            operands = [self._evaluate(step, node.left), self._evaluate(step, node.right)]
        elif type(node) is Number:
            return node.value
        elif reads := step.read_at.get(node):
            read = reads[-1]
            return self.values[read.reach] if read.reach.parts else self.input(read.key)
        elif isinstance(node, (Group, Unary)):
            value = self._evaluate(step, node.children[0])
            return -value if isinstance(node, Unary) and node.operator == "-" else value
        else:
            operation = _OPERATIONS.get(function_of(node))
            operands = [self._evaluate(step, child) for child in node.children]
        try:
            return operation(*operands) if operation else math.nan
        except (ValueError, ZeroDivisionError):
            self.failures.append(Term(step, node))
        except (OverflowError, TypeError):  # too large, or the wrong number of arguments
            pass
        return math.nan


class Samples:
    """The points that rules use."""

    def __init__(self, model: Model, sources: Sources) -> None:
        self._model = model
        self._sources = sources
        self._nodes = model.flow.nodes
        self._etas = sources.keys(sources.etas)

    @cached_property
    def start(self) -> Sample:
        """Where NONMEM starts: the initial estimates, with every random effect at 0."""
        inputs = dict.fromkeys(self._etas + self._sources.keys(self._sources.epsilons), 0.0)
        if not self._model.problem.has("THETAI"):
            inputs |= {
                f"THETA({t.index})": t.init for t in self._model.thetas if t.init is not None
            }
        return Sample(inputs, exact=True).run(self._nodes)

    @cached_property
    def typical(self) -> Sample:
        """Near the start, where no two free THETAs are equal by chance."""
        inputs = {f"THETA({theta.index})": _near_start(theta) for theta in self._model.thetas}
        return Sample(inputs | dict.fromkeys(self._etas, 0.0)).run(self._nodes)

    @cached_property
    def by_eta(self) -> list[tuple[float, Sample]]:
        """`typical` with every ETA at each of `ETA_POINTS`."""
        return [(eta, self.varied(dict.fromkeys(self._etas, eta))) for eta in ETA_POINTS]

    def varied(self, changes: dict[str, float]) -> Sample:
        """`typical` with some inputs changed."""
        sample = Sample(self.typical.inputs | changes)
        sample.values = dict(self.typical.values)
        changed = self._sources.mask(k for k, v in changes.items() if v != self.typical.input(k))
        return sample.run([n for n, mask in self._sources.of_node.items() if mask & changed])


def _near_start(theta: Theta) -> float:
    start = _arbitrary(str(theta.index)) if theta.init is None else theta.init
    return start if theta.fixed else start * (1 - _arbitrary(f"THETA({theta.index})") / 50)
