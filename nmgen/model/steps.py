"""The nodes of data flow: a statement as it runs, and each value that it reads."""

from nmgen.model.reach import NOWHERE, Reach
from nmgen.syntax.expressions import Expression, Reference
from nmgen.syntax.lines import Line
from nmgen.syntax.statements import Assignment, Branch, Command, Statement

_NO_DERIVATIVES = (0, 1, 3, 4)  # values of ICALL under which nothing is a random variable


class Read:
    __slots__ = ("certain", "key", "looped", "reach", "reference")

    def __init__(self, reference: Reference, key: str, reach: Reach) -> None:
        self.reference = reference
        self.key = key  # with ERR and selections resolved
        self.reach = reach
        self.certain = reach.certain
        self.looped = NOWHERE  # what an earlier round of a DO WHILE may have left

    @property
    def definitions(self) -> tuple["Step", ...]:
        """The assignments that it may see, from the same pass over the code."""
        return (Reach.joining((self.reach, self.looped)) if self.looped.parts else self.reach).steps


class Step:
    """An assignment, a command, or the test of a branch, in the order in which code runs."""

    __slots__ = (
        "block", "guards", "icall", "random", "read_at", "reads", "statement", "target", "tested",
        "top",
    )  # fmt: skip

    def __init__(
        self,
        block: str,
        top: Statement,
        statement: Statement,
        guards: tuple["Step", ...] = (),
        tested: frozenset[str] = frozenset(),
        icall: int | None = None,
    ) -> None:
        self.block = block  # the record's name
        self.top = top  # the outermost statement that holds this one
        self.statement = statement
        self.guards = guards  # the tests that decide whether it runs, earlier ELSEIFs included
        self.tested = tested  # the keys that they read
        self.target = statement.target.key if isinstance(statement, Assignment) else None
        self.reads: list[Read] = []
        self.read_at: dict[Expression, list[Read]] = {}  # by reference; a selection has several
        self.icall = icall  # the value that an enclosing IF requires ICALL to have
        self.random = False  # it is computed from an ETA or an EPS

    @property
    def line(self) -> Line:
        return self.statement.line

    @property
    def is_test(self) -> bool:
        return isinstance(self.statement, Branch)

    @property
    def is_differentiated(self) -> bool:
        """False in simulation, initialization, finalization and copying blocks, and for COM(n)."""
        is_copying = "COMACT" in self.tested or (self.target or "").startswith("COM(")
        return not (is_copying or self.icall in _NO_DERIVATIVES)


def expressions_read(statement: Statement) -> tuple[Expression, ...]:
    """The expressions that a statement itself evaluates."""
    if isinstance(statement, Assignment):
        return (statement.value, *statement.target.arguments)
    if isinstance(statement, Branch) and statement.condition:
        return (statement.condition,)
    if isinstance(statement, Command) and not statement.keyword.startswith("CALL"):
        return statement.arguments
    return ()


def references(statement: Statement) -> list[Reference]:
    if isinstance(statement, Assignment) and "*" not in statement.target.key:
        return statement.value.references
    return [node for whole in expressions_read(statement) for node in whole.references]
