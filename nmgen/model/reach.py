"""Which assignments a variable's value may come from.

A reach points to the reaches that it merges, so a run of IFs on one variable takes linear space.
"""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nmgen.model.steps import Step

_IS_RANDOM = attrgetter("random")


class Reach:
    """The assignments whose value a variable may hold at some point."""

    __slots__ = ("_steps", "certain", "only", "parts", "random")

    def __init__(self, parts: "tuple[Step | Reach, ...]" = (), certain: bool = False) -> None:
        self.parts = parts
        self.certain = certain  # one of them has run, whichever branches were taken
        self.random: bool = any(map(_IS_RANDOM, parts))
        is_one = certain and len(parts) == 1
        # The assignment, if there is just one and it has certainly run.
        self.only = parts[0] if is_one and not isinstance(parts[0], Reach) else None
        self._steps: tuple[Step, ...] | None = (self.only,) if self.only else None

    @classmethod
    def joining(cls, parts: "Iterable[Step | Reach]", certain: bool = False) -> "Reach":
        kept = tuple([part for part in parts if part is not NOWHERE])
        return cls(kept, certain) if kept else NOWHERE

    @property
    def steps(self) -> "tuple[Step, ...]":
        if self._steps is None:
            self._steps = tuple(unseen_steps(self, set()))
        return self._steps


NOWHERE = Reach()


def unseen_steps(reach: Reach, seen: "set[Step | Reach]") -> "Iterator[Step]":
    """The assignments of a reach, without going again through what is in `seen`, which grows."""
    pending: list[Step | Reach] = [reach]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            if isinstance(node, Reach):
                pending += node.parts[::-1]
            else:
                yield node
