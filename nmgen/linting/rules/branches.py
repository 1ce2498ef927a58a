"""Variables that are set under conditions, and random variables in particular."""

from collections.abc import Sequence

from nmgen.linting.analysis import Analysis, listed
from nmgen.linting.conditions import (
    branch_of,
    comparisons,
    condition_of,
    covers,
    guards_of,
    quantity_and_bound,
    tests_icall,
)
from nmgen.linting.registry import BROKEN, UNREADABLE, Findings, rule
from nmgen.linting.terms import Term, target_of, value_of
from nmgen.model.flow import targets_in
from nmgen.model.names import OUTPUT_VARIABLES, UNDIFFERENTIATED_FUNCTIONS, USER_FUNCTION
from nmgen.model.steps import Step, references
from nmgen.syntax.diagnostics import Severity
from nmgen.syntax.statements import Command, Verbatim, walk

_UNCOUNTED_TESTS = {"ICALL", "A_0FLG"}
_MOST_READERS = 20
# Code that tests these keeps a value from one record to the next on purpose.
_RECORD_KINDS = {"NEWIND", "NEWL2", "ICALL", "AMT", "EVID", "MDV", "TIME", "DOSTIM", "NDREC", "ID"}


def _counted(step: Step) -> Sequence[Step]:
    if step.tested.isdisjoint(_UNCOUNTED_TESTS):
        return step.guards
    return [t for t in step.guards if _UNCOUNTED_TESTS.isdisjoint(r.key for r in t.reads)]


@rule("error", unless=UNREADABLE)
def nested_random_variable(a: Analysis) -> Findings:
    """A variable that depends on an ETA or EPS is set under nested IFs, or an ELSEIF.

    NM-TRAN rejects it (error 326). Join the conditions with `.AND.`, or set a typical value in the
    branches and apply the ETA below them.

    Bad:
        CL = THETA(1)*EXP(ETA(1))
        IF (SEX.EQ.1) THEN
          IF (WT.GT.70) CL = 0.7*CL
        ENDIF
    Good:
        CL = THETA(1)*EXP(ETA(1))
        IF (SEX.EQ.1.AND.WT.GT.70) CL = 0.7*CL
    """
    reported: set[object] = set()
    for step in (step for step in a.assignments if step.random and step.top not in reported):
        tests = [t for t in _counted(step) if not t.line.text.startswith("DO")]
        if len(tests) > 1:
            reported.add(step.top)
            under = "an ELSEIF" if tests[-1].line.text.startswith("ELSE") else "nested IFs"
            yield a.finding(
                target_of(step), f"the random variable {step.target} is set under {under}"
            )


@rule("error", unless=UNREADABLE)
def random_variable_set_twice(a: Analysis) -> Findings:
    """A variable that depends on an ETA or EPS is set twice in one branch.

    NM-TRAN rejects it (error 469). Give the first value a name of its own.

    Bad:
        V = THETA(2)*EXP(ETA(2))
        IF (SEX.EQ.1) THEN
          V = V*0.8
          V = V*WT/70
        ENDIF
    Good:
        V = THETA(2)*EXP(ETA(2))
        IF (SEX.EQ.1) V = V*0.8*WT/70
    """
    seen: dict[object, Step] = {}
    random = {step.target for step in a.assignments if step.random}
    for step in (step for step in a.assignments if step.guards and step.target in random):
        if any(not test.line.text.startswith("DO") for test in _counted(step)):
            first = seen.setdefault((step.target, branch_of(step)), step)
            if first is not step and (first.random or step.random):
                yield a.finding(target_of(step), f"{step.target} is set twice in this branch")


@rule("error", unless=UNREADABLE)
def nested_icall(a: Analysis) -> Findings:
    """ICALL is tested inside another IF.

    NM-TRAN rejects it (error 392). Test ICALL in the outermost IF.

    Bad:
        IF (SEX.EQ.1) THEN
          IF (ICALL.EQ.4) WT = 70
        ENDIF
    Good:
        IF (ICALL.EQ.4) THEN
          IF (SEX.EQ.1) WT = 70
        ENDIF
    """
    for test in a.flow.uses.get("ICALL", ()):
        if test.is_test and test.guards and not tests_icall(test) and test.block != "DES":
            yield a.finding(condition_of(test), "ICALL is tested here, but not in the outermost IF")


@rule("error", unless=UNREADABLE)
def invalid_call(a: Analysis) -> Findings:
    """A CALL names a routine that abbreviated code cannot call, or is outside an ICALL block.

    NM-TRAN allows `RANDOM`, `SIMETA` and `SIMEPS` under `IF (ICALL.EQ.4)`, and `PASS` and `SUPP`
    when initializing or finalizing. Call any other routine from verbatim code.

    Bad:
        CALL RANDOM(2,R)
    Good:
        IF (ICALL.EQ.4) CALL RANDOM(2,R)
    """
    for step in a.flow.steps:
        verb, _, routine = getattr(step.statement, "keyword", "").partition(" ")
        if verb == "CALL" and routine not in ("RANDOM", "SIMETA", "SIMEPS", "PASS", "SUPP"):
            yield a.finding(step.line.span, f"abbreviated code cannot call {routine}")
        elif verb == "CALL" and not tests_icall(step) and step.block != "INFN":
            message = f"{routine} is called with no test of ICALL"
            yield a.finding(step.line.span, message, at_most="warning")


