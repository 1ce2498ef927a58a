"""Variables that are undefined, out of reach, reserved or never used."""

import re
from functools import lru_cache

from nmgen.linting.analysis import Analysis, rewrite
from nmgen.linting.conditions import tests_icall
from nmgen.linting.definitions import (
    ARRAYS,
    GIVEN,
    ONLY_IN,
    may_be_array,
    meant_instead,
    overwritten,
    undefined_names,
    unset_reads,
)
from nmgen.linting.registry import BROKEN, LOST_RECORD, UNREADABLE, Findings, rule
from nmgen.linting.terms import Term, target_of
from nmgen.model.names import (
    FUNCTION_SYNONYMS,
    FUNCTIONS,
    VARIABLE_NAME,
)
from nmgen.model.steps import Step
from nmgen.syntax.diagnostics import Severity, nearest
from nmgen.syntax.source import Span

_FORTRAN_FUNCTIONS = "SINH COSH TANH ERF ERFC SIGN FLOOR CEILING NINT ATAN2 DBLE REAL DTANH DSIGN"
_OTHER_LANGUAGES = {"LN": "LOG", "PNORM": "PHI", "LGAMMA": "GAMLN"}
_MOST_GUESSES = 50  # each compares a name with all others
_SEEN_FROM = {"DES": ("DES", "AES"), "ERROR": ("ERROR",), "MIX": ("MIX",)}
_FORBIDDEN = {
    "PRED": "DATREC INDXS G H",
    "PK": "IDEF IREV EVTREC NVNT INDXS IRGG GG NETAS",
    "ERROR": "IDEF IREV EVTREC NVNT INDXS G HH",
    "DES": "IR DA DP",
}
_PARAMETERS = ("THETA", "ETA", "EPS", "ERR", "OMEGA", "SIGMA")
_BEST_AVOIDED = re.compile(
    r"ETA[1-9]|THETA|ETA|EPS|EXP|LOG|SQRT|PRED|W?RES|MIX(NUM|EST)|[IN]REP|[A-FPQ][0-9]{5,6}"
)
_UNARY = sorted(FUNCTIONS - FUNCTION_SYNONYMS.keys() - {"MIN", "MAX", "MOD", "RANDMT", "RANDMTU"})
_NOT_IN = {"PK": ("EPS", "DADT"), "ERROR": ("DADT",), "DES": ("ETA", "EPS"), "PRED": ("DADT",)}
_MISPLACEABLE = ("ETA", "EPS", "DADT")


def _guess(a: Analysis, name: str, term: Term) -> str | None:
    if term.function:
        return _OTHER_LANGUAGES.get(name) or nearest(name, {*ARRAYS, *FUNCTIONS} - {name})
    if found := re.fullmatch(r"(THETA|ETA|EPS|ERR|A)_?([0-9]+)", name):
        return f"{found[1]}({found[2]})"
    labels = filter(VARIABLE_NAME.fullmatch, a.model.data_items)
    known = {*a.flow.assignments, *labels} - {term.step.target or ""}
    return nearest(name, known - a.flow.uses.keys()) or nearest(name, known)


@rule("error", unless=(*LOST_RECORD, "missing-record"), blocks_edits=True)
def undefined_name(a: Analysis) -> Findings:
    """Code reads a name that is neither assigned nor a data item.

    NM-TRAN rejects it (error 208). Correct the name, assign it above, or add it to `$INPUT`.

    A block with verbatim code gets a warning, since NM-TRAN does not check its names.

    Bad:
        CL = THETA(1)*(WGT/70)**0.75*EXP(ETA(1))
    Good:
        CL = THETA(1)*(WT/70)**0.75*EXP(ETA(1))
    """
    undefined = undefined_names(a)
    explained = set(meant_instead(a).values()) if undefined else set()
    dropped = a.dropped_labels
    for number, (name, term) in enumerate(undefined.items()):
        is_guessed = number < _MOST_GUESSES and name not in explained and name not in dropped
        guess = _guess(a, name, term) if is_guessed else None
        if a.has_unread_names and not guess:
            continue
        message = f"{name} is {'not a function or an array' if term.function else 'never defined'}"
        if name in dropped:
            message = f"{name} is dropped in $INPUT, so code cannot read it"
        elif ONLY_IN.get(name):
            message = f"{name} has a value only in ${ONLY_IN[name][0]}"
        elif guess:
            message += f"; did you mean {guess}?"
        span = Span(term.span.start, term.span.start + len(name))
        can_fix = guess and guess in message and a.is_plain(term) and _can_read(a, term.step, guess)
        fix = rewrite(span, guess) if guess and can_fix else None
        is_unsure = (
            a.has_unread_names or name in _FORTRAN_FUNCTIONS.split() or _has_verbatim(a, term)
        )
        yield a.finding(term, message, fix, "warning" if is_unsure else "error")


