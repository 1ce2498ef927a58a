"""Whether some IF conditions cover every case."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise, product, takewhile
from math import prod

from nmgen.linting.terms import Term, terms_of
from nmgen.model.flow import Flow
from nmgen.model.steps import Step
from nmgen.syntax.expressions import COMPARE
from nmgen.syntax.statements import Assignment, Branch, Statement

_MOST_TRIALS = 20_000  # cases times tests; past this, nothing is proved

Case = Mapping[str, float]  # a value for each quantity
Path = Sequence[tuple[Step, bool]]  # the tests on the way to a statement, with their outcomes


def condition_of(test: Step) -> Term:
    assert isinstance(test.statement, Branch) and test.statement.condition
    return Term(test, test.statement.condition.ungrouped())


def path_to(step: Step) -> Path:
    """A guard holds if the step lies before the next branch of the guard's IF."""
    start = step.line.span.start
    return [(test, _encloses(test.statement.children, start)) for test in step.guards]


def branch_of(step: Step) -> tuple[Step, bool]:
    """The end of a step's path, which settles the rest of it."""
    test = step.guards[-1]
    return test, _encloses(test.statement.children, step.line.span.start)


def _encloses(body: list[Statement], offset: int) -> bool:
    return bool(body) and body[0].line.span.start <= offset <= body[-1].span.end


def guards_of(steps: Iterable[Step]) -> set[Step]:
    """The tests that decide whether any of the steps runs."""
    return set[Step]().union(*(step.guards for step in steps))


def tests_icall(step: Step) -> bool:
    """Whether the step is in a block for some task, such as simulation."""
    return not step.tested.isdisjoint(("ICALL", "PRED_IGNORE_DATA_TEST"))


def comparisons(test: Step) -> list[Term]:
    return terms_of(test, *COMPARE)


def quantity_and_bound(comparison: Term) -> tuple[str, float, int]:
    """A comparison as one of a quantity with a number; the last is -1 if its sides are swapped."""
    left, right = comparison.child(0), comparison.child(1)
    first, second = left.text.replace(" ", ""), right.text.replace(" ", "")
    if (number := right.node.constant()) is not None:
        return first, number, 1
    if (number := left.node.constant()) is not None:
        return second, number, -1
    return f"{min(first, second)}-({max(first, second)})", 0.0, 1 if first < second else -1


def _predicate(term: Term) -> Callable[[Case], bool]:
    """A condition as a function of the quantities that it compares."""
    if compare := COMPARE.get(term.operator):
        quantity, bound, sign = quantity_and_bound(term)
        return lambda case: compare(sign * case[quantity], sign * bound)
    parts = [_predicate(term.child(n)) for n in range(len(term.node.children))]
    if term.operator:
        join = all if term.operator == ".AND." else any
        return lambda case: join(part(case) for part in parts)
    return lambda case: not any(part(case) for part in parts)  # .NOT.


def _values_around(bounds: Iterable[float]) -> list[float]:
    points = sorted(bounds)
    return [points[0] - 1, *points, *((a + b) / 2 for a, b in pairwise(points)), points[-1] + 1]


def covers(paths: Sequence[Path], given: Path, domains: Mapping[str, Sequence[float]]) -> bool:
    """Whether one of the paths is taken whenever `given` is. `domains` limits some quantities."""
    tests = {test for path in (*paths, given) for test, _ in path}
    bounds: dict[str, set[float]] = {}
    for comparison in (comparison for test in tests for comparison in comparisons(test)):
        quantity, bound, _ = quantity_and_bound(comparison)
        bounds.setdefault(quantity, set()).add(bound)
    axes = [domains.get(quantity) or _values_around(known) for quantity, known in bounds.items()]
    if prod(map(len, axes)) * len(tests) > _MOST_TRIALS:
        return False
    holds = {test: _predicate(condition_of(test)) for test in tests}

    def is_taken(path: Path, case: Case) -> bool:
        return all(holds[test](case) == outcome for test, outcome in path)

    cases = (dict(zip(bounds, values, strict=True)) for values in product(*axes))
    return all(any(is_taken(path, c) for path in paths) for c in cases if is_taken(given, c))


def _constant_of(step: Step) -> float | None:
    return step.statement.value.constant() if isinstance(step.statement, Assignment) else None


class Gaps:
    """The variables that are set only under IFs, and whether those leave a case out."""

    def __init__(self, flow: Flow) -> None:
        # The variables that have any assignment under an IF.
        self.guarded = {
            key: steps for key, steps in flow.assignments.items() if any(s.guards for s in steps)
        }
        # The few values that NONMEM's counters, and flags that are set to constants, can have.
        self._domains: dict[str, list[float]] = {"NEWIND": [0, 1, 2], "ICALL": [2, 4]}
        for key, steps in flow.assignments.items():
            if steps[0].guards or _constant_of(steps[0]) is None:
                continue
            if None not in (values := list(map(_constant_of, steps))):
                self._domains[key] = sorted({value for value in values if value is not None})
        if populations := self._domains.get("NSPOP"):
            numbers: list[float] = [*range(1, int(min(populations[-1], 99)) + 1)]
            self._domains |= {"MIXNUM": numbers, "MIXEST": numbers}

    def conditional(self, key: str) -> list[Step]:
        """A variable's assignments up to the first that always runs, simulation code aside."""
        steps = self.guarded.get(key, [])
        if any(step.random for step in steps):
            steps = [step for step in steps if step.is_differentiated]
        return list(takewhile(lambda step: step.guards and step.target, steps))

    def is_always_set(self, steps: list[Step], reader: Step | None = None) -> bool:
        """Whether one of the steps runs on every record, or on every one that `reader` runs on."""
        if len(steps) * len(steps[-1].guards if steps else ()) > _MOST_TRIALS:
            return False
        given = path_to(reader) if reader else ()
        return covers([path_to(step) for step in steps], given, self._domains)
