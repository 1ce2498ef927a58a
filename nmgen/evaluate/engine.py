"""A model run over a data set: $PRED, or $PK, the kinetics and $ERROR.

All records run at once. Code may read what an earlier record left behind, so the pass is repeated
with the values that the last pass left, until they no longer change. That gives what running the
records in turn would. Code that carries nothing needs one pass.

Most $PK blocks read nothing that comes after them. Such a block has an engine of its own, so the
kinetics are solved only once, and a run of records that the block cannot tell apart is one lane.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nmgen.errors import InputError
from nmgen.evaluate.evaluator import EVERY_LANE
from nmgen.evaluate.events import Events, Flags, Index, run_starts
from nmgen.evaluate.inputs import POSITIONS, Inputs
from nmgen.evaluate.jets import Array, Jet, Mask, Value, plain, where
from nmgen.evaluate.kinetics.solver import Kinetics, Solution
from nmgen.evaluate.lanes import changes, same, take
from nmgen.evaluate.plan import ONCE, RUNNING, SOME_EVENTS, Plan, calling_protocol
from nmgen.evaluate.records import RecordEvaluator, slope_key
from nmgen.evaluate.values import ParameterValues
from nmgen.syntax.statements import Statement

_MOST_LANE_PASSES = 200_000_000
_CALL_FORCES = {"ERROR": (1, 3), "PK": (2, 3)}  # values of the CALL data item


class Outcome(NamedTuple):
    """The wanted values on every record, and the records at which NONMEM would have stopped."""

    values: dict[str, Value]
    failures: list[tuple[Mask, str]]

    def failed_subjects(self, events: Events) -> Flags:
        failed = np.zeros(events.subject_count, bool)
        for records, _ in self.failures:
            failed[events.subject[np.broadcast_to(records, events.size)]] = True
        return failed

    def require_success(self, events: Events) -> None:
        for records, cause in self.failures:
            for record in np.flatnonzero(np.broadcast_to(records, events.size))[:1]:
                raise events.failure(record, f"NONMEM would stop here: {cause}")


class Engine:
    """Prepared once for a plan and its records, and then run with any parameter values.

    With `inherit`, a subject starts with the variables that the one before it left, as in NONMEM's
    tables; without, subjects are independent. `given` overrides inputs. For each key of `noise`,
    the outcome has the slope of Y under `slope_key("Y", key)`. No derivatives are taken in the
    ETA `held`, which is counted from 0.
    """

    def __init__(
        self,
        plan: Plan,
        events: Events,
        inherit: bool = True,
        given: Mapping[str, float] | None = None,
        noise: Sequence[str] = (),
        held: int | None = None,
    ) -> None:
        self.plan = plan
        self.events = events
        self._model = model = plan.model
        self._inherit = inherit
        self._given = dict(given or {})
        self._noise = noise
        uses = [step for key in noise for step in model.flow.uses.get(key, ())]
        targets = (step.target for step in model.flow.downstream(uses) if step in plan.steps)
        self._noisy = frozenset(target.partition("(")[0] for target in targets if target)
        self._wanted = plan.wanted + [slope_key("Y", key) for key in noise]
        self._kinetics = Kinetics(plan, events) if plan.needs_kinetics else None
        self._calls = {block: self._called(block) for block in RUNNING if block in plan.blocks}
        self._pk: tuple[Engine, Index] | None = None  # and its lane for each record
        if plan.pk_alone and plan.pk_alone.inputs.isdisjoint(noise):
            distinct, lanes = self._distinct_records(plan.pk_alone)
            self._pk = Engine(plan.pk_alone, distinct, inherit, given, held=held), lanes
            del self._calls["PK"]
        self._inputs = Inputs(
            events, plan.reads_after_pk if self._pk else plan.inputs, inherit, held
        )
        self._last_carried: dict[str, Value] = {}  # often right again, which saves a pass

    def run(
        self,
        parameters: ParameterValues,
        etas: Array | None = None,
        order: int = 0,
        epsilons: Array | None = None,
    ) -> Outcome:
        """`etas` has a row for each subject, and `epsilons` for each record; both default to 0.

        `order` is that of the ETA derivatives, which the values then have as `Jet`s. If no
        record depends on another, `etas` may have a leading axis, and the values then have it too.
        """
        inputs = self._inputs.at(parameters, etas, order, epsilons) | self._given
        with np.errstate(all="ignore"):
            initial, pk = self._initial(inputs), self._run_pk(parameters, etas, order)
            solution = None
            # NaN stands for what is not known yet: it ends a loop, and picks no subscript.
            carried = defaultdict(lambda: np.float64(np.nan), initial | self._last_carried)
            for _ in range(self._most_passes):
                code = RecordEvaluator(
                    self.plan, inputs, carried.__getitem__, self._noise, self._noisy
                )
                for key, value in pk.values.items():
                    code.store(key, value, EVERY_LANE)
                solution = self._pass(code, carried, solution if self._pk else None)
                left = dict(solution.state)
                for key in code.carried_reads:
                    left[key] = self._latest(code, key, initial, before=True)
                changed = [key for key in left if not same(left[key], carried[key])]
                if not changed:
                    self._last_carried = {k: v for k, v in left.items() if not isinstance(v, Jet)}
                    values = {key: self._final(code, key, initial) for key in self._wanted}
                    return Outcome(values, [*pk.failures, *self._stops(code), *solution.failures])
                carried.update(left)
        raise InputError(
            f"{min(changed)} builds up from subject to subject, which nmgen cannot follow through "
            "this many records; reset it where NEWIND.NE.2"
        )

    def _pass(
        self, code: RecordEvaluator, carried: Mapping[str, Value], solution: Solution | None
    ) -> Solution:
        """Run each block once, and solve the kinetics unless their solution is known."""
        if "F_FLAG" in self.plan.variables and "F_FLAG" not in code.assigned:
            code.store("F_FLAG", np.float64(0), EVERY_LANE)
        if self._kinetics:
            code.values |= {key: carried[key] for key in self._kinetics.state_keys}
        for block in ("PRED", "PK"):
            if block in self._calls:
                code.run(block, self._calls[block])
                if self._calls[block] is not EVERY_LANE:
                    code.repeat(block, self._last_true(self._calls[block]))
        if self._kinetics:
            solution = solution or self._kinetics.solve(
                {k: code.current(k) for k in self.plan.kinetic_parameters}
            )
            code.values |= solution.outputs | self._given
        if "ERROR" in self._calls:
            code.run("ERROR", called := self._calls["ERROR"])
            if self._kinetics and called is not EVERY_LANE and "Y" in self.plan.variables:
                code.store("Y", code.values["F"], ~called)
        return solution or Solution({}, {}, [])

    def _stops(self, code: RecordEvaluator) -> list[tuple[Mask, str]]:
        return [
            (lanes, f"an EXIT, or a power that has no value, at {self._place(statement)}")
            for lanes, statement in code.stops
        ]

    def _place(self, statement: Statement) -> str:
        return self._model.stream.diagnostic(statement.line.span, "").place

    # $PK on its own

    def _distinct_records(self, pk: Plan) -> tuple[Events, Index]:
        """The records that a block can tell from the one before, and the last such for each."""
        events = self.events
        if pk.may_carry or self._calls["PK"] is not EVERY_LANE or pk.inputs & POSITIONS:
            return events, np.arange(events.size)
        read = (events.items[label] for label in pk.inputs & events.items.keys())
        is_new = events.is_first | changes(read, events.size)
        records = np.flatnonzero(is_new)
        return events.of_records(records, events.is_first[records]), np.cumsum(is_new) - 1

    def _run_pk(self, parameters: ParameterValues, etas: Array | None, order: int) -> Outcome:
        if self._pk is None:
            return Outcome({}, [])
        engine, lanes = self._pk
        values, failures = engine.run(parameters, etas, order)
        return Outcome(
            {key: take(value, lanes) for key, value in values.items()},
            [(np.broadcast_to(at, engine.events.size)[lanes], cause) for at, cause in failures],
        )

    # Values that pass from record to record

    @cached_property
    def _most_passes(self) -> int:
        longest = int(np.diff(self.events.firsts, append=self.events.size).max())
        return 3 + max(2 * longest, _MOST_LANE_PASSES // self.events.size)

    def _last_true(self, flags: Mask) -> Index:
        """For each record, the last one up to it at which the flag is set, or else -1."""
        return np.maximum.accumulate(np.where(flags, np.arange(self.events.size), -1))

    def _latest(
        self, code: RecordEvaluator, key: str, initial: Mapping[str, Value], before: bool
    ) -> Value:
        """What a variable was last set to, before each record or at its end."""
        source = self._last_true(code.assigned.get(key, np.False_))
        if before:
            source = np.concatenate(([-1], source[:-1]))
        earliest = 0 if self._inherit else self.events.firsts[self.events.subject]
        latest = take(code.values.get(key, 0.0), source)
        return where(source >= earliest, latest, initial.get(key, 0.0))

    def _final(self, code: RecordEvaluator, key: str, initial: Mapping[str, Value]) -> Value:
        if code.is_variable(key) and code.assigned.get(key) is not EVERY_LANE:
            return self._latest(code, key, initial, before=False)
        return code.current(key)

    def _initial(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        """What $INFN and the blocks for ICALL 0 and 1 set, before any record."""
        if not self.plan.initializes:
            return {}
        code = RecordEvaluator(self.plan, inputs, lambda _: np.float64(0))
        for icall in (0, 1):
            code.values["ICALL"] = np.float64(icall)
            code.run("INFN")
            code.run_statements(
                step.top
                for step in self._model.flow.steps
                if step.icall == icall and step.block in RUNNING
            )
        record = self.events.firsts[self.events.subject] * (not self._inherit)
        return {key: take(plain(code.values[key]), record) for key in code.assigned}

    # Calls

    def _called(self, block: str) -> Mask:
        """The records at which a block runs."""
        protocol, events = calling_protocol(self._model, block), self.events
        if block == "PRED" or protocol not in (ONCE, SOME_EVENTS):
            return EVERY_LANE
        if block == "ERROR" and protocol == ONCE:
            raise InputError("nmgen cannot evaluate an $ERROR that is called once for each subject")
        if block == "ERROR":
            called = events.item("EVID") == 0
        elif protocol == ONCE:
            called = events.is_first
        else:
            called = events.is_first | run_starts(events.item("TIME"))
        forced: Flags = called | np.isin(events.item("CALL") % 10, _CALL_FORCES[block])
        return forced
