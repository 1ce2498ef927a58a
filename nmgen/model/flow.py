"""Data flow through all blocks of abbreviated code: what each statement reads, and from where."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property

from nmgen.model.reach import NOWHERE, Reach
from nmgen.model.steps import Read, Step, references
from nmgen.syntax.expressions import Binary, Expression, Reference
from nmgen.syntax.statements import (
    Assignment,
    Block,
    Branch,
    Command,
    Conditional,
    Loop,
    Statement,
    walk,
)

# The keys that a reference stands for: none for a function, several for a selection.
Resolve = Callable[[Reference], tuple[str, ...]]

_SHARED_STORAGE = ("INFN", "PRED", "PK")  # blocks whose variables the later blocks can read


def required_icall(condition: Expression | None) -> int | None:
    """The n of a condition that holds only if ICALL is n."""
    if isinstance(condition, Binary):
        left, right = condition.left, condition.right
        if condition.operator == ".AND.":
            found = required_icall(left)
            return required_icall(right) if found is None else found
        if condition.operator == "==" and isinstance(left, Reference) and left.key == "ICALL":
            return next((n for n in range(-1, 7) if n == right.constant()), None)
    return None


def _key_filled(statement: Statement) -> str | None:
    """The variable that a CALL sets."""
    if isinstance(statement, Command) and statement.keyword in ("CALL RANDOM", "CALL PASS"):
        return next((a.key for a in statement.arguments[-1:] if isinstance(a, Reference)), None)
    return None


def targets_in(branch: Statement) -> set[str]:
    return {s.target.key for s in walk(branch.children) if isinstance(s, Assignment)}


class Flow:
    def __init__(self, blocks: dict[str, list[Statement]], resolve: Resolve) -> None:
        self.steps: list[Step] = []
        self.nodes: list[Step | Reach] = []  # each after all that it is computed from
        self.assignments: dict[str, list[Step]] = {}
        self.final: dict[str, dict[str, Reach]] = {}  # for each block, its variables at its end
        # The random variables that an IF is the first to set, each with the branches that do.
        # If none of those is taken, the variable is 0.
        self.zeroed: dict[Conditional, dict[str, set[Branch]]] = {}
        self._resolve = resolve
        self._amounts_are_random = False
        self._elements: dict[str, dict[str, None]] = {}  # the assigned keys of each array
        self._state: dict[str, Reach] = {}  # each variable, at the statement being visited
        for block, statements in blocks.items():
            self.final[block] = self._outcome(Step(block, top, top) for top in statements)
            if block in _SHARED_STORAGE:
                self._state.update(self.final[block])
            if block == "PK":
                self._amounts_are_random = any(step.random for step in self.steps)
        self._mark_zeroed()
        del self._resolve  # it refers to the model, and a cycle would put off freeing both

    def _outcome(self, steps: Iterable[Step]) -> dict[str, Reach]:
        """Visit a body of code, and give the variables that it sets. The state is put back."""
        state, before = self._state, dict[str, Reach]()
        for step in steps:
            for key, reach in self._visit(step):
                if key not in before:
                    before[key] = state.get(key, NOWHERE)
                state[key] = reach
        outcome = {key: state[key] for key in before}
        state.update(before)
        return outcome

    def _visit(self, step: Step) -> Iterable[tuple[str, Reach]]:
        """Record a statement, and give each variable that it sets."""
        statement = step.statement
        if isinstance(statement, Block):
            return self._visit_block(step, statement)
        if not isinstance(statement, (Assignment, Command)):
            return ()
        self._record(step)
        key = step.target or _key_filled(statement)
        if key is None:
            return ()
        reach = Reach((step,), certain=True)
        if key[-1] == ")":
            self._elements.setdefault(key.partition("(")[0], {})[key] = None
            if key.endswith("(*)"):  # it may have been another element before
                reach = Reach.joining((self._state.get(key, NOWHERE), step), certain=True)
        self.nodes.append(reach)
        self.assignments.setdefault(key, []).append(step)
        return ((key, reach),)

    def _merged(self, parts: Iterable[Step | Reach], certain: bool) -> Reach:
        reach = Reach.joining(parts, certain)
        if reach.parts:
            self.nodes.append(reach)
        return reach

    def _visit_block(self, outer: Step, block: Block) -> Iterator[tuple[str, Reach]]:
        first_step = len(self.steps)
        guards, tested, outcomes = outer.guards, outer.tested, []
        for branch in block.branches:
            if branch.condition:
                test = Step(outer.block, outer.top, branch, guards, tested, outer.icall)
                self._record(test)
                guards, tested = (*guards, test), tested.union([read.key for read in test.reads])
            icall = required_icall(branch.condition)
            icall = outer.icall if icall is None else icall
            body = [Step(outer.block, outer.top, s, guards, tested, icall) for s in branch.body]
            outcomes.append(self._outcome(body))
        if block.branches[-1].condition:
            outcomes.append({})  # no branch is taken
        for key in dict.fromkeys(key for outcome in outcomes for key in outcome):
            before = self._state.get(key, NOWHERE)
            reaches = [outcome.get(key, before) for outcome in outcomes]
            yield key, self._merged(reaches, all(reach.certain for reach in reaches))
        if isinstance(block, Loop):  # a later round reads what an earlier one set
            for read in (read for step in self.steps[first_step:] for read in step.reads):
                if read.key in outcomes[0]:
                    read.looped = Reach.joining((read.looped, outcomes[0][read.key]))

    def _record(self, step: Step) -> None:
        is_random = False
        for reference in references(step.statement):
            for key in self._resolve(reference):
                reach = self._state.get(key, NOWHERE)
                if self._elements and (array := key.partition("(")[0]) in self._elements:
                    reach = self._with_other_elements(reach, key, array)
                read = Read(reference, key, reach)
                step.reads.append(read)
                step.read_at.setdefault(reference, []).append(read)
                if not is_random:
                    is_random = reach.random if reach.parts else self._is_random_input(key)
        step.random = is_random and step.is_differentiated
        self.steps.append(step)
        self.nodes.append(step)

    def _with_other_elements(self, reach: Reach, key: str, array: str) -> Reach:
        """A computed subscript, or a whole array, may be any element."""
        others = self._elements[array] if key in (array, f"{array}(*)") else [f"{array}(*)"]
        reaches = [found for other in others if (found := self._state.get(other, NOWHERE)).parts]
        return self._merged([reach, *reaches], reach.certain) if reaches else reach

    def _is_random_input(self, key: str) -> bool:
        if key == "F" or key.startswith("A("):
            return self._amounts_are_random
        return key.startswith(("ETA(", "EPS("))

    def _mark_zeroed(self) -> None:
        targets = cache(targets_in)
        for key, steps in self.assignments.items():
            if not any(step.guards for step in steps):
                continue
            steps = [step for step in steps if step.is_differentiated]
            top = steps[0].top if steps else None
            inside = [step for step in steps if step.top is top]
            if isinstance(top, Conditional) and any(step.random for step in inside):
                setters = {branch for branch in top.branches if key in targets(branch)}
                if len(setters) < len(top.branches) or not top.has_else:
                    self.zeroed.setdefault(top, {})[key] = setters

    def definitions(self, read: Read) -> tuple[Step, ...]:
        """Every assignment that a read may see, those from the previous data record included."""
        if read.certain:
            return read.definitions
        carried = self._carried(read.key)
        return (*read.definitions, *(step for reach in carried for step in reach.steps))

    def _carried(self, key: str) -> list[Reach]:
        return [final[key] for final in self.final.values() if key in final]

    def reaches(self, reads: Iterable[Read]) -> list[Reach]:
        """The `definitions` of some reads, not yet laid out."""
        found = []
        for read in reads:
            if read.reach.parts:
                found.append(read.reach)
            if read.looped.parts:
                found.append(read.looped)
            if not read.certain and read.key in self.assignments:
                found += self._carried(read.key)
        return found

    def upstream(self, steps: Iterable[Step], through_tests: bool = False) -> set[Step]:
        """These steps and all that their values are computed from."""
        found, seen = set(), set[Step | Reach]()
        pending: list[Step | Reach] = list(steps)
        while pending:
            node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            if isinstance(node, Reach):
                pending += node.parts
            else:
                found.add(node)
                pending += self.reaches(node.reads)
                pending += node.guards if through_tests else ()
        return found

    def inputs(self, steps: Iterable[Step], through_tests: bool = False) -> set[str]:
        """The parameters, data items and NONMEM variables that these steps are computed from."""
        upstream = self.upstream(steps, through_tests)
        return {read.key for step in upstream for read in step.reads if not read.certain}

    def downstream(self, steps: Iterable[Step]) -> list[Step]:
        """These steps and all whose values are computed from them, in running order."""
        return self._onward(steps, through_steps=True)

    def readers(self, assignment: Step) -> list[Step]:
        """The steps that may read an assignment's value, in running order."""
        return self._onward(self._consumers.get(assignment, ()), through_steps=False)

    def _onward(self, nodes: Iterable[Step | Reach], through_steps: bool) -> list[Step]:
        seen, pending = set(), list(nodes)
        while pending:
            node = pending.pop()
            if node not in seen:
                seen.add(node)
                if through_steps or isinstance(node, Reach):
                    pending += self._consumers.get(node, ())
        return sorted((n for n in seen if isinstance(n, Step)), key=self.positions.__getitem__)

    @cached_property
    def _consumers(self) -> dict[Step | Reach, list[Step | Reach]]:
        """The graph that `upstream` goes through, turned round."""
        consumers: dict[Step | Reach, list[Step | Reach]] = {}
        pending: list[Step | Reach] = list(self.steps)
        while pending:
            node = pending.pop()
            for part in node.parts if isinstance(node, Reach) else self.reaches(node.reads):
                if isinstance(part, Reach) and part not in consumers:
                    pending.append(part)
                consumers.setdefault(part, []).append(node)
        return consumers

    @cached_property
    def uses(self) -> dict[str, list[Step]]:
        """For each key, in the order in which they are first read, the steps that read it."""
        uses: dict[str, list[Step]] = {}
        for step in self.steps:
            for read in step.reads:
                if (steps := uses.get(read.key)) is None:
                    uses[read.key] = [step]
                elif steps[-1] is not step:
                    steps.append(step)
        return uses

    @cached_property
    def positions(self) -> dict[Step, int]:
        return {step: position for position, step in enumerate(self.steps)}
