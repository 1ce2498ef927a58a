"""`$INPUT` and `$DATA`, by themselves and against the data file."""

import os
import re
from functools import cache

from nmgen.files.data_options import DataOptions
from nmgen.files.text import parse_number
from nmgen.linting.analysis import Analysis, listed, rewrite, shared
from nmgen.linting.registry import LOST_RECORD, Findings, rule
from nmgen.model.columns import Column
from nmgen.model.names import DATA_LABELS
from nmgen.syntax.diagnostics import Severity, did_you_mean
from nmgen.syntax.source import Span

_LABEL = re.compile(r"[A-Z][A-Z0-9_]{0,23}")
_DATES = ("DATE", "DAT1", "DAT2", "DAT3")


@shared
def _kept(a: Analysis) -> list[Column]:
    return [column for column in a.model.columns if not column.dropped]


@rule("error", unless=LOST_RECORD)
def invalid_input(a: Analysis) -> Findings:
    """A label of `$INPUT` is malformed or repeated, or a synonym has no reserved side.

    NM-TRAN rejects it. A label is a letter and then letters, digits or `_`, and stands once. In
    `A=B`, one side is a reserved label such as `DV`, or `DROP`.

    Bad:
        $INPUT ID TIME AMT DV WT=WEIGHT SEX
    Good:
        $INPUT ID TIME AMT CONC=DV WT SEX
    """
    seen: set[str] = set()
    for column in _kept(a):
        if malformed := [label for label in column.labels if not _LABEL.fullmatch(label)]:
            yield a.finding(column.span, f"{malformed[0]} is not a valid label")
        elif len(set(column.labels)) == 2 and DATA_LABELS.isdisjoint(column.labels):
            yield a.finding(column.span, f"neither of {listed(column.labels)} is a reserved label")
        elif repeated := [label for label in column.labels if label in seen]:
            severity: Severity = "error" if repeated[0] in DATA_LABELS else "warning"
            yield a.finding(column.span, f"{repeated[0]} is there twice", at_most=severity)
        elif re.fullmatch(r"ETA[1-9]|MU_.*", column.labels[0]):
            message = f"{column.labels[0]} is a reserved name"
            yield a.finding(column.span, message, at_most="warning")
        seen.update(column.labels)


@rule("error", unless=LOST_RECORD)
def missing_data_item(a: Analysis) -> Findings:
    """`$INPUT` lacks DV, or ID, TIME or AMT where the model needs them.

    NONMEM finds these columns by their labels. Name the column so, or give it a synonym such as
    `CONC=DV`.

    Bad:
        $INPUT ID TIME AMT CONC WT SEX
    Good:
        $INPUT ID TIME AMT CONC=DV WT SEX
    """
    if not (a.model.columns and a.is_read_whole("INPUT")):
        return
    labels, where = a.model.data_items.keys(), a.problem.named("INPUT")[0].name_span
    needed = ["DV"] + ["TIME"] * bool(a.model.structure)
    has_start = any(key.startswith("A_") for key in a.flow.assignments)
    has_doses = any(label in ("RATE", "ADDL") or label.startswith("AM") for label in labels)
    needs_doses = (a.model.structure and has_doses) or (a.basic_parameters and not has_start)
    if missing := [label for label in needed if label not in labels]:
        yield a.finding(where, f"$INPUT has no {listed(missing)}")
    elif a.model.is_population and a.sources.etas and not labels & {"ID", "L1"}:
        yield a.finding(where, "$INPUT has no ID to tell subjects apart", at_most="warning")
    elif needs_doses and not labels & {"AMT", "SS"}:
        yield a.finding(where, "$INPUT has no AMT, so there are no doses", at_most="warning")


@rule("error", unless=LOST_RECORD)
def invalid_filter(a: Analysis) -> Findings:
    """An option of `$DATA` is malformed, or a filter names no label of `$INPUT`.

    NM-TRAN rejects it. Write conditions such as `IGNORE=(WT.GT.100,SEX.EQ.1)`, where a comma means
    "or". `IGNORE` and `ACCEPT` lists cannot be mixed.

    Bad:
        $DATA pk.csv IGNORE=@ IGNORE=(WT.GT.100.AND.SEX.EQ.1)
    Good:
        $DATA pk.csv IGNORE=@ ACCEPT=(WT.LE.100,SEX.NE.1)
    """
    labels: set[str] = set()
    for problem in a.stream.problems:
        options = a.data_options if problem is a.problem else DataOptions(a.stream, problem)
        labels = {label for column in a.columns[problem] for label in column.labels} or labels
        for error in options.errors:
            if error.rule != "unknown-option":
                yield a.finding(error.span, error.message)
        for condition in options.conditions if labels and a.is_read_whole("INPUT") else ():
            if condition.label not in labels:
                hint = did_you_mean(condition.label, labels)
                yield a.finding(condition.label_span, f"$INPUT has no {condition.label}{hint}")


