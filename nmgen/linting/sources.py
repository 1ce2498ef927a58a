"""The parameters, data items and NONMEM variables that each value is computed from."""

from collections.abc import Iterable

from nmgen.linting.terms import Term
from nmgen.model.flow import Flow
from nmgen.model.reach import Reach
from nmgen.model.steps import Read, Step


class Sources:
    """A set of inputs is an integer with a bit for each, so one pass over the code finds all."""

    def __init__(self, flow: Flow) -> None:
        self.inputs = list(flow.uses)
        self._bits = {key: 1 << number for number, key in enumerate(self.inputs)}
        self.of_node: dict[Step | Reach, int] = {}
        for node in flow.nodes:
            if isinstance(node, Step):
                self.of_node[node] = self._of_reads(node.reads)
            elif node.only:
                self.of_node[node] = self.of_node[node.only]
            else:
                self.of_node[node] = _union(map(self.of_node.__getitem__, node.parts))
        arrays = dict.fromkeys(("THETA(", "ETA(", "EPS(", "A("), 0)
        for key, bit in self._bits.items():
            if (opening := key[: key.find("(") + 1]) in arrays:
                arrays[opening] |= bit
        self.thetas, self.etas, self.epsilons, amounts = arrays.values()
        self.predictions = amounts | self.mask(["F"])

    def _of_reads(self, reads: Iterable[Read]) -> int:
        union = 0
        for read in reads:
            union |= self.of_node.get(read.reach, 0) | (0 if read.certain else self._bits[read.key])
        return union

    def of(self, value: Step | Term) -> int:
        return self.of_node[value] if isinstance(value, Step) else self._of_reads(value.reads)

    def of_all(self, steps: Iterable[Step]) -> int:
        return _union(self.of_node[step] for step in steps)

    def mask(self, keys: Iterable[str]) -> int:
        return _union([self._bits[key] for key in keys if key in self._bits])

    def keys(self, mask: int) -> list[str]:
        """The members of a set, in the order in which the code first reads them."""
        found = []
        while mask:
            lowest = mask & -mask
            found.append(self.inputs[lowest.bit_length() - 1])
            mask ^= lowest
        return found


def _union(masks: Iterable[int]) -> int:
    union = 0
    for mask in masks:
        union |= mask
    return union
