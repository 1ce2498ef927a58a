"""The scale that a THETA is on, found by following it through the code.

A THETA is on the log scale if it is only ever added to other terms and then exponentiated.
"""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from nmgen.model.model import Model
from nmgen.model.names import FUNCTION_SYNONYMS, MU, is_reserved
from nmgen.model.steps import Step, expressions_read
from nmgen.syntax.expressions import Binary, Expression, Group, Number, Reference, Unary
from nmgen.syntax.statements import Assignment

_LABEL_SAYS_LOG = re.compile(r"(?i)(?<![a-z])(log|ln)(?![a-z]|[- ]?(normal|linear|add|err))")
_MOST_PLACES = 20_000


class Scale(StrEnum):
    NATURAL = "natural"
    LOG = "log"
    LOGIT = "logit"
    MIXED = "mixed"  # both as it is and exponentiated
    UNCLEAR = "unclear"  # such as 10**THETA, or EXP(THETA*FLAG)
    UNUSED = "unused"


_NEGATED_LOG = "negated"  # EXP(-THETA): a divisor on the log scale, or a hazard


class Place(NamedTuple):
    step: Step
    node: Expression


def function_name(node: Expression | None) -> str:
    """EXP for a call of EXP, DEXP or PEXP; and so for LOG. "" if the node has no arguments."""
    if not isinstance(node, Reference) or not node.arguments:
        return ""
    return {"PEXP": "EXP", "PLOG": "LOG"}.get(
        node.name, FUNCTION_SYNONYMS.get(node.name, node.name)
    )