@rule("note")
def missing_data_file(a: Analysis) -> Findings:
    """The data file is not where `$DATA` says, seen from the stream's folder.

    The rules on data are skipped. Correct the name, unless the file is put there for the run.

    Bad:
        $DATA pk2.csv IGNORE=@
    Good:
        $DATA pk.csv IGNORE=@
    """
    file, path = a.data_options.file, a.data_options.path
    if file and path and a.stream.path and not os.path.isfile(path):  # noqa: PTH113 - never raises
        yield a.finding(file.value_span or file.span, f"{file.value} is not found")


@rule("error", unless=("invalid-input", "invalid-filter"))
def text_in_data(a: Analysis) -> Findings:
    """A column that is not dropped holds text, in one of the first 500 lines.

    NM-TRAN reads numbers only. Skip a header with `IGNORE=@`, write `.` for a missing value, drop
    columns of text with `=DROP`, and save the file with commas between values and no quotes.

    Bad:
        $DATA pk.csv
    Good:
        $DATA pk.csv IGNORE=@
    """
    file = a.data_options.file
    if not (a.data and file):
        return
    if not a.data.is_text:
        yield a.finding(file.span, f"{file.value} is a binary or UTF-16 file")
        return
    cells = {cell for row in a.data.first_rows for cell in row.cells} - {"", ".", "+", "-"}
    texts = {cell for cell in cells if parse_number(cell) is None}
    for row in (row for row in a.data.first_rows if not texts.isdisjoint(row.cells)):
        for column in _kept(a):
            cell = row.cell(column)
            is_time = column.role in _DATES or (column.role in ("TIME", "II") and ":" in cell)
            if cell in texts and not is_time:
                message = f"{file.value}:{row.line} has '{cell[:40]}' for {column.labels[0]}"
                is_header = row.cells == a.data.header or row.line == 1
                yield a.finding(
                    file.span if is_header else column.span,
                    message,
                    at_most="warning" if '"' in cell else "error",
                )
                return


@rule("error", unless=("invalid-input", "text-in-data"))
def empty_row(a: Analysis) -> Findings:
    """The data file has an empty row, in its first 500 lines or as its last.

    NM-TRAN stops at a blank line. It keeps a row of separators, and a blank line under `BLANKOK`,
    as a record of zeros, which starts a subject 0. Delete the row.

    Bad:
        --- pk.csv
        1,0,100,.,70,1
        ,,,,,
    Good:
        --- pk.csv
        1,0,100,.,70,1
    """
    file = a.data_options.file
    if a.data and file and a.data.is_text and (row := a.data.first_empty_row()):
        if row.cells or a.data_options.blank_ok:
            message = f"{file.value}:{row.line} is empty, and will be read as a record of zeros"
            yield a.finding(file.span, message, at_most="warning")
        else:
            yield a.finding(file.span, f"{file.value}:{row.line} is a blank line")


@rule("warning", unless=("invalid-input", "input-order", "filter-compares-text"))
def no_data(a: Analysis) -> Findings:
    """No row of the data file is left for NONMEM.

    The file is empty, or every row is a comment or is filtered out. `IGNORE=@` skips each row that
    starts in a letter, so the first column must hold numbers. Commas in a list mean "or".

    Bad:
        $DATA pk.csv IGNORE=@ IGNORE=(WT.LT.80,WT.GT.60)
    Good:
        $DATA pk.csv IGNORE=@ IGNORE=(WT.GT.80,WT.LT.60)
    """
    file, data = a.data_options.file, a.data
    if not (data and file and data.is_text) or data.first_rows:
        return
    if not any(map(data.keeps, data.all_rows())):
        cause = "that passes the filters" if any(data.all_rows()) else "of data"
        yield a.finding(file.span, f"{file.value} has no row {cause}")


