"""Records that are unknown, missing, at odds with each other or out of order."""

import re
from collections.abc import Iterator

from nmgen.linting.analysis import Analysis, listed, rewrite
from nmgen.linting.registry import LOST_RECORD, UNREADABLE, Findings, rule
from nmgen.model.advan import DIFFERENTIAL, WITH_EQUILIBRIA
from nmgen.syntax.diagnostics import nearest
from nmgen.syntax.source import Span, upper
from nmgen.syntax.vocabulary import CODE_RECORDS, RECORDS

_FOLLOWS = {
    "MODEL": ("SUBROUTINES",),
    "PRED": ("INPUT", "ABBREVIATED"),
    "PK": ("INPUT", "ABBREVIATED", "SUBROUTINES", "MODEL"),
    "DES": ("INPUT", "ABBREVIATED", "SUBROUTINES", "MODEL", "PK"),
    "ERROR": ("INPUT", "ABBREVIATED", "SUBROUTINES", "PK"),
    "TABLE": ("INPUT",),
}
_TASKS = ("ESTIMATION", "SIMULATION", "DESIGN", "MSFI", "CHAIN", "RCOV", "RCOVI")


@rule("error")
def unknown_record(a: Analysis) -> Findings:
    """A line starts with `$` and a word that is no record.

    NM-TRAN rejects it. Write a record's name, or its first three letters or more.

    Bad:
        $TABEL ID TIME NOPRINT FILE=sdtab1
    Good:
        $TABLE ID TIME NOPRINT FILE=sdtab1
    """
    for error in (error for error in a.stream.errors if error.rule == "unknown-record"):
        meant = nearest(upper(error.span.of(a.stream.text))[1:], RECORDS.spellings)
        fix = rewrite(error.span, f"${meant}") if meant else None
        yield a.finding(error.span, error.message, fix)


def _required(a: Analysis) -> Iterator[tuple[str, str, Span]]:
    """Each record that the stream needs, what needs it, and where that stands."""
    problem, structure = a.problem, a.model.structure
    start = problem.records[0].name_span
    yield from ((name, "a stream", start) for name in ("PROBLEM", "INPUT", "DATA"))
    predpp = problem.named("PK") + problem.named("ERROR")
    if predpp and not problem.has("PRED"):
        yield "SUBROUTINES", f"${predpp[0].name}", predpp[0].name_span
    elif structure is None:
        yield "PRED", "a stream with no ADVAN", start
    if (choice := problem.option("SUBROUTINES", "ADVAN")) and structure and not problem.has("PRED"):
        advan, names = structure.advan, ["PK", "ERROR"]
        names += ["MODEL"] * structure.is_general
        names += ["TOL"] * (advan in (10, *DIFFERENTIAL))
        names += ["DES"] * (advan in DIFFERENTIAL and advan not in WITH_EQUILIBRIA)
        yield from ((name, f"ADVAN{advan}", choice.span) for name in names)


@rule("error", unless=(*LOST_RECORD, "stray-text"))
def missing_record(a: Analysis) -> Findings:
    """A record that the model needs is not there.

    NM-TRAN rejects the stream. Add the record; `TOL=n` may also stand in `$SUBROUTINES`.

    Bad:
        $SUBROUTINES ADVAN13 TOL=6
    Good:
        $SUBROUTINES ADVAN1 TRANS2
    """
    if a.is_read_whole("SUBROUTINES") and a.problem.records:
        missing: dict[Span, list[tuple[str, str]]] = {}
        for name, user, span in _required(a):
            if not (a.problem.has(name) or a.problem.option("SUBROUTINES", name)):
                missing.setdefault(span, []).append((name, user))
        for span, found in missing.items():
            names = listed("TOL" if name == "TOL" else f"${name}" for name, _ in found)
            yield a.finding(span, f"{found[0][1]} needs {names}")


@rule("error", unless=LOST_RECORD)
def record_order(a: Analysis) -> Findings:
    """A record stands above one that it depends on.

    NM-TRAN reads a stream once, from the top. Keep the order `$PROBLEM`, `$INPUT`, `$ABBR`,
    `$SUBROUTINES`, `$MODEL`, `$PK`, and then `$DES` and `$ERROR`; only `$SIZES` comes first.

    Bad:
        $PROBLEM Sizes below the title
        $SIZES PD=70
    Good:
        $SIZES PD=70
        $PROBLEM Sizes above the title
    """
    first = {record.name: record for record in reversed(a.problem.records)}
    late: set[str] = set()
    for name, record in reversed(first.items()):
        earlier = ("SIZES",) if name == "PROBLEM" else _FOLLOWS.get(name, ())
        if name in ("INPUT", "DATA", "SUBROUTINES", "THETA", "OMEGA", "SIGMA", *CODE_RECORDS):
            earlier = ("PROBLEM", *earlier)
        for other in sorted((first.keys() & earlier) - late):
            if first[other].span > record.span:
                late.add(other)
                yield a.finding(first[other].name_span, f"${other} must come before ${name}")
    code = [record for record in a.problem.records if record.name in CODE_RECORDS]
    labels = a.model.abbreviations.labels
    for label in (label for label in labels if code and label.span > code[0].span):
        above = Span(code[0].span.start, label.span.start).of(a.stream.text)
        if label.left in re.sub(";.*| ", "", upper(above)):
            message = f"{label.left} is used above the record that gives this label"
            yield a.finding(label.span, message, at_most="warning")
            break
    for problem in a.stream.problems[1:]:
        for record in problem.records:
            if record.name in ("PRED", "PK", "ERROR", "DES"):
                yield a.finding(record.name_span, "code belongs to the first $PROBLEM")