class Scales:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._flow = model.flow

    def of(self, index: int) -> Scale:
        found = set(self._uses(index))
        if Scale.LOG in found:
            found.discard(_NEGATED_LOG)
        if not self.reads(index):
            return Scale.UNUSED
        found = found or {Scale.NATURAL}
        if Scale.LOGIT in found and Scale.NATURAL not in found:
            return Scale.LOGIT
        if found & {Scale.UNCLEAR, _NEGATED_LOG}:
            return Scale.UNCLEAR
        if found == {Scale.NATURAL} and _LABEL_SAYS_LOG.search(self._label(index)):
            return Scale.UNCLEAR  # as where the data are logarithms
        return Scale.MIXED if len(found) > 1 else Scale(found.pop())

    def _label(self, index: int) -> str:
        theta = self._model.thetas[index - 1]
        return f"{theta.label or ''} {theta.item.comment or ''}"

    def reads(self, index: int) -> list[Place]:
        key = f"THETA({index})"
        steps = self._flow.uses.get(key, ())
        return [Place(s, read.reference) for s in steps for read in s.reads if read.key == key]

    def linear_mu(self, index: int) -> Step | None:
        """The definition of a MU that is linear in this THETA."""
        pending, seen = self.reads(index), set()
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            parent = self._parents.get(place)
            if parent is None and MU.fullmatch(place.step.target or ""):
                return place.step
            operator = parent.operator if isinstance(parent, Binary | Unary) else ""
            is_numerator = operator == "/" and parent and parent.children[0] is place.node
            if parent is None:
                pending += self._readers(place)
            elif isinstance(parent, Group) or operator in ("+", "-", "*") or is_numerator:
                pending.append(Place(place.step, parent))
        return None

    @cached_property
    def _parents(self) -> dict[Place, Expression]:
        return {
            Place(step, child): node
            for step in self._flow.steps
            for expression in expressions_read(step.statement)
            for node in expression.walk()
            for child in node.children
        }

    def _readers(self, place: Place) -> list[Place]:
        """Where the variable that this whole expression is assigned to is read."""
        return [
            Place(step, read.reference)
            for step in self._flow.readers(place.step)
            for read in step.reads
            if place.step in self._flow.definitions(read)
        ]

    def _uses(self, index: int) -> Iterator[str]:
        """Follow each term `weight*THETA` to its end. A weight of 0 is a 0/1 flag."""
        pending = [(place, 1.0) for place in self.reads(index)]
        seen = set()
        while pending:
            if (state := pending.pop()) in seen:
                continue
            seen.add(state)
            if len(seen) > _MOST_PLACES:
                yield Scale.UNCLEAR
                return
            place, weight = state
            parent = self._parents.get(place)
            if parent is None:
                name = (place.step.target or "").partition("(")[0]
                if is_reserved(name) and not MU.fullmatch(name) and self._is_output(name):
                    yield Scale.NATURAL
                pending += [(reader, weight) for reader in self._readers(place)]
            elif (factor := self._factor(place, parent)) is not None:
                pending.append((Place(place.step, parent), weight * factor))
            elif use := self._use(Place(place.step, parent), place.node, weight):
                yield use

    def _is_output(self, name: str) -> bool:
        """Whether NONMEM itself reads a reserved name. In $PRED, CL is a name like any other."""
        return name in ("Y", "P") or (self._model.structure is not None and name != "PHI")

    def _factor(self, place: Place, parent: Expression) -> float | None:
        """What the parent multiplies this term by, or None if it is not a sum with it."""
        if isinstance(parent, Group):
            return 1
        if isinstance(parent, Unary):
            return -1 if parent.operator == "-" else 1
        if not isinstance(parent, Binary):
            return None
        is_left = parent.left is place.node
        other = parent.right if is_left else parent.left
        constant = other.constant()
        if parent.operator in ("+", "-"):
            return -1 if parent.operator == "-" and not is_left else 1
        if parent.operator == "*" and constant is None:
            return 0 if self._may_be_flag(Place(place.step, other)) else None
        if parent.operator == "*":
            return constant
        return 1 / constant if parent.operator == "/" and is_left and constant else None

    def _may_be_flag(self, place: Place) -> bool:
        """Whether a factor is made of data items, 0, 1 and 2 alone, and so may pick a THETA."""
        nodes = list(place.node.walk())
        reads = [read for read in place.step.reads if read.reference in nodes]
        steps = self._flow.upstream(s for read in reads for s in self._flow.definitions(read))
        for step in steps:
            if isinstance(step.statement, Assignment):
                nodes += step.statement.value.walk()
        return not any(
            (isinstance(node, Number) and node.value not in (0, 1, 2))
            or (isinstance(node, Reference) and (node.arguments or node.name in ("T", "TIME")))
            or (isinstance(node, Binary) and node.operator in ("/", "**"))
            for node in nodes
        )

    def _use(self, outer: Place, term: Expression, weight: float) -> str | None:
        node = outer.node
        if function_name(node) == "EXP":
            if abs(weight) != 1:
                return Scale.UNCLEAR
            if self._is_logistic(outer):
                return Scale.LOGIT
            return Scale.LOG if weight == 1 else _NEGATED_LOG
        if function_name(node) == "PHI":
            return Scale.UNCLEAR if abs(weight) == 1 else Scale.NATURAL
        if isinstance(node, Binary) and node.operator == "**":
            has_fixed_base = term is node.right and node.left.constant() is not None
            return Scale.UNCLEAR if has_fixed_base else Scale.NATURAL
        is_test = isinstance(node, Binary) and node.operator not in ("*", "/")
        return None if is_test else Scale.NATURAL

    def _is_logistic(self, exponential: Place) -> bool:
        """Whether 1+EXP(..) is a divisor, or has its logarithm taken."""
        for term, total in self._operations(exponential):
            node = total.node
            if isinstance(node, Binary) and node.operator == "+":
                other = node.right if node.left is term else node.left
                for operand, (_, outer) in self._operations(total) if other.constant() == 1 else ():
                    divides = isinstance(outer, Binary) and outer.operator == "/"
                    if function_name(outer) == "LOG" or (divides and outer.children[1] is operand):
                        return True
        return False

    def _operations(self, start: Place) -> Iterator[tuple[Expression, Place]]:
        """What is done to a value, past brackets and copies: each operand and its parent."""
        pending, seen = [start], set()
        while pending:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            parent = self._parents.get(place)
            if parent is None:
                pending += self._readers(place)
            elif isinstance(parent, Group):
                pending.append(Place(place.step, parent))
            else:
                yield place.node, Place(place.step, parent)
