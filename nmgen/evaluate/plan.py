"""Which statements must run to get some values, and whether nmgen can run them."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from nmgen.errors import InputError
from nmgen.evaluate.kinetics.rates import basic_parameters
from nmgen.model.model import Model
from nmgen.model.names import is_reserved
from nmgen.model.steps import Read, Step
from nmgen.syntax.source import Span
from nmgen.syntax.statements import Block, Branch, Command, Pseudo, Statement, Verbatim

RUNNING = ("PRED", "PK", "ERROR")
EVERY_EVENT, BETWEEN_EVENTS, SOME_EVENTS, ONCE = -1, -2, 0, 1  # values of CALLFL
_ANALYSIS = (None, 0, 1, 2)  # values of ICALL, up to the one at which NONMEM estimates
_USER_ROUTINES = ("PRED", "PK", "ERROR", "MODEL", "MIX", "INFN")
_KINETIC_PARAMETER = re.compile(
    r"([SFRD]|ALAG)[0-9]+|SC|FO|[TX]SCALE|K[0-9]+T?[0-9]*|A_(0|INITIAL)\(.*\)"
)
_INERT_FORTRAN = re.compile(
    r"""$ | (FIRST|MAIN|LAST)$ | (USE|COMMON|INTEGER|REAL|DOUBLE|LOGICAL|CHARACTER|DIMENSION|SAVE
        |INCLUDE|WRITE|PRINT|OPEN|CLOSE|[0-9]+\ +FORMAT)\b""",
    re.VERBOSE,
)
_FORTRAN_ASSIGNMENT = re.compile(r"([A-Z][A-Z0-9_]*) *=[^;]*")
_SOLVER_SETTINGS = ("MXSTEP", "MITER", "METH")


def refusal(model: Model, span: Span, message: str) -> InputError:
    return InputError(str(model.stream.diagnostic(span, message)))


def calling_protocol(model: Model, block: str) -> int:
    """A block's CALLFL, whether that is written as a number or as a phrase."""
    for statement in model.blocks.get(block, ()):
        text = statement.line.text if isinstance(statement, Pseudo) else ""
        if found := re.search(r"CALLFL *= *([+-]?[0-9]+)", text):
            return int(found[1])
        for words, protocol in (
            ("NON|ADDITIONAL|LAGGED", BETWEEN_EVENTS),
            ("OBS|NEW", SOME_EVENTS),
            ("ONCE|IND|IR", ONCE),
        ):
            if re.search(rf"\b({words})", text):
                return protocol
    return EVERY_EVENT


def is_kinetic_output(model: Model, key: str) -> bool:
    return model.structure is not None and (key == "F" or key.startswith("A("))


