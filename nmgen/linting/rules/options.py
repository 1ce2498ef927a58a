"""The options of records, and the items of tables."""

import re
from collections.abc import Iterator
from functools import cache, partial

from nmgen.files.text import parse_number
from nmgen.linting.analysis import Analysis, listed, rewrite
from nmgen.linting.registry import LOST_RECORD, UNREADABLE, Findings, rule
from nmgen.model.advan import ADVANS, COMPARTMENT_ATTRIBUTES
from nmgen.model.estimation import read_steps
from nmgen.model.names import TABLE_ITEMS
from nmgen.syntax.diagnostics import Diagnostic, Severity, did_you_mean, nearest
from nmgen.syntax.lines import Line
from nmgen.syntax.options import Option
from nmgen.syntax.records import OptionRecord
from nmgen.syntax.source import upper
from nmgen.syntax.vocabulary import METHODS, OPTIONS, VERIFIED_OPTIONS

_NUMERIC = (
    "PRINT",
    "MAXEVALS",
    "SIGDIGITS",
    "SIGL",
    "NITER",
    "NBURN",
    "ISAMPLE",
    "SEED",
    "SUBPROBLEMS",
)
_MOST_GUESSES = 200  # each is compared with every known name
_TABLE_ETA = re.compile(r"ETA?\(?([0-9]{1,9})\)?")
# Ranges of ETAs, stored values, derivatives and vectors.
_SPECIAL_ITEM = re.compile(
    r"ETAS?\(.*|COM\(.*|:?[0-9]+|(G|HH?)[0-9]+|V(ECTR)?[A-Z]+[_(][0-9]+\)?|[A-FP][0-9]{5,6}"
)


def _records(a: Analysis, *names: str) -> Iterator[OptionRecord]:
    return (r for r in a.stream.records if r.name in names and isinstance(r, OptionRecord))


def _unknown(a: Analysis, record: OptionRecord, option: Option) -> Diagnostic:
    known = OPTIONS[record.name].spellings
    # The word may be a misspelt short form, as INTRE is of INTER.
    stems = {name[: max(len(option.word), 3)]: name for name in reversed(known)}
    meant = nearest(option.word, known) or stems.get(nearest(option.word, stems) or "")
    hint = f"; did you mean {meant}?" if meant else ""
    fix = rewrite(option.word_span, meant) if meant else None
    return a.finding(
        option.word_span, f"{option.word} is not an option of ${record.name}{hint}", fix
    )


@rule("error")
def unknown_option(a: Analysis) -> Findings:
    """A word is no option of its record.

    NM-TRAN rejects it (error 20). Correct the word, or start a comment with `;`.

    Records whose options nmgen does not have in full, such as `$SIZES`, are not checked.

    Bad:
        $ESTIMATION METHOD=1 INTERACTON
    Good:
        $ESTIMATION METHOD=1 INTERACTION
    """
    yield from (a.finding(e.span, e.message) for e in a.stream.errors if e.rule == "unknown-option")
    for record in _records(a, *VERIFIED_OPTIONS):
        if record.name == "TABLE" or record.find("LINK"):
            continue
        for position, option in enumerate(record.items):
            if option.name or (option.word[0] == "(" and record.name != "ESTIMATION"):
                continue
            if record.name == "DATA" and position == 1 and "." in option.word:
                message = "a file name that holds a blank needs quotes"
                yield a.finding(option.span, message, at_most="warning")
            elif record.name == "DATA" and option.word == "IGNORE@":
                fix = rewrite(option.span, "IGNORE=@", safe=True)
                yield a.finding(option.span, "IGNORE needs '=' before its '@'", fix, "warning")
            else:
                yield _unknown(a, record, option)
                break  # the words after it are most likely the same stray text
    for compartment in a.problem.compartments:
        for word in compartment.attributes:
            if COMPARTMENT_ATTRIBUTES.resolve(word) is None:
                hint = did_you_mean(word, ["DEFOBS", *COMPARTMENT_ATTRIBUTES.spellings])
                yield a.finding(compartment.span, f"{word} is no attribute of a compartment{hint}")


