"""Expressions together with the step that evaluates them, so that names can be followed back."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from nmgen.model.names import FUNCTION_SYNONYMS
from nmgen.model.steps import Read, Step, expressions_read
from nmgen.syntax.expressions import Binary, Expression, Reference, Unary
from nmgen.syntax.source import Span
from nmgen.syntax.statements import Assignment

_MOST_FOLLOWED = 8  # definitions in a row; keeps the time linear on long chains

# Kinds of term, beside binary operators and functions.
UNARY = "unary"
GROUP = "group"


def function_of(node: Expression) -> str:
    if isinstance(node, Reference) and node.children:
        return FUNCTION_SYNONYMS.get(node.name, node.name)
    return ""


@dataclass(slots=True, unsafe_hash=True)  # never changed; a frozen one is slow to make
class Term:
    step: Step
    node: Expression

    @property
    def span(self) -> Span:
        return self.step.line.locate(self.node)

    @property
    def text(self) -> str:
        return self.step.line.text[self.node.start : self.node.end]

    @property
    def operator(self) -> str:
        return self.node.operator if isinstance(self.node, Binary) else ""

    @property
    def function(self) -> str:
        """The name before its brackets, as EXP for DEXP(X); "" if it is not such a term."""
        return function_of(self.node)

    @property
    def read(self) -> Read | None:
        """What the term reads, if it is a variable or a parameter."""
        return reads[0] if (reads := self.step.read_at.get(self.node)) else None

    @property
    def key(self) -> str:
        return reads[0].key if (reads := self.step.read_at.get(self.node)) else ""

    @property
    def reads(self) -> list[Read]:
        if not self.node.children:
            return self.step.read_at.get(self.node, [])
        start, end = self.node.start, self.node.end
        return [read for read in self.step.reads if start <= read.reference.start < end]

    def child(self, position: int) -> "Term":
        return Term(self.step, self.node.children[position].ungrouped())

    def walk(self) -> Iterator["Term"]:
        return (Term(self.step, node) for node in self.node.walk())

    def followed(self) -> "Term":
        """The expression that a variable stands for, as far as each has one definition."""
        step, node = self.step, self.node.ungrouped()
        if node is self.node and node not in step.read_at:
            return self
        for _ in range(_MOST_FOLLOWED):
            reads = step.read_at.get(node)
            source = reads[0].reach.only if reads and not reads[0].looped.parts else None
            if source is None or not isinstance(source.statement, Assignment):
                break
            step, node = source, source.statement.value.ungrouped()
        return Term(step, node)

    def addends(self) -> list[tuple["Term", int]]:
        """The terms of a sum, each with its sign."""
        return [(Term(self.step, node), sign) for node, sign in flattened(self.node, "+", "-")]

    def factors(self) -> list[tuple["Term", int]]:
        """The factors of a product, with -1 for each divisor."""
        return [(Term(self.step, node), sign) for node, sign in flattened(self.node, "*", "/")]


@lru_cache(maxsize=20_000)  # equal statements share their nodes, in any stream
def flattened(whole: Expression, direct: str, inverse: str) -> list[tuple[Expression, int]]:
    """The operands of a chain of two operators, with -1 for each that is under the second."""
    found, pending = [], [(whole, 1)]
    while pending:
        node, sign = pending.pop()
        node = node.ungrouped()
        if isinstance(node, (Binary, Unary)) and node.operator in (direct, inverse):
            pending.append((node.children[-1], -sign if node.operator == inverse else sign))
            if isinstance(node, Binary):
                pending.append((node.left, sign))
        else:
            found.append((node, sign))
    return found


def is_random(step: Step) -> bool:
    return step.random


def value_of(step: Step) -> Term:
    """The right side of an assignment."""
    assert isinstance(step.statement, Assignment)
    return Term(step, step.statement.value.ungrouped())


def target_of(step: Step) -> Term:
    assert isinstance(step.statement, Assignment)
    return Term(step, step.statement.target)


def read_of(step: Step, key: str) -> Term:
    """The first place where a step reads a variable or a parameter."""
    return Term(step, next(read.reference for read in step.reads if read.key == key))


@lru_cache(maxsize=20_000)
def nodes_by_kind(whole: Expression) -> dict[str, list[Expression]]:
    """The nodes that hold others, under their operator or function, or UNARY or GROUP."""
    found: dict[str, list[Expression]] = {}
    for node in whole.walk():
        if isinstance(node, Binary):
            found.setdefault(node.operator, []).append(node)
        elif node.children:
            kind = function_of(node) or (UNARY if isinstance(node, Unary) else GROUP)
            found.setdefault(kind, []).append(node)
    return found


def terms_of(step: Step, *kinds: str) -> list[Term]:
    """The expressions of these kinds that a step evaluates, at any depth."""
    indexes = map(nodes_by_kind, expressions_read(step.statement))
    return [Term(step, node) for index in indexes for kind in kinds for node in index.get(kind, ())]