class Plan:
    """The part of a model's code that the wanted keys are computed from.

    `inputs` holds the keys that this part reads and may not have set. If it needs F or an
    amount that is not `given`, it takes in the PK parameters too.
    """

    def __init__(self, model: Model, wanted: Iterable[str], given: Collection[str] = ()) -> None:
        self.model = model
        self.wanted = list(wanted)
        self.steps: set[Step] = set()
        self.statements: set[Statement] = set()
        self.inputs = set(self.wanted)
        self._tests = {s.statement: s for s in model.flow.steps if isinstance(s.statement, Branch)}
        self._blocks = {
            branch: block
            for statements in model.statements.values()
            for block in statements
            if isinstance(block, Block)
            for branch in block.branches
        }
        self._include(self._last_assignments(self.wanted))
        self.needs_kinetics = any(
            is_kinetic_output(model, key) and key not in given for key in self.inputs
        )
        self.kinetic_parameters = self._kinetic_parameters() if self.needs_kinetics else []
        self._include(self._last_assignments(self.kinetic_parameters))
        self.blocks = {step.block for step in self.steps}
        self.variables = {step.target.partition("(")[0] for step in self.steps if step.target}
        self.initializes = any(s.block == "INFN" or s.icall in (0, 1) for s in self.steps)
        self._require_runnable()

    @cached_property
    def may_carry(self) -> bool:
        """Whether a record may see what an earlier one set, or its place in the data set."""
        read = {read.key for step in self.steps for read in step.reads if not read.certain}
        finals = self.model.flow.final.values()
        results = {*self.wanted, *self.kinetic_parameters}
        read |= {k for final in finals for k in results & final.keys() if not final[k].certain}
        return any(key.partition("(")[0] in {*self.variables, "NEWIND"} for key in read)

    @cached_property
    def reads_after_pk(self) -> set[str]:
        """The keys that the kinetics, $ERROR and the caller read."""
        reads = {read.key for step in self.steps if step.block != "PK" for read in step.reads}
        return reads | {*self.wanted, *self.kinetic_parameters}

    @cached_property
    def pk_alone(self) -> "Plan | None":
        """The plan for what $PK hands on, if nothing from outside that block flows back into it."""
        if not self.needs_kinetics or self.initializes:
            return None
        names = {key.partition("(")[0] for key in self.reads_after_pk}
        targets = {step.target for step in self.steps if step.block == "PK" and step.target}
        keys = sorted(key for key in targets if key.partition("(")[0] in names)
        if any(key.endswith("(*)") for key in keys):
            return None
        plan = Plan(self.model, keys)
        is_closed = plan.blocks == {"PK"} and not plan.needs_kinetics
        is_closed &= not any(key.startswith(("TSTATE", "EPS(")) for key in plan.inputs)
        return plan if is_closed else None

    def sources(self, keys: Iterable[str]) -> set[str]:
        """The inputs that some variables are computed from."""
        return self.model.flow.inputs(self._last_assignments(keys), through_tests=True)

    def _last_assignments(self, keys: Iterable[str]) -> list[Step]:
        finals = self.model.flow.final.values()
        return [
            step
            for key in keys
            for final in finals
            for spelling in (key, f"{key.partition('(')[0]}(*)")
            if spelling in final
            for step in final[spelling].steps
        ]

    def _kinetic_parameters(self) -> list[str]:
        basic = basic_parameters(self.model)
        assigned = self.model.flow.final.get("PK", {})
        optional = [key for key in assigned if _KINETIC_PARAMETER.fullmatch(key)]
        return list(dict.fromkeys([*basic, *optional]))

    def _include(self, steps: Iterable[Step]) -> None:
        pending, blocks = list(steps), set()
        while pending:
            step = pending.pop()
            if step in self.steps or step.icall not in _ANALYSIS:
                continue
            self.steps.add(step)
            self.statements.add(step.statement)
            pending += step.guards
            for read in step.reads:
                pending += self._definitions(read)
            if isinstance(step.statement, Branch):
                block = self._blocks[step.statement]
                self.statements.add(block)
                pending += [self._tests[branch] for branch in block.branches if branch.condition]
            if step.block not in blocks:
                blocks.add(step.block)
                pending += self._exits(step.block)

    def _definitions(self, read: Read) -> tuple[Step, ...]:
        if not read.certain:
            self.inputs.add(read.key)
        return self.model.flow.definitions(read)

    def _exits(self, block: str) -> list[Step]:
        return [
            step
            for step in self.model.flow.steps
            if step.block == block
            and isinstance(step.statement, Command)
            and step.statement.keyword in ("EXIT", "RETURN")
        ]

    def _require_runnable(self) -> None:
        model, problem = self.model, self.model.problem
        for include in model.stream.includes:
            if include.hides_code:
                cause = f"cannot read {include.file}, which may hold any part of the model"
                raise refusal(model, include.file_span, cause)
        for routine in _USER_ROUTINES:
            if option := problem.option("SUBROUTINES", routine):
                raise refusal(model, option.span, f"nmgen cannot run a user's {routine} routine")
        for record in problem.named("MIX"):
            raise refusal(model, record.name_span, "nmgen cannot evaluate a mixture model ($MIX)")
        for step in model.flow.steps:
            name = (step.target or "").partition("(")[0]
            if step in self.steps and step.block not in (*RUNNING, "INFN"):
                cause = f"{name} is set in ${step.block}, and nmgen does not solve $DES models"
            elif name in model.data_items and step.icall in _ANALYSIS:
                cause = f"nmgen cannot run code that changes the data, as this does {name}"
            elif name == "PRED_IGNORE_DATA":
                cause = "nmgen does not drop records by PRED_IGNORE_DATA; use IGNORE in $DATA"
            elif name in ("I_SS", "A_U") and self.needs_kinetics:
                cause = f"nmgen cannot compute predictions with {name}"
            else:
                continue
            raise refusal(model, step.line.span, cause)
        for block in self.blocks | {"INFN"}:
            for statement in model.statements.get(block, ()):
                if isinstance(statement, Verbatim) and self._matters(statement.fortran):
                    cause = "nmgen cannot run verbatim Fortran, and this line may change the result"
                    raise refusal(model, statement.line.span, cause)

    def _matters(self, fortran: str) -> bool:
        """False for declarations, for output, and for setting a name that no other code sees."""
        if found := _FORTRAN_ASSIGNMENT.fullmatch(fortran):
            name, flow = found[1], self.model.flow
            is_known = name in flow.uses or name in flow.assignments or is_reserved(name)
            return is_known and name not in _SOLVER_SETTINGS
        return not _INERT_FORTRAN.match(fortran)