def _is_needed_unset(a: Analysis, key: str, steps: list[Step]) -> bool:
    """Whether the prediction may take the variable when no branch has set it."""
    block = steps[0].block
    if a.is_result(block, key) and not a.flow.final[block][key].certain:
        return True
    return any(
        reader in a.live
        and any(read.key == key and not read.certain for read in reader.reads)
        and not a.gaps.is_always_set(steps, reader)
        and not _is_selection(reader)
        for reader in a.flow.uses.get(key, [])[:_MOST_READERS]
    )


def _is_selection(reader: Step) -> bool:
    """Whether Y is a sum such as Q1*Y1+Q2*Y2, in which the alternatives are meant to be 0."""
    addends = value_of(reader).addends() if reader.target == "Y" else []
    factors = [[factor.key for factor, _ in term.factors()] for term, _ in addends]
    return len(addends) > 1 and all(
        len(f) == 2 and all(f) and "(" not in "".join(f) for f in factors
    )


def _is_bare_effect(a: Analysis, steps: list[Step]) -> bool:
    """Whether the variable only stands for an ETA, so that 0 is its typical value."""
    return all(not a.sources.of(step) & ~a.sources.etas for step in steps) and not any(
        term.function == "EXP" for step in steps for term in value_of(step).walk()
    )


def _selects_observations(a: Analysis, step: Step) -> bool:
    """Whether $ERROR only tests the kind of record, or an item that $DATA filters on."""
    selectors = {"EVID", "MDV", *(condition.label for condition in a.data_options.conditions)}
    return step.block == "ERROR" and step.tested <= selectors


def _is_reset(steps: list[Step]) -> bool:
    """Whether the first assignment starts a value that goes from record to record."""
    return not steps[0].random and "NEWIND" in steps[0].tested


def _is_carried(a: Analysis, steps: list[Step]) -> bool:
    """Whether the code copies data from the records that have them, to use on those that follow."""
    tests = [term for test in steps[0].guards for term in comparisons(test)]
    is_presence = all(t.operator in ("/=", ">") and quantity_and_bound(t)[1] == 0 for t in tests)
    sources = a.sources.of_all(steps)
    return is_presence and bool(sources) and not sources & a.sources.thetas


def _lists_categories(steps: list[Step]) -> bool:
    """Whether the IFs go through the values of one item, which may be all that the data have."""
    values: dict[str, set[float]] = {}
    for term in (term for test in guards_of(steps) for term in comparisons(test)):
        if term.operator == "==":
            quantity, bound, _ = quantity_and_bound(term)
            values.setdefault(quantity, set()).add(bound)
    return any(len(found) > 1 for found in values.values())


@rule("warning", unless=UNREADABLE)
def missing_else(a: Analysis) -> Findings:
    """A variable that depends on an ETA or EPS is set only under IFs that have no ELSE.

    It is 0 on every record that meets none of the conditions (NM-TRAN's warning 3). Give it a
    default above the IF, or add an ELSE.

    Nothing is reported if the conditions provably cover every case. It is a note if the 0 cannot
    reach the prediction, if it only stands for an ETA, or if the IFs list the values of an item.

    Bad:
        IF (SEX.EQ.1) V = THETA(2)*EXP(ETA(2))
    Good:
        V = 0.8*THETA(2)*EXP(ETA(2))
        IF (SEX.EQ.1) V = THETA(2)*EXP(ETA(2))
    """
    for key in a.gaps.guarded:
        steps = a.gaps.conditional(key)
        if not any(step.random for step in steps) or not all(map(_counted, steps)):
            continue
        if not a.gaps.is_always_set(steps):
            is_minor = _is_bare_effect(a, steps) or _lists_categories(steps)
            is_minor = is_minor or _selects_observations(a, steps[0])
            is_minor = is_minor or _is_reset(steps) or not _is_needed_unset(a, key, steps)
            when = "none of its conditions holds" if steps[1:] else "this condition fails"
            severity: Severity = "note" if is_minor else "warning"
            yield a.finding(target_of(steps[0]), f"{key} is 0 when {when}", at_most=severity)
    for name, selection in a.model.abbreviations.selections.items():
        if selection.array != "THETA":
            item, last = a.model.selector(selection.subscript), len(selection.indices)
            message = f"{name} is 0 unless {item} is from 1 to {last}"
            yield a.finding(selection.span, message, at_most="note")


