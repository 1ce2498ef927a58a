"""Expressions of abbreviated code.

Equal statements share their nodes, so a node is never changed, and its `start` and `end` count
from the beginning of its statement. `Line.locate` gives its place in the stream.
"""

import operator
from collections.abc import Callable
from typing import Any


class Expression:
    __slots__ = ("_references", "children", "end", "start")

    def __init__(self, start: int, end: int, children: tuple["Expression", ...] = ()) -> None:
        self.start = start
        self.end = end
        self.children = children
        self._references: list[Reference] | None = None

    def walk(self) -> list["Expression"]:
        """This node and all below it, in the order of the text."""
        found, pending = [], [self]
        while pending:
            node = pending.pop()
            found.append(node)
            if node.children:
                pending += node.children[::-1]
        return found

    @property
    def references(self) -> list["Reference"]:
        """The names of `walk`."""
        if self._references is None:
            self._references = [node for node in self.walk() if isinstance(node, Reference)]
        return self._references

    def ungrouped(self) -> "Expression":
        """This expression without the brackets around it."""
        node = self
        while isinstance(node, Group):
            node = node.children[0]
        return node

    def constant(self) -> float | None:
        """The value of a literal, which may have a sign and brackets."""
        node = self.ungrouped()
        if isinstance(node, Unary) and (value := node.operand.constant()) is not None:
            return -value if node.operator == "-" else value
        return node.value if isinstance(node, Number) else None


class Invalid(Expression):
    """Stands for text that could not be parsed. Its record has a diagnostic."""

    __slots__ = ()


class Number(Expression):
    __slots__ = ("is_integer", "value")

    def __init__(self, start: int, end: int, value: float, is_integer: bool) -> None:
        super().__init__(start, end)
        self.value = value
        self.is_integer = is_integer  # written with no dot and no exponent


class Reference(Expression):
    """A name with any number of arguments: `CL`, `THETA(1)`, `EXP(X)`.

    `key` identifies the storage: "CL", "THETA(1)", "OMEGA(2,1)", or "X(*)" for a computed
    subscript. `index` is a lone literal subscript.
    """

    __slots__ = ("index", "key", "name")

    def __init__(
        self, start: int, end: int, name: str, arguments: tuple[Expression, ...] = ()
    ) -> None:
        super().__init__(start, end, arguments)
        self.name = self.key = name
        self.index: int | None = None
        if arguments:
            literal = [int(a.value) for a in arguments if isinstance(a, Number) and a.is_integer]
            computed = len(literal) < len(arguments)
            self.key = f"{name}({'*' if computed else ','.join(map(str, literal))})"
            if len(arguments) == 1 and not computed:
                self.index = literal[0]

    @property
    def arguments(self) -> tuple[Expression, ...]:
        return self.children


class Group(Expression):
    """An expression or a condition in brackets."""

    __slots__ = ()


class Unary(Expression):
    """`operator` is "+", "-" or ".NOT."."""

    __slots__ = ("operand", "operator")

    def __init__(self, start: int, operator: str, operand: Expression) -> None:
        super().__init__(start, operand.end, (operand,))
        self.operator = operator
        self.operand = operand


COMPARISONS = {".EQ.": "==", ".NE.": "/=", ".LT.": "<", ".LE.": "<=", ".GT.": ">", ".GE.": ">="}
# What each comparison computes, on numbers or on arrays.
COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "/=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Binary(Expression):
    """`operator` is arithmetic, ".AND.", ".OR.", or a comparison in its symbol form."""

    __slots__ = ("left", "operator", "right")

    def __init__(self, left: Expression, operator: str, right: Expression) -> None:
        super().__init__(left.start, right.end, (left, right))
        self.left = left
        self.operator = COMPARISONS.get(operator, operator)
        self.right = right