@rule("error", unless=LOST_RECORD)
def conflicting_records(a: Analysis) -> Findings:
    """Two records exclude each other.

    NM-TRAN rejects the stream, or leaves one of them unused. Remove the one that is left over.

    Bad:
        $SIMULATION (1234) ONLYSIMULATION
        $ESTIMATION METHOD=1 INTERACTION
    Good:
        $SIMULATION (1234)
        $ESTIMATION METHOD=1 INTERACTION
    """
    for problem in a.stream.problems:
        if problem.option("SIMULATION", "ONLYSIMULATION"):
            for name in ("ESTIMATION", "COVARIANCE", "NONPARAMETRIC"):
                for record in problem.named(name)[:1]:
                    yield a.finding(record.name_span, f"${name} cannot go with ONLYSIMULATION")
        if problem.has("MSFI") and not problem.has("PRIOR"):
            for record in [r for r in problem.records if r.name in ("THETA", "OMEGA", "SIGMA")][:1]:
                message = f"${record.name} should not go with $MSFI, which gives the parameters"
                yield a.finding(record.name_span, message, at_most="warning")
    structure = a.model.structure
    if structure and structure.advan not in (10, *DIFFERENTIAL):
        for record in a.problem.named("DES")[:1]:
            message = f"ADVAN{structure.advan} does not solve the equations of $DES"
            yield a.finding(record.name_span, message, at_most="warning")
    if a.problem.has("PRED"):
        for record in (a.problem.named("PK") + a.problem.named("ERROR"))[:1]:
            yield a.finding(record.name_span, f"${record.name} cannot go with $PRED")


@rule("warning", unless=LOST_RECORD)
def no_task(a: Analysis) -> Findings:
    """The stream neither estimates nor simulates.

    NONMEM only evaluates the initial estimates. Add `$ESTIMATION` or `$SIMULATION`; `MAXEVAL=0`
    says that an evaluation is meant.

    Bad:
        --- run.mod
        $PROBLEM No task
        $INPUT ID DV
        $DATA pk.csv IGNORE=@
        $PRED Y = THETA(1)+ETA(1)+EPS(1)
        $THETA 3
        $OMEGA 0.09
        $SIGMA 0.01
    Good:
        $ESTIMATION METHOD=1 INTERACTION MAXEVAL=0
    """
    has_task = any(record.name in _TASKS for record in a.stream.records)
    if not (has_task or a.has_unread_code or a.problem.option("DATA", "CHECKOUT")):
        for record in a.problem.named("PROBLEM"):
            yield a.finding(record.name_span, "there is no $ESTIMATION and no $SIMULATION")


def _lacks_y(a: Analysis) -> bool:
    simulates_dv = a.problem.option("SIMULATION", "NOPREDICTION") or (
        "DV" in a.flow.assignments and not a.sources.epsilons
    )
    is_set = "Y" in a.flow.assignments or "Y" in a.verbatim_words
    return a.sees_all_code and not (is_set or simulates_dv)


@rule("warning")
def unfinished_code(a: Analysis) -> Findings:
    """The code is an outline or an excerpt: it sets no Y and reads no ETA or EPS.

    It is not a model yet, and its names and parameters are not checked. Write the rest of it.

    Bad:
        $PK
        CL = THETA(1)
        $ERROR
        IPRED = F
    Good:
        $ERROR
        Y = F*(1+EPS(1))
    """
    blocks = a.problem.named("PRED") + a.problem.named("ERROR")
    declares_both = a.problem.has("OMEGA") and a.problem.has("SIGMA")
    if blocks and declares_both and _lacks_y(a) and not (a.sources.etas or a.sources.epsilons):
        message = "the code sets no Y and reads no ETA or EPS; most of it seems to be left out"
        yield a.finding(blocks[0].name_span, message)


@rule("error", unless=UNREADABLE)
def missing_y(a: Analysis) -> Findings:
    """`$ERROR` or `$PRED` never sets Y.

    Y is the model of the observation, and NM-TRAN requires it. Write, say, `Y = F*(1+EPS(1))`.

    Bad:
        $ERROR
        IPRED = F*(1+EPS(1))
    Good:
        $ERROR
        IPRED = F
        Y = IPRED*(1+EPS(1))
    """
    if _lacks_y(a):
        for record in (a.problem.named("PRED") + a.problem.named("ERROR"))[:1]:
            yield a.finding(record.name_span, f"${record.name} does not set Y")


@rule("error")
def nested_include(a: Analysis) -> Findings:
    """An include file includes another.

    NM-TRAN pastes in one level only. Include both files from the control stream.

    Bad:
        INCLUDE outer.txt
        --- outer.txt
        INCLUDE inner.txt
    Good:
        INCLUDE outer.txt
        --- outer.txt
        KEL = 0.1
    """
    return (found for found in a.stream.diagnostics if found.rule == "nested-include")


@rule("note")
def missing_include(a: Analysis) -> Findings:
    """An include file is not beside the stream.

    Its code is not checked, nor is anything that it might define. Copy it there to check both.

    Bad:
        INCLUDE covariates.txt
    Good:
        INCLUDE covariates.txt
        --- covariates.txt
        SIZE = WT/70
    """
    for include in a.stream.includes:
        if include.hides_code:
            yield a.finding(include.file_span, f"{include.file} cannot be read")