@rule("error")
def invalid_option(a: Analysis) -> Findings:
    """An option has a value that it cannot take, or lacks what must go with it.

    NM-TRAN rejects the record. `METHOD` is 0, 1, ITS, IMP, IMPMAP, SAEM, BAYES, NUTS, DIRECT,
    HYBRID or CHAIN; `LAPLACIAN` needs `METHOD=1`, `NOPRINT` a `FILE`, and `$SIMULATION` a seed.

    Bad:
        $ESTIMATION METHOD=FOCE INTERACTION
    Good:
        $ESTIMATION METHOD=1 INTERACTION
    """
    for record in _records(a, "ESTIMATION", "SIMULATION", "TABLE"):
        for option in record.items:
            value = upper(option.value or "")
            if option.name == "METHOD" and not METHODS.resolve(value):
                hint = did_you_mean(value, METHODS.spellings)
                yield a.finding(option.span, f"'{value}' is not a METHOD{hint}")
            elif option.name in _NUMERIC and record.name != "TABLE" and parse_number(value) is None:
                yield a.finding(option.span, f"{option.word} needs a whole number")
        if record.name == "TABLE" and (flag := record.find("NOPRINT")) and not record.find("FILE"):
            yield a.finding(flag.span, "NOPRINT needs FILE=name")
    for compartment in (c for c in a.problem.compartments if c.name == "OUTPUT"):
        yield a.finding(compartment.span, "the name OUTPUT is kept for PREDPP's own compartment")
    for problem in a.stream.problems:
        is_seeded = any(option.word[0] == "(" for option in problem.options("SIMULATION"))
        for simulation in problem.named("SIMULATION")[:1]:
            if not (is_seeded or simulation.errors):
                yield a.finding(simulation.name_span, "$SIMULATION needs a seed, as in (12345)")
        for step in read_steps(problem):
            if (flag := step.record.find("LAPLACIAN")) and step.method == "ZERO":
                severity: Severity = "error" if "METHOD" in step.options else "warning"
                yield a.finding(flag.span, "LAPLACIAN needs METHOD=1", at_most=severity)


@rule("error", unless=LOST_RECORD)
def invalid_subroutine(a: Analysis) -> Findings:
    """`$SUBROUTINES` names no ADVAN that exists, or a TRANS that does not go with it.

    NM-TRAN rejects it. For clearances and volumes, ADVAN1 and 2 take TRANS2, and ADVAN3, 4, 11 and
    12 take TRANS4. The general ADVANs take TRANS1.

    Bad:
        $SUBROUTINES ADVAN1 TRANS4
    Good:
        $SUBROUTINES ADVAN1 TRANS2
    """
    structure, trans = a.model.structure, a.problem.option("SUBROUTINES", "TRANS")
    choice = a.problem.option("SUBROUTINES", "ADVAN")
    if structure and choice and structure.advan not in ADVANS:
        yield a.finding(choice.span, f"there is no ADVAN{structure.advan}")
    elif structure and trans and structure.trans is not None:
        if structure.trans not in (allowed := ADVANS[structure.advan].parameters):
            takes = listed(f"TRANS{number}" for number in allowed)
            yield a.finding(trans.span, f"ADVAN{structure.advan} takes only {takes}")
    elif choice and not structure and upper(choice.value or "TRANS").startswith(("TRANS", "TOL")):
        yield a.finding(choice.word_span, "ADVAN needs its number")
    elif not choice and a.problem.has("PK") and not a.problem.has("PRED"):
        options = a.problem.options("SUBROUTINES")
        if a.is_read_whole("SUBROUTINES") and all(option.name for option in options):
            for record in a.problem.named("SUBROUTINES")[:1]:
                yield a.finding(record.name_span, "$PK needs an ADVAN here")


