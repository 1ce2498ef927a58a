"""What $DATA says about reading the data file. This module needs only the standard library."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from nmgen.files.text import parse_number
from nmgen.syntax.diagnostics import ParseError
from nmgen.syntax.expressions import COMPARISONS
from nmgen.syntax.includes import path_from, unquote
from nmgen.syntax.options import Option
from nmgen.syntax.problem import Problem
from nmgen.syntax.source import Span, upper
from nmgen.syntax.stream import Stream

_ENTRY = re.compile(r"""(?:'[^'\n]*'|"[^"\n]*"|[^,])+""")
_CONDITION = re.compile(
    r"""(?P<label>[A-Z][A-Z0-9_]*)
        (?:\s*(?P<operator>\.(?:EQN?|NEN?|[LG][TE])\.|[=/<>]=|[=<>])\s*|\s+)
        (?P<value>'[^']*'|"[^"]*"|[^\s'"=<>]+)""",
    re.VERBOSE | re.IGNORECASE,
)
_OPERATORS = COMPARISONS | {"=": "==", ".EQN.": "==", ".NEN.": "/="}
_COMPARE_TEXT = ("=", "==", "/=", ".EQ.", ".NE.")
_TRANSLATION = re.compile(r"(TIME|II)/([0-9]+\.?[0-9]*|\.[0-9]+)(?:/([0-9]{1,2})\.?[0-9]*)?")
_MEANS_ID = ("IR", "INDREC", "INDIVIDUALRECORD")


class Condition(NamedTuple):
    """One entry of an IGNORE or ACCEPT list."""

    label: str  # in upper case
    operator: str  # "==", "/=", "<", "<=", ">" or ">="
    value: str  # as written, without quotes
    numeric: bool  # False if characters are compared, so that 1 differs from 1.0
    accepts: bool  # it is in an ACCEPT list
    span: Span
    label_span: Span
    value_span: Span


class Translation(NamedTuple):
    """`TRANSLATE=(TIME/24/3)`."""

    divisor: float
    decimals: int


class DataOptions:
    """The $DATA of a problem (the first by default). Faults are in `errors`, not raised."""

    def __init__(self, stream: Stream, problem: Problem | None = None) -> None:
        self._stream = stream
        self.file: Option | None = None  # its `value` is the name
        self.comment = "#"  # "@" stands for any letter
        self.conditions: list[Condition] = []  # a row matches if any one holds
        self.records: int | str | None = None  # a count, or the label whose first run is read
        self.null = "0"
        self.last20 = 50
        self.blank_ok = False
        self.missing: list[float] = []  # MISDAT
        self.translations: dict[str, Translation] = {}
        self.format: Option | None = None  # a Fortran format in brackets
        self.errors: list[ParseError] = []
        for option in (problem or stream.problems[0]).options("DATA"):
            try:
                self._read(option)
            except ParseError as error:
                self.errors.append(error)
        if mixed := [c for c in self.conditions if c.accepts != self.conditions[0].accepts]:
            message = "$DATA cannot have both an IGNORE list and an ACCEPT list"
            self.errors.append(ParseError(mixed[0].span, message))

    @property
    def path(self) -> Path | None:
        """The data file, sought from the stream's folder. Either kind of slash divides folders."""
        if self.file is None or self.file.value in (None, "*"):
            return None
        folder = self._stream.path.parent if self._stream.path else Path()
        return path_from(folder, str(self.file.value))

    @cached_property
    def accepts(self) -> bool:
        """Whether the rows that match a condition are kept, and not dropped."""
        return any(condition.accepts for condition in self.conditions)

    def is_comment(self, line: str) -> bool:
        if self.comment != "@":
            return line.startswith(self.comment)
        first = line.lstrip(" \t")[:1]
        return first in ("@", "#") or (first.isalpha() and first.isascii())

    def is_finish(self, line: str) -> bool:
        """Whether this is a FINISH record, at which the data end."""
        return self.records is None and line.strip() == "FIN"

    def _read(self, option: Option) -> None:
        name, value = option.name, option.value or ""
        if name == "FILE":
            self.file = self.file or option
        elif name in ("IGNORE", "ACCEPT") and value.startswith("(") and len(value) > 1:
            self.conditions += self._conditions(option)
        elif name == "IGNORE" and len(value) == 1:
            self.comment = value
        elif name == "NULL" and len(value) == 1:
            self.null = value
        elif name == "RECORDS" and (option.integer or 0) > 0:
            self.records = option.integer
        elif name == "RECORDS" and value[:1].isalpha():
            self.records = "ID" if upper(value) in _MEANS_ID else upper(value)
        elif name == "LAST20" and option.integer is not None:
            self.last20 = option.integer
        elif name == "MISDAT" and (number := parse_number(value)) is not None:
            self.missing.append(number)
        elif name == "TRANSLATE":
            self._translate(option)
        elif name == "BLANKOK":
            self.blank_ok = True
        elif name in ("IGNORE", "ACCEPT", "NULL", "RECORDS", "LAST20", "MISDAT"):
            raise ParseError(option.span, f"{name} cannot have the value '{value}'")
        elif option.word.startswith("("):
            self.format = option
        elif name is None:
            raise ParseError(
                option.span, f"{option.word} is not an option of $DATA", "unknown-option"
            )

    def _conditions(self, option: Option) -> Iterator[Condition]:
        start, end = option.value_span or option.span
        text = self._stream.text[start + 1 : end - 1]
        text = re.sub(r";.*|&(?= *\n)", lambda comment: " " * len(comment[0]), text)
        for entry in _ENTRY.finditer(text):
            if not (written := entry[0].strip()):
                continue
            at = start + 1 + text.index(written, entry.start())
            span, found = Span(at, at + len(written)), _CONDITION.fullmatch(written)
            if re.search(r"\.(AND|OR|NOT)\.", upper(written)):
                raise ParseError(span, "a $DATA list has no .AND., .OR. or .NOT.; a comma means or")
            if found is None:
                raise ParseError(span, "this is not a condition such as AGE.GT.60")
            operator, value = upper(found["operator"] or "="), unquote(found["value"])
            numeric = operator not in _COMPARE_TEXT
            if numeric and parse_number(value) is None:
                raise ParseError(span, f"{operator} compares numbers, and '{value}' is not one")
            yield Condition(
                upper(found["label"]),
                _OPERATORS.get(operator, operator),
                value,
                numeric,
                option.name == "ACCEPT",
                span,
                Span(*found.span("label")).shifted(at),
                Span(*found.span("value")).shifted(at),
            )

    def _translate(self, option: Option) -> None:
        for entry in re.findall(r"[^\s,()]+", re.sub(r"\s*/\s*", "/", upper(option.value or ""))):
            found = _TRANSLATION.fullmatch(entry)
            if found is None or float(found[2]) == 0:
                raise ParseError(option.span, f"'{entry}' is not a translation such as TIME/24")
            decimals = int(found[3]) if found[3] else len(found[2].partition(".")[2])
            self.translations[found[1]] = Translation(float(found[2]), decimals or 2)