def _can_read(a: Analysis, step: Step, name: str) -> bool:
    """False for a variable that is assigned only further down, or in a block out of sight."""
    if name not in a.flow.assignments:
        return True
    is_above = a.flow.positions[a.flow.assignments[name][0]] < a.flow.positions[step]
    return is_above and not _is_hidden_from(a, name, step.block)


def _has_verbatim(a: Analysis, term: Term) -> bool:
    return term.step.block in a.verbatim_blocks


def _is_hidden_from(a: Analysis, key: str, block: str) -> bool:
    setters = {step.block for step in a.flow.assignments[key]}
    return all(block not in _SEEN_FROM.get(setter, (block,)) for setter in setters)


@rule("warning", unless=UNREADABLE)
def undeclared_array(a: Analysis) -> Findings:
    """Code assigns to an element of something that is not an array.

    `V(1)` is not `V1`, and the stream will not compile. Drop the brackets, or give the array a size
    with `$ABBREVIATED DECLARE`.

    Bad:
        V(1) = THETA(2)*EXP(ETA(2))
    Good:
        V = THETA(2)*EXP(ETA(2))
    """
    if a.has_unread_names:
        return
    elements = [step for step in a.assignments if (step.target or "").endswith(")")]
    first = {(step.target or "").partition("(")[0]: step for step in reversed(elements)}
    for name, step in first.items():
        if not may_be_array(a, name):
            yield a.finding(target_of(step), f"{name} is not declared as an array")


@rule("error", unless=(*UNREADABLE, "missing-record", "record-order"), blocks_edits=True)
def read_too_early(a: Analysis) -> Findings:
    """Code reads a variable above the line that first assigns it.

    NM-TRAN rejects it (error 208). Move the assignment above the line that reads it.

    Bad:
        S1 = V
        V = THETA(2)*EXP(ETA(2))
    Good:
        V = THETA(2)*EXP(ETA(2))
        S1 = V
    """
    for term, read in unset_reads(a):
        step, setters = term.step, a.flow.assignments.get(read.key, [])
        if setters and not _is_hidden_from(a, read.key, step.block):
            first = next((s for s in setters if s.block == step.block), setters[0])
            if a.flow.positions[first] >= a.flow.positions[step] and not a.problem.has("INFN"):
                place = "in its own first assignment"
                if first is not step:
                    place = f"before line {a.line_of(first.line.span)} assigns it"
                is_unsure = first is step or _has_verbatim(a, term)
                severity: Severity = "warning" if is_unsure else "error"
                yield a.finding(term, f"{read.key} is read {place}", at_most=severity)


@rule("error", unless=(*LOST_RECORD, "missing-record"), blocks_edits=True)
def out_of_scope(a: Analysis) -> Findings:
    """A block uses a name that belongs to another block.

    NM-TRAN rejects it (errors 292 and 446). `$DES` and `$ERROR` can read what `$PK` sets, but not
    each other's variables: compute the value again under a new name. ETAs stay out of `$DES`, and
    EPSs out of `$PK`.

    Bad:
        V = THETA(2)*EXP(ETA(2))*IPRED
        $ERROR
        IPRED = F
        Y = IPRED*(1+EPS(1))
    Good:
        $ERROR
        IPRED = A(1)/V
        Y = IPRED*(1+EPS(1))
    """
    for term, read in unset_reads(a):
        if read.key in a.flow.assignments and _is_hidden_from(a, read.key, term.step.block):
            owner = a.flow.assignments[read.key][0].block
            message = f"${term.step.block} cannot read {read.key}, which ${owner} defines"
            yield a.finding(term, message, at_most="warning" if _has_verbatim(a, term) else "error")
    elements = [target_of(s) for s in a.assignments if (s.target or "").startswith(_MISPLACEABLE)]
    for term in (*a.terms(*_MISPLACEABLE), *elements):
        if term.function in _NOT_IN.get(term.step.block, ()):
            yield a.finding(term, f"{term.text} cannot be used in ${term.step.block}")
    for key, steps in a.flow.assignments.items():
        first = steps[0]
        if steps[-1].block == first.block:
            continue
        later = next((step for step in steps if step.block != first.block and step.target), None)
        is_global = "(" in key or key in GIVEN or key in a.model.abbreviations.declared
        if later and not is_global and key not in a.model.data_items and not _are_local(a):
            is_random = any(step.random for step in steps if step.block == first.block)
            if (first.block, later.block) == ("DES", "ERROR") or (
                first.block == "PK" and (is_random or later.block == "DES")
            ):
                message = f"${later.block} cannot assign {key}, which ${first.block} defines"
                severity: Severity = "error" if later.block == "ERROR" else "warning"
                yield a.finding(target_of(later), message, at_most=severity)


