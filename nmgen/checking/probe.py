"""Running a model over the grid, with everything outside its code as a free input."""

from collections.abc import Callable, Mapping

import numpy as np

from nmgen.checking.grid import Grid, generator
from nmgen.evaluate.evaluator import Evaluator
from nmgen.evaluate.functions import BUILT_IN
from nmgen.evaluate.jets import Array, Mask, Value, plain
from nmgen.model.model import Model
from nmgen.model.steps import references
from nmgen.syntax.expressions import Expression, Invalid, Reference
from nmgen.syntax.statements import Branch, Command, Loop, walk

# Computes an input of the original model from the grid's inputs, which it looks up by key.
Formula = Callable[[Callable[[str], Array]], Array]

_REDRAWN_BY = {"CALL SIMETA": "ETA", "CALL SIMEPS": "EPS"}
_MOST_OPEN_ROUNDS = 60  # in a block, of loops whose end may depend on the grid's made-up inputs


def same_as(key: str) -> Formula:
    """The formula for an input that has only changed its name or number."""
    return lambda inputs: inputs(key)


class Probe(Evaluator):
    """`formulas` replace inputs, except on the lines that `exempt` pairs them with, by offset."""

    max_loop_rounds = 10_000

    def __init__(
        self,
        model: Model,
        grid: Grid,
        formulas: Mapping[str, Formula] | None = None,
        exempt: frozenset[tuple[str, int]] = frozenset(),
    ) -> None:
        super().__init__(model)
        self.entered: set[Branch] = set()
        self.gaps: dict[str, None] = {}  # what could not be evaluated, in words
        self.history: dict[str, list[Array]] = {}  # every value of the variables listed in it
        self._grid = grid
        self._formulas = formulas or {}
        self._exempt = exempt
        self._draws: dict[str, list[Mask]] = {}  # the lanes of each renewal of an array or of R
        self._counted: dict[Loop, bool] = {}
        self._open_rounds = 0

    def results(self) -> dict[tuple[str, str], Value]:
        """Run every block, and give each variable's value at the end of each block that sets it."""
        results: dict[tuple[str, str], Value] = {}
        for block in self.model.blocks:
            before, self._open_rounds = dict(self.values), 0
            self.run(block)
            results |= {(block, k): v for k, v in self.values.items() if v is not before.get(k)}
        return results

    def _free(self, key: str) -> Array:
        values = self._grid.values(key)
        for draw, lanes in enumerate(self._draws.get(key.partition("(")[0], ()), 1):
            values = np.where(lanes, self._grid.values(key, draw), values)
        return values

    def missing(self, key: str) -> Value:
        line = self.statement.line.span.start if self.statement else -1
        if key in self._formulas and (key, line) not in self._exempt:
            return self._formulas[key](self._free)
        return self._free(key)

    def store(self, key: str, value: Value, active: Mask) -> None:
        super().store(key, value, active)
        if key in self.history:
            self.history[key].append(np.where(active, plain(value), np.nan))

    def unset(self, key: str) -> Value:
        return self.read(key)  # as left by the previous record

    def external(self, call: Reference) -> Value:
        self.gaps[f"the function {call.name}"] = None
        return self._free(call.name)

    def call(self, command: Command, active: Mask) -> None:
        if array := _REDRAWN_BY.get(command.keyword):
            self._draws.setdefault(array, []).append(active)
        elif command.keyword == "CALL RANDOM":
            draws = self._draws.setdefault(command.keyword, [])
            draws.append(active)
            self.store("R", generator("R", len(draws)).random(self._grid.size), active)
        else:
            self.gaps[command.keyword] = None

    def enter(self, branch: Branch, active: Mask) -> None:
        self.entered.add(branch)

    def _is_counted(self, loop: Loop) -> bool:
        """Whether the code alone decides how many rounds a loop has."""
        flow = self.model.flow
        tests = [step for step in flow.steps if step.statement is loop.branches[0]]
        deciding = [step.statement for step in flow.upstream(tests, through_tests=True)]
        called = {r.name for s in deciding for r in references(s) if self.model.is_function(r)}
        return not (
            flow.inputs(tests, through_tests=True)
            or called - BUILT_IN.keys()
            or any(isinstance(s, Command) for s in (*deciding, *walk([loop])))
        )

    def abandons(self, loop: Loop) -> bool:
        if loop not in self._counted:
            self._counted[loop] = self._is_counted(loop)
        if self._counted[loop]:
            return False
        self._open_rounds += 1
        if self._open_rounds <= _MOST_OPEN_ROUNDS:
            return False
        line = self.model.stream.diagnostic(loop.line.span, "").line
        self.gaps[f"the loop at line {line} past {_MOST_OPEN_ROUNDS} rounds"] = None
        return True

    # A comment in a ;Sim_start section comes alive as a broken line, which is no one's code.

    def value(self, node: Expression) -> Value:
        return np.float64(np.nan) if isinstance(node, Invalid) else super().value(node)

    def test(self, node: Expression) -> Mask:
        return np.False_ if isinstance(node, Invalid) else super().test(node)
