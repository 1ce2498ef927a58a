"""Runs abbreviated code on arrays. Each position of the arrays, a lane, is one call of the code."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from nmgen.errors import InputError
from nmgen.evaluate.functions import BUILT_IN, guarded_power, integer_power, takes
from nmgen.evaluate.jets import Mask, Value, plain, where
from nmgen.model.model import Model
from nmgen.model.names import FUNCTION_SYNONYMS
from nmgen.syntax.abbreviations import Selection
from nmgen.syntax.expressions import COMPARE, Binary, Expression, Group, Number, Reference, Unary
from nmgen.syntax.statements import Assignment, Branch, Command, Conditional, Loop, Statement

EVERY_LANE = np.True_
_MOST_LANE_ROUNDS = 1_000_000_000  # statements run in loops, over all lanes: a few seconds

_ARITHMETIC: dict[str, Callable[[Any, Any], Value]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


class EvaluationError(InputError):
    """Code cannot be evaluated with what was given."""


class Evaluator:
    """Holds the variables while code runs.

    `values` maps keys ("CL", "THETA(1)", "A(2)") to their values, and starts with the inputs.
    Give an ETA as a `Jet` to get derivatives. What is set stays for the next `run`, as NM-TRAN
    keeps it for the next data record. `failed` marks the lanes in which NONMEM would have stopped,
    at an EXIT or a power guard; their values mean nothing.

    Subclasses supply what lies outside the code through the methods under "Hooks".
    """

    max_loop_rounds = 100_000

    def __init__(self, model: Model, inputs: Mapping[str, Value] | None = None) -> None:
        self.model = model
        self.values: dict[str, Value] = {
            key: np.float64(value) if isinstance(value, int | float) else value
            for key, value in (inputs or {}).items()
        }
        self.failed: Mask = np.False_
        self.statement: Statement | None = None  # the one being run
        self._active: Mask = EVERY_LANE
        self._returned: Mask = np.False_
        self._rounds = self._lane_rounds = 0
        self._protect = "PROTECT" in model.abbreviations.settings

    def run(self, block: str, active: Mask = EVERY_LANE) -> None:
        """Run a block, such as "PK", in the active lanes."""
        self._returned, self._rounds, self._lane_rounds = np.False_, 0, 0
        with np.errstate(all="ignore"):  # as in Fortran, a domain error gives NaN or infinity
            self._run(self.model.blocks.get(block, ()), active)

    # Hooks

    def missing(self, key: str) -> Value:
        """The value of a key that is read but has none."""
        raise self.error(f"{key} has no value here")

    def unset(self, key: str) -> Value:
        """The value of a variable in the lanes that its first assignment passes by."""
        return np.float64(np.nan)

    def external(self, call: Reference) -> Value:
        """The value of a function that is not built in."""
        raise self.error(f"nmgen cannot evaluate the function {call.name}")

    def call(self, command: Command, active: Mask) -> None:
        raise self.error(f"nmgen cannot evaluate {command.keyword}")

    def enter(self, branch: Branch, active: Mask) -> None:
        """Called before a branch runs in at least one lane."""

    def abandons(self, loop: Loop) -> bool:
        """Called before each round of a loop. True leaves the loop unfinished."""
        return False

    def error(self, message: str) -> EvaluationError:
        if self.statement is None:
            return EvaluationError(message)
        return EvaluationError(str(self.model.stream.diagnostic(self.statement.line.span, message)))

    # Statements

    def _run(self, statements: Iterable[Statement], active: Mask) -> None:
        for statement in statements:
            if self._returned is not np.False_:
                active = active & ~self._returned
                if not active.any():
                    return
            self.statement, self._active = statement, active
            if isinstance(statement, Assignment):
                self._assign(statement, active)
            elif isinstance(statement, Conditional):
                self._choose(statement, active)
            elif isinstance(statement, Loop):
                self._repeat(statement, active)
            elif isinstance(statement, Command):
                self._obey(statement, active)

    def store(self, key: str, value: Value, active: Mask) -> None:
        if not active.all():
            value = where(active, value, self._before_store(key))
        self.values[key] = value

    def _before_store(self, key: str) -> Value:
        if key in self.values:
            return self.values[key]
        return np.float64(0) if self._is_declared(key) else self.unset(key)

    def _is_declared(self, key: str) -> bool:
        """DECLAREd names start at 0."""
        return key.partition("(")[0] in self.model.abbreviations.declared

    def _assign(self, statement: Assignment, active: Mask) -> None:
        target, value = statement.target, self.value(statement.value)
        if self.model.abbreviations.declared.get(target.name) in ("INTEGER", "DOWHILE"):
            value = np.trunc(plain(value))
        if not target.key.endswith("(*)"):
            return self.store(target.key, value, active)
        for key, lanes in self._elements(target):
            self.store(key, value, lanes)
        return None

    def _taken(self, branch: Branch, active: Mask) -> Mask:
        self.statement, self._active = branch, active
        return active if branch.condition is None else active & self.test(branch.condition)

    def _choose(self, conditional: Conditional, active: Mask) -> None:
        zeroed = self.model.flow.zeroed.get(conditional, {})
        remaining = active
        for branch in conditional.branches:
            taken = self._taken(branch, remaining)
            remaining = remaining & ~taken
            if taken.any():
                self.enter(branch, taken)
                self._run(branch.body, taken)
                for key in (key for key, setters in zeroed.items() if branch not in setters):
                    self.store(key, np.float64(0), taken)
            if not remaining.any():
                return
        for key in zeroed:
            self.store(key, np.float64(0), remaining)

    def _repeat(self, loop: Loop, active: Mask) -> None:
        (branch,) = loop.branches
        while (active := self._taken(branch, active & ~self._returned)).any():
            if self.abandons(loop):
                return
            if self._rounds >= self.max_loop_rounds or self._lane_rounds > _MOST_LANE_ROUNDS:
                self.statement = loop
                raise self.error(f"this DO WHILE has not ended after {self._rounds:,} rounds")
            self.enter(branch, active)
            self._run(branch.body, active)
            active = active & ~self.failed
            self._rounds += 1
            self._lane_rounds += active.size * len(branch.body)

    def _obey(self, command: Command, active: Mask) -> None:
        if command.keyword == "EXIT":
            self.failed = self.failed | active
        elif command.keyword == "RETURN":
            self._returned = self._returned | active
        elif command.keyword.startswith("CALL"):
            self.call(command, active)

    # Expressions

    def test(self, node: Expression) -> Mask:
        node = node.ungrouped()
        if isinstance(node, Unary):
            return ~self.test(node.operand)
        if not isinstance(node, Binary):
            raise self.error("this condition has a syntax error")
        if node.operator == ".AND.":
            return self.test(node.left) & self.test(node.right)
        if node.operator == ".OR.":
            return self.test(node.left) | self.test(node.right)
        left, right = plain(self.value(node.left)), plain(self.value(node.right))
        outcome: Mask = COMPARE[node.operator](np.asarray(left), right)
        return outcome

    def value(self, node: Expression) -> Value:
        if isinstance(node, Reference):
            if not node.arguments:
                return self.read(node.key)
            return self._function(node) if self.model.is_function(node) else self._element(node)
        if isinstance(node, Binary):
            return self.combine(node, self.value(node.left), self.value(node.right))
        if isinstance(node, Number):
            return np.float64(node.value)
        if isinstance(node, Group):
            return self.value(node.children[0])
        if isinstance(node, Unary):
            return -self.value(node.operand) if node.operator == "-" else self.value(node.operand)
        raise self.error("this statement has a syntax error")

    def read(self, key: str) -> Value:
        if key in self.values:
            return self.values[key]
        return np.float64(0) if self._is_declared(key) else self.missing(key)

    def combine(self, node: Binary, left: Value, right: Value) -> Value:
        if node.operator == "/" and self._protect:
            return left * BUILT_IN["PDZ"](right)
        if node.operator != "**":
            return _ARITHMETIC[node.operator](left, right)
        if isinstance(node.right, Number) and node.right.is_integer:
            return integer_power(left, int(node.right.value))
        if self._protect:
            return BUILT_IN["PEXP"](right * BUILT_IN["PLOG"](left))
        power, stopped = guarded_power(left, right)
        self.failed = self.failed | (stopped & self._active)
        return power

    def _function(self, call: Reference) -> Value:
        name = FUNCTION_SYNONYMS.get(call.name, call.name)
        if name not in BUILT_IN:
            return self.external(call)
        if not takes(name, len(call.arguments)):
            raise self.error(f"{call.name} does not take {len(call.arguments)} arguments")
        if self._protect and f"P{name}" in BUILT_IN:
            name = f"P{name}"
        return BUILT_IN[name](*map(self.value, call.arguments))

    def _element(self, reference: Reference) -> Value:
        if not reference.key.endswith("(*)"):
            return self.read(_stored_as(self.model.key(reference)))
        selection = self.model.selection(reference)
        result: Value = np.float64(0 if selection else np.nan)
        for key, lanes in self._selected(selection) if selection else self._elements(reference):
            result = where(lanes, self.read(_stored_as(key)), result)
        return result

    def _selected(self, selection: Selection) -> list[tuple[str, Mask]]:
        position = np.trunc(plain(self.read(self.model.selector(selection.subscript))))
        return [
            (f"{selection.array}({index})", position == number)
            for number, index in enumerate(selection.indices, 1)
            if index
        ]

    def _elements(self, reference: Reference) -> list[tuple[str, Mask]]:
        """The elements that computed subscripts pick, each with its active lanes."""
        picks: list[tuple[tuple[int, ...], Mask]] = [((), self._active)]
        for argument in reference.arguments:
            index = np.trunc(plain(self.value(argument)))
            picks = [
                ((*earlier, int(number)), lanes & (index == number))
                for earlier, lanes in picks
                for number in np.unique(np.where(lanes, index, np.nan))
                if np.isfinite(number)
            ]
        return [(f"{reference.name}({','.join(map(str, at))})", lanes) for at, lanes in picks]


def _stored_as(key: str) -> str:
    """OMEGA and SIGMA are kept as lower triangles: OMEGA(2) is "OMEGA(2,2)"."""
    if not key.startswith(("OMEGA(", "SIGMA(")):
        return key
    indices = [int(index) for index in key[6:-1].split(",")]
    return f"{key[:6]}{max(indices)},{min(indices)})"