def _are_local(a: Analysis) -> bool:
    """Whether COMRES=-1 gives some block names of its own."""
    return bool(re.search(r"COMRES *=? *-1", a.stream.text, re.IGNORECASE))


@lru_cache(maxsize=5_000)
def _fault_in_target(block: str, key: str, is_for_a_task: bool) -> tuple[str, Severity] | None:
    array = key.partition("(")[0] if "(" in key else ""
    if key in _FORBIDDEN.get(block, "").split() or key in ("ICALL", "NEWIND"):
        return f"{key} is reserved in ${block}", "error"
    if array in _PARAMETERS and not is_for_a_task and block != "INFN":
        return f"{key} is set by NONMEM, and code cannot assign it", "error"
    if _BEST_AVOIDED.fullmatch(key) or (block == "PK" and key in ("Y", "F")):
        return f"{key} is a reserved name", "warning"
    if array == "A" and block in ("PK", "DES", "ERROR"):
        return f"PREDPP computes {key}; a starting amount is A_0{key[1:]}", "warning"
    return None


@rule("error")
def reserved_name(a: Analysis) -> Findings:
    """Code assigns to a name that NONMEM keeps for itself.

    NM-TRAN rejects it, or the generated Fortran breaks. Give the variable another name.

    Bad:
        ETA(1) = 0.5*ETA(2)
    Good:
        ETACL = 0.5*ETA(2)
    """
    for step in a.assignments:
        if fault := _fault_in_target(step.block, step.target or "", step.icall is not None):
            yield a.finding(target_of(step), fault[0], at_most=fault[1])


@rule("error", unless=("syntax", "brackets", "unmatched-block"), blocks_edits=True)
def assigned_data_item(a: Analysis) -> Findings:
    """Code assigns to a data item.

    NM-TRAN allows that only when simulating, initializing or finalizing. Copy the item to a new
    variable and change that, or drop the column with `=DROP`.

    Bad:
        IF (WT.LE.0) WT = 70
    Good:
        WEIGHT = WT
        IF (WT.LE.0) WEIGHT = 70
    """
    for key in filter(a.flow.assignments.get, a.model.data_items):
        steps = [step for step in a.flow.assignments[key] if step.block != "INFN"]
        for step in [step for step in steps if step.target and not tests_icall(step)][:1]:
            yield a.finding(target_of(step), f"{key} is a data item of $INPUT")


@rule("error")
def function_arguments(a: Analysis) -> Findings:
    """A function or a parameter has the wrong number of arguments.

    The generated Fortran does not compile. Check the commas, and write decimals with a point.

    Bad:
        CL = THETA(1)*EXP(0,5*ETA(1))
    Good:
        CL = THETA(1)*EXP(0.5*ETA(1))
    """
    for term in a.terms(*_UNARY, "THETA", "ETA", "EPS", "ERR", where=lambda s: "," in s.line.text):
        if len(term.node.children) > 1:
            yield a.finding(term, f"{term.function} takes one argument")
    for term in a.terms("MIN", "MAX", "MOD"):
        if len(term.node.children) < 2:
            yield a.finding(term, f"{term.function} takes two arguments")


@rule("warning", unless=UNREADABLE)
def overwritten_before_read(a: Analysis) -> Findings:
    """A variable is assigned again before anything reads it.

    The first value is lost, so one of the two lines probably has the wrong name. Rename it, or
    remove the line that is left over.

    Bad:
        LGPAR1 = THETA(1)
        LGPAR1 = THETA(2)
    Good:
        LGPAR1 = THETA(1)
        LGPAR2 = THETA(2)
    """
    meant = meant_instead(a)
    for first, second in overwritten(a) if a.sees_all_code else ():
        target, line = target_of(second), a.line_of(first.line.span)
        message = f"{second.target} is assigned again, and its value from line {line} is never read"
        fix = rewrite(target.span, meant[second]) if second in meant else None
        message += f"; did you mean {meant[second]}?" if fix else ""
        is_default = "NEWIND" in first.tested and not fix
        yield a.finding(target, message, fix, "note" if is_default else "warning")


@rule("note", unless=(*BROKEN, "unused-parameter", "misspelt-pk-parameter"))
def unread_variable(a: Analysis) -> Findings:
    """A variable is assigned, and neither read nor tabled.

    It has no effect on the run. Use it where it was meant to go, or remove it.

    Bad:
        SIZE = (WT/70)**0.75
    Good:
        SIZE = (WT/70)**0.75
        CL = THETA(1)*SIZE*EXP(ETA(1))
    """
    for key, steps in a.flow.assignments.items() if a.sees_all_code else ():
        if key in a.flow.uses or key in a.output_words or key in GIVEN or "(" in key:
            continue
        is_used = key.startswith("MU_") or a.is_result(steps[0].block, key)
        if steps[0].target and not (is_used or a.stream.includes):
            yield a.finding(target_of(steps[0]), f"{key} is never used")
