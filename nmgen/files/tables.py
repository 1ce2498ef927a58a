"""NONMEM's tabular output: .ext, .phi, .cov and $TABLE files. Standard library only."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from nmgen.errors import InputError
from nmgen.files.text import parse_number, read_lines

# FORMAT may put commas between the columns, but a name such as OMEGA(2,1) has its own.
_FIELD = re.compile(r'(?:[^\s,;"(]+|\([^()]*\)|\()+')
_PROBLEM = re.compile(r"\bProblem=([0-9]+)")


@dataclass
class Table:
    """One estimation step, subproblem or $TABLE."""

    title: str  # "" under NOTITLE
    names: list[str] = field(default_factory=list)
    rows: list[list[float]] = field(default_factory=list)
    row_names: list[str] = field(default_factory=list)  # the NAME column of a .cov

    @property
    def method(self) -> str:
        return [*self.title.split(":"), ""][1].strip()

    @property
    def number(self) -> int:
        found = re.search("[0-9]+", self.title)
        return int(found[0]) if found else 0

    @property
    def problem(self) -> int:
        found = _PROBLEM.search(self.title)
        return int(found[1]) if found else 1

    def column(self, name: str) -> list[float]:
        position = self.names.index(name)
        return [row[position] for row in self.rows]


def read_tables(path: Path) -> list[Table]:
    """Every table of a file. A $TABLE's headers, which recur every 900 rows, do not start one."""
    lines = read_lines(path)
    tables: list[Table] = []
    last = next((n for n in range(len(lines), 0, -1) if lines[n - 1].strip()), 0)
    for number, line in enumerate(lines, 1):
        title = line.strip()
        if title.startswith("TABLE NO."):
            if not tables or title != tables[-1].title or tables[-1].method:
                tables.append(Table(title))
        elif fields := _FIELD.findall(line):
            tables = tables or [Table("")]
            unfinished = number == len(lines) > 1 and len(line) < len(lines[-2].rstrip())
            if tables[-1].rows and unfinished:
                raise InputError(f"{path}:{number}: the file is cut short in this row")
            _add_row(tables[-1], fields, f"{path}:{number}", number == last)
    if not tables:
        raise InputError(f"{path} is empty")
    if not tables[-1].rows:
        raise InputError(f"{path} is cut short: its last table has no rows")
    return tables


def last_step(path: Path, first_name: str, kind: str) -> Table:
    """The table of the first problem's last estimation step, in a file such as an .ext."""
    tables = read_tables(path)
    table = [table for table in tables if table.problem == tables[0].problem][-1]
    if first_name not in table.names:
        raise InputError(f"{path} is not {kind} file: it has no {first_name} column")
    return table


def _add_row(table: Table, fields: list[str], place: str, is_last: bool) -> None:
    if not table.names:
        if parse_number(fields[0]) is not None:
            raise InputError(f"{place}: no line names the columns; NOLABEL or NOHEADER omits it")
        table.names = fields
    elif len(fields) != len(table.names):
        is_cut = is_last and len(fields) < len(table.names)
        cause = "is cut short" if is_cut else "is not as NONMEM writes it"
        counts = f"{len(fields)} values for {len(table.names)} columns"
        raise InputError(f"{place}: this row has {counts}, so the file {cause}")
    elif fields != table.names:
        if table.names[0] == "NAME":
            table.row_names.append(fields[0])
            fields[0] = "NaN"
        try:
            table.rows.append(list(map(float, fields)))
        except ValueError:  # Fortran has more ways to write a number
            table.rows.append([_value(text, place) for text in fields])


def _value(text: str, place: str) -> float:
    if (number := parse_number(text)) is not None:
        return number
    try:
        return float(text)  # NaN or Infinity
    except ValueError:
        raise InputError(f"{place}: '{text[:40]}' is not a number") from None