@rule("warning", unless=BROKEN)
def stale_value(a: Analysis) -> Findings:
    """A variable with no ETA in it is set only under IFs on covariates, and has no default.

    If no condition holds it keeps the value of the record before, even another subject's. Give it a
    default above the IF, or add an ELSE.

    It is a note if the IFs list the values of an item.

    Bad:
        IF (SEX.EQ.1) FEMALE = 0.8
        V = THETA(2)*FEMALE*EXP(ETA(2))
    Good:
        FEMALE = 1
        IF (SEX.EQ.1) FEMALE = 0.8
        V = THETA(2)*FEMALE*EXP(ETA(2))
    """
    for key, every in a.gaps.guarded.items() if a.sees_all_code else ():
        steps = a.gaps.conditional(key)
        if not steps or any(step.random or step.block == "INFN" for step in every):
            continue
        tested = a.sources.of_all(guards_of(steps))
        names = {role for k in a.sources.keys(tested) for role in _labels(a, k)}
        is_exempt = "(" in key or key in OUTPUT_VARIABLES - {"Y", "F_FLAG"}
        is_exempt |= key in a.model.abbreviations.declared or key in a.model.data_items
        if is_exempt or names & _RECORD_KINDS or a.gaps.is_always_set(steps):
            continue
        if _is_needed_unset(a, key, steps) and not _is_carried(a, steps):
            items = listed(sorted({k for step in steps for k in step.tested}))
            message = f"{key} keeps its last value for any other value of {items}"
            severity: Severity = "note" if _lists_categories(steps) else "warning"
            yield a.finding(target_of(steps[0]), message, at_most=severity)


def _labels(a: Analysis, key: str) -> tuple[str, ...]:
    return column.labels if (column := a.model.data_items.get(key)) else (key,)


@rule("warning", unless=UNREADABLE)
def impossible_condition(a: Analysis) -> Findings:
    """A condition can never hold, or always holds.

    A branch never runs, or runs for everybody. Check `.AND.` against `.OR.`, and the limits.

    Bad:
        IF (SEX.EQ.1.AND.SEX.EQ.2) EXIT 1
    Good:
        IF (SEX.EQ.1.OR.SEX.EQ.2) EXIT 1
    """
    for test in a.flow.steps:
        if test.is_test and len(comparisons(test)) > 1:
            for outcome, word in ((False, "never"), (True, "always")):
                if covers([[(test, outcome)]], (), {}):
                    yield a.finding(condition_of(test), f"this condition {word} holds")


def _may_end(a: Analysis, test: Step) -> bool:
    """Whether a loop can be left, sets what it tests, or tests what changes by itself."""
    body = walk(test.statement.children)
    changing = {"DATA", "RANDMT", "RANDMTU", *a.model.abbreviations.functions}
    changing.update(key.partition("(")[0] for key in targets_in(test.statement))
    return any(isinstance(statement, (Command, Verbatim)) for statement in body) or any(
        r.name in changing or USER_FUNCTION.fullmatch(r.name) for r in references(test.statement)
    )


@rule("warning", unless=UNREADABLE, blocks_edits=True)
def endless_loop(a: Analysis) -> Findings:
    """Nothing in a DO WHILE loop changes its condition.

    Once NONMEM enters it, the run never ends. Update the variable that is tested inside the loop.

    Bad:
        N = 1
        DO WHILE (N.LE.3)
          SIZE = N*WT
        ENDDO
    Good:
        N = 1
        DO WHILE (N.LE.3)
          N = N+1
        ENDDO
    """
    for test in (step for step in a.flow.steps if step.is_test and step.line.text.startswith("DO")):
        if not (_may_end(a, test) or a.has_unread_code):
            yield a.finding(condition_of(test), "nothing in this loop changes its condition")


def _is_random(a: Analysis, term: Term) -> bool:
    has_effect = a.sources.of(term) & (a.sources.etas | a.sources.epsilons | a.sources.predictions)
    return term.step.random and bool(has_effect)


@rule("warning", unless=UNREADABLE)
def lost_derivative(a: Analysis) -> Findings:
    """`INT`, `MOD`, `MIN`, `MAX` or `PHI` is applied to a random variable.

    NM-TRAN takes no ETA derivative through these, so the estimates are wrong with no message. Use
    an IF in place of `MIN` and `MAX`, and `LAPLACIAN NUMERICAL` with `PHI`.

    `PHI` in a likelihood, as in the M3 method, is not reported.

    Bad:
        V = MAX(THETA(2)*EXP(ETA(2)),1)
    Good:
        V = THETA(2)*EXP(ETA(2))
        IF (V.LT.1) V = 1
    """
    steps = a.model.estimation_steps
    analytic = [s for s in steps if s.method not in ("SAEM", "BAYES", "DIRECT", "CHAIN")]
    if any("NUMERICAL" not in s.options and "ETADER" not in s.options for s in analytic):
        for term in a.terms(*sorted(UNDIFFERENTIATED_FUNCTIONS)):
            is_usual = term.function == "PHI" and a.has_likelihood and term.step.block != "PK"
            if term.step.target and term.step in a.live and _is_random(a, term) and not is_usual:
                yield a.finding(term, f"the ETA derivative is lost in {term.function}")