@rule("warning", unless=("invalid-input",))
def input_order(a: Analysis) -> Findings:
    """A label of `$INPUT` heads another column of the data file.

    NM-TRAN never reads the header, so the columns are silently swapped. List the labels in the
    file's order, with `DROP` for a column that is not wanted.

    Bad:
        $INPUT ID TIME DV AMT WT SEX
    Good:
        $INPUT ID TIME AMT DV WT SEX
    """
    header, columns = a.data.header if a.data else [], a.model.columns
    for column in _kept(a):
        heading = header[column.position] if column.position < len(header) else ""
        label = next((label for label in column.labels if label in header), None)
        if label is None or heading in column.labels:
            continue
        # Choosing another column as DV is done on purpose: the old one is renamed or dropped.
        home = header.index(label)
        is_chosen = home < len(columns) and not set(columns[home].labels) & set(header) - {label}
        if not is_chosen or (a.data and heading in a.model.data_items):
            found = f"which the header calls {heading}" if heading else "past the header's end"
            message = (
                f"{label} is column {home + 1} of the file, but {column.position + 1} here, {found}"
            )
            yield a.finding(column.span, message)
            return


@rule("warning", unless=("invalid-input", "input-order", "text-in-data"))
def input_count(a: Analysis) -> Findings:
    """`$INPUT` has more labels than the data file has columns.

    The missing items are read as 0. Remove the labels, or add the columns.

    Fewer labels than columns get a note, unless a header shows that the labels are right.

    Bad:
        $INPUT ID TIME AMT DV WT SEX AGE
    Good:
        $INPUT ID TIME AMT DV WT SEX
    """
    if a.data and a.data.is_text and a.data.first_rows:
        width = max(len(row.cells) for row in a.data.first_rows)
        if beyond := [column for column in _kept(a) if column.position >= width]:
            names = listed(column.labels[0] for column in beyond)
            yield a.finding(beyond[0].span, f"the rows have {width} columns, so {names} will be 0")
        elif width > len(a.model.columns) and not a.data.header:
            message = f"the rows have {width} columns, and $INPUT has {len(a.model.columns)}"
            yield a.finding(a.model.columns[-1].span, message, at_most="note")


@rule("warning", unless=("input-order",))
def filter_compares_text(a: Analysis) -> Findings:
    """An `.EQ.` or `.NE.` filter misses rows that spell the number another way.

    These compare characters, so `1` is not `1.0` and the wrong rows are kept. Write `.EQN.` or
    `.NEN.`, which compare numbers.

    Bad:
        $DATA pk.csv IGNORE=@ IGNORE=(WT.EQ.70.0)
    Good:
        $DATA pk.csv IGNORE=@ IGNORE=(WT.EQN.70.0)
    """
    if not a.data:
        return
    pending = {
        condition: (a.data.labelled[condition.label], number)
        for condition in a.data_options.conditions
        if not condition.numeric and condition.label in a.data.labelled
        if (number := parse_number(condition.value)) is not None
    }
    value_of = cache(parse_number)
    for row in a.data.all_rows() if pending else ():
        for condition, (column, number) in list(pending.items()):
            if value_of(cell := row.cell(column)) == number:
                del pending[condition]  # the first such row shows how the file spells it
                if cell != condition.value:
                    span = Span(condition.label_span.end, condition.value_span.start)
                    fix = rewrite(span, ".EQN." if condition.operator == "==" else ".NEN.")
                    message = f"the data have {cell} on line {row.line}, not {condition.value}"
                    yield a.finding(condition.span, message, fix)
        if not pending:
            return


@rule("error", unless=("input-order", "text-in-data", "unknown-record", "syntax"))
def missing_rate_parameter(a: Analysis) -> Findings:
    """A dose has RATE -1 or -2, and `$PK` sets no `Rn` or `Dn`.

    PREDPP stops at that dose. Set `D1` for RATE -2 or `R1` for RATE -1, with the number of the
    dosed compartment.

    Bad:
        $INPUT ID TIME AMT DV RATE
        --- pk.csv
        1,0,100,.,-2
    Good:
        D1 = 2
        $INPUT ID TIME AMT DV RATE
        --- pk.csv
        1,0,100,.,-2
    """
    rate, structure = a.model.data_items.get("RATE"), a.model.structure
    if not (rate and structure and a.sees_all_code and a.data):
        return
    compartment = a.model.data_items.get("CMT")
    for row in a.data.first_rows:
        letter = {-1.0: "R", -2.0: "D"}.get(parse_number(row.cell(rate)) or 0)
        number = (compartment and parse_number(row.cell(compartment))) or structure.default_dose
        name = f"{letter}{number:g}"
        is_dose = "AMT" in a.data.labelled and parse_number(row.cell(a.data.labelled["AMT"]))
        if letter and is_dose and name not in {*a.flow.assignments, *a.model.data_items}:
            message = f"line {row.line} of the data has RATE {row.cell(rate)}, which needs {name}"
            yield a.finding(rate.span, message)
            return