def _table_names(a: Analysis) -> set[str]:
    columns = (column for of_problem in a.columns.values() for column in of_problem)
    labels = {label for c in columns if not c.dropped for label in c.labels}
    stored = (key for key, steps in a.flow.assignments.items() if steps[-1].block != "MIX")
    synonyms = (
        word
        for record in _records(a, "TABLE", "SCATTERPLOT")
        for option in record.items
        if option.name is None and option.value
        for word in (option.word, upper(option.value))
    )
    return labels.union(stored, synonyms, TABLE_ITEMS, a.verbatim_words, ("MDV", "EVID", "DV"))


@rule("error", unless=(*UNREADABLE, "missing-record", "missing-y"))
def unknown_table_item(a: Analysis) -> Findings:
    """`$TABLE` lists a name that is neither a kept data item nor a variable.

    NM-TRAN rejects it (error 479). Correct the name, or assign it in the code, as in
    `TVCL = THETA(1)`.

    Bad:
        $TABLE ID TIME CL VMAX NOPRINT FILE=patab1
    Good:
        $TABLE ID TIME CL V NOPRINT FILE=patab1
    """
    if not (a.sees_all_code and a.is_read_whole("INPUT")):
        return
    known, sides = _table_names(a), cache(partial(_sides, a))
    most_known = len(known) + _MOST_GUESSES
    etas = len(a.model.parameters.etas) if a.is_read_whole("OMEGA") else 0
    for option in (o for record in _records(a, "TABLE") for o in record.items if o.name is None):
        word = a.model.abbreviations.apply(Line(option.word, option.word_span)).text
        if option.value and not {word, upper(option.value)} & sides():
            yield _unknown(a, next(_records(a, "TABLE")), option)
        elif word in known:
            continue
        elif eta := _TABLE_ETA.fullmatch(word):
            if int(eta[1]) > etas > 0:
                yield a.finding(option.span, f"{word} is tabled, but the last ETA is ETA({etas})")
        elif word in a.dropped_labels:
            yield a.finding(option.span, f"{word} is dropped in $INPUT, so it cannot be tabled")
        elif not _SPECIAL_ITEM.fullmatch(word):
            choices = known | OPTIONS["TABLE"].spellings.keys() if len(known) < most_known else ()
            hint = did_you_mean(word, choices)
            message = f"{word} is neither a data item nor a variable{hint}"
            yield a.finding(
                option.span, message, at_most="warning" if a.stream.includes else "error"
            )
        known.add(word)


def _sides(a: Analysis) -> set[str]:
    """What may stand on one side of a synonym in $TABLE."""
    words = (
        upper(w or "") for r in _records(a, "TABLE") for o in r.items for w in (o.word, o.value)
    )
    special = (w for w in words if _SPECIAL_ITEM.fullmatch(w) or _TABLE_ETA.fullmatch(w))
    return {*a.flow.assignments, *a.model.data_items, *TABLE_ITEMS, *special}


@rule("warning")
def file_overwritten(a: Analysis) -> Findings:
    """A table is written to the data file, or to the file of another table of its problem.

    The data are lost, or two tables end up in one file. Give each table a file of its own.

    Bad:
        $TABLE ID TIME NOPRINT FILE=pk.csv
    Good:
        $TABLE ID TIME NOPRINT FILE=sdtab1
    """
    data = a.data_options.file and a.data_options.file.value
    for problem in a.stream.problems:
        written = set()
        for record in problem.find("TABLE", OptionRecord):
            if (file := record.find("FILE")) and file.value:
                if file.value == data:
                    yield a.finding(file.span, f"{data} is the data file")
                elif file.value in written and not record.find("FORWARD"):
                    yield a.finding(file.span, f"an earlier $TABLE writes {file.value} too")
                written.add(file.value)
