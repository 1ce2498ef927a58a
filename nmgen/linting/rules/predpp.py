"""What PREDPP needs from `$PK`: its parameters and compartments."""

import re

from nmgen.linting.analysis import COMPARTMENT_PARAMETER, Analysis, listed, rewrite
from nmgen.linting.registry import BROKEN, UNREADABLE, Findings, rule
from nmgen.linting.terms import target_of
from nmgen.model.advan import ADVANS, GENERAL_LINEAR
from nmgen.model.names import PK_PARAMETERS, index_of
from nmgen.model.steps import Step
from nmgen.syntax.diagnostics import nearest

_AMOUNT = re.compile(r"(?:A|A_0|DADT)\(([0-9]{1,9})\)")
_NUMBERED = re.compile(r"[SFRDK][0-9]|ALAG|A\(|A_0|DADT")  # how the names of both kinds start
_LAG = re.compile(r"A?LAG|T?LAG[0-9]|ALAG_[0-9]|ALG[0-9]")


def _is_unused(a: Analysis, step: Step) -> bool:
    return step not in a.live and step.target not in a.flow.uses


@rule("error", unless=(*UNREADABLE, "missing-record"))
def missing_pk_parameter(a: Analysis) -> Findings:
    """`$PK` does not set a parameter that its ADVAN and TRANS require.

    NM-TRAN rejects the stream. PREDPP finds parameters by name: assign that very name, or choose
    the TRANS that takes the names you have.

    Bad:
        $SUBROUTINES ADVAN1 TRANS1
    Good:
        $SUBROUTINES ADVAN1 TRANS2
    """
    structure, assigned = a.model.structure, a.set_in_pk
    choice = a.problem.option("SUBROUTINES", "ADVAN")
    if not (structure and choice and a.sees_all_code and a.problem.has("PK")):
        return
    given = {*assigned, *a.model.data_items, *a.verbatim_words}
    if structure.advan in GENERAL_LINEAR and "K" in assigned:
        message = f"ADVAN{structure.advan} needs compartment numbers in K, as in K10"
        yield a.finding(target_of(assigned["K"]), message)
    missing = [name for name in a.basic_parameters if name not in given]
    if missing and "P(1)" not in assigned:
        message = f"ADVAN{structure.advan} TRANS{structure.trans} needs {listed(missing)}"
        options = ADVANS[structure.advan].parameters.items()
        fits = [number for number, names in options if given.issuperset(names)]
        message += f"; $PK sets those of TRANS{fits[0]}" if fits else ""
        unused = [name for name, step in assigned.items() if _is_unused(a, step)]
        stand_in = nearest(missing[0], unused) or next(
            (n for n in unused if n[0] == missing[0][0]), ""
        )
        if stand_in:
            target = target_of(assigned[stand_in])
            yield a.finding(target, f"{message}; is {stand_in} meant to be {missing[0]}?")
        else:
            yield a.finding(choice.span, message)


@rule("warning", unless=(*UNREADABLE, "missing-record", "invalid-subroutine", "missing-scale"))
def unknown_compartment(a: Analysis) -> Findings:
    """Code refers to a compartment that the model does not have.

    NM-TRAN rejects it, or the value is never used. Correct the number, or add the compartment to
    `$MODEL`.

    Bad:
        ALAG3 = 0.5
    Good:
        ALAG1 = 0.5
    """
    structure = a.model.structure
    if not (structure and structure.compartments and a.is_read_whole("MODEL")):
        return
    count, reported = len(structure.compartments), set()
    targets = [target_of(s) for s in a.assignments if _NUMBERED.match(s.target or "")]
    amounts = [term for term in a.terms("A") if not 0 < (index_of(term.key, "A") or 0) <= count]
    for term in [*targets, *amounts]:
        name, block = term.text.replace(" ", ""), term.step.block
        numbers, has_output = [], block == "ERROR"
        if found := _AMOUNT.fullmatch(name):
            numbers = [int(found[1]) or count + 2]
        elif block == "PK" and name not in a.flow.uses and a.is_pk_parameter(name):
            if found := COMPARTMENT_PARAMETER.fullmatch(name):
                numbers, has_output = [int(found[2])], found[1] in "SF"
            elif structure.advan in GENERAL_LINEAR and re.fullmatch("K[0-9]{2}", name):
                numbers, has_output = [int(name[1]) + 1, int(name[2])], True
        if numbers and max(numbers) > count + has_output and name not in reported:
            reported.add(name)
            yield a.finding(term, f"{name} names no compartment; the last is number {count}")


@rule("warning", unless=BROKEN)
def changed_after_use(a: Analysis) -> Findings:
    """A variable is changed after a PK parameter was computed from it.

    The parameter keeps the old value, so the change reaches part of the model or none. Move the
    change above the line that uses the variable.

    Bad:
        V = THETA(2)*EXP(ETA(2))
        S1 = V
        V = V*WT/70
    Good:
        V = THETA(2)*EXP(ETA(2))
        V = V*WT/70
        S1 = V
    """
    last, position = a.set_in_pk, a.flow.positions
    for user in last.values():
        for key in {read.key: None for read in user.reads if read.reach.parts}:
            change = last.get(key)
            if not change or position[change] <= position[user] or user not in a.live:
                continue
            is_update = any(read.key == key for read in change.reads)
            is_lost = is_update and change not in a.read_steps
            is_derived = a.is_pk_parameter(user.target or "") or re.match("K", user.target or "")
            if (is_lost or (is_derived and key in PK_PARAMETERS)) and not (
                user.guards and change.guards
            ):
                line = a.line_of(user.line.span)
                message = f"{key} is changed after line {line} computed {user.target} from it"
                yield a.finding(target_of(change), message)


@rule("warning", unless=BROKEN)
def misspelt_pk_parameter(a: Analysis) -> Findings:
    """A variable looks like an optional PK parameter, and has no effect.

    PREDPP finds these by name, in `$PK`. Write `ALAGn` and `Fn` with the number of the dosed
    compartment. `Dn` and `Rn` need a RATE item, with -2 or -1 on the dose records.

    Bad:
        LAG1 = 0.5
    Good:
        ALAG1 = 0.5
    """
    structure = a.model.structure
    if not (structure and a.sees_all_code):
        return
    roles = {column.role for column in a.model.columns if not column.dropped}
    dosed = structure.default_dose
    for step in {step.target: step for step in a.assignments}.values():
        name = step.target or ""
        if name in a.flow.uses or name in a.verbatim_words:
            continue
        target, found = target_of(step), COMPARTMENT_PARAMETER.fullmatch(name)
        if step.block == "PK" and _LAG.fullmatch(name):
            meant = f"ALAG{name[-1] if name[-1].isdigit() else dosed}"
            if meant not in a.flow.assignments:
                message = f"{name} is never used; did you mean {meant}?"
                yield a.finding(target, message, rewrite(target.span, meant))
        elif found and step.block == "PK" and found[1] in "RD" and "RATE" not in roles:
            yield a.finding(target, f"{name} has no effect, since $INPUT has no RATE")
        elif found and step.block == "PK" and found[1] != "S" and "CMT" not in roles:
            if dosed != int(found[2]) <= len(structure.compartments) and int(found[2]):
                message = f"{name} has no effect: with no CMT item, doses go to compartment {dosed}"
                yield a.finding(target, message)
        elif found and step.block == "ERROR" and name not in a.output_words:
            yield a.finding(target, f"{name} has no effect outside $PK")
