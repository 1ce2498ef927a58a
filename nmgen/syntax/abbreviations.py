"""What $ABBREVIATED and NONMEM 7.5's labels do to the code: replacements and declarations."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from nmgen.limits import MAX_PARAMETERS, MAX_STATEMENT_CHARACTERS
from nmgen.syntax.diagnostics import ParseError
from nmgen.syntax.edits import Edit
from nmgen.syntax.includes import unquote
from nmgen.syntax.lines import Line
from nmgen.syntax.options import Option
from nmgen.syntax.source import Span, upper

_IDENTIFIER = re.compile(r"(?<![A-Z0-9_])[A-Z][A-Z0-9_]*")
_SUBSCRIPTED = re.compile(r"([A-Z][A-Z0-9_]*) *\(([^()]*)\)")
_RANGE = re.compile(r"([0-9]{1,9})(?: *(?:TO|:) *([0-9]{1,9})(?: *BY *([+-]?[0-9]{1,9}))?)?")
_SELECTABLE = ("THETA", "ETA", "EPS")


class Selection(NamedTuple):
    """`REPLACE ETA(OCC_CL)=ETA(3,4)`: a data item picks one of several parameters."""

    array: str
    subscript: str  # the data item, perhaps joined to a parameter's name by "_"
    indices: tuple[int, ...]  # for the item's values 1, 2 and so on; 0 picks nothing
    span: Span


class Replacement(NamedTuple):
    left: str
    right: str
    span: Span  # where it is declared


class Abbreviations:
    """The options of every $ABBREVIATED record, and the replacements that labels imply."""

    def __init__(self, options: Iterable[Option], labels: Iterable[Replacement]) -> None:
        self.labels = list(labels)
        self.replacements: list[Replacement] = []
        self.selections: dict[str, Selection] = {}  # by their spelling in code: "ETA(OCC_CL)"
        self.declared: dict[str, str] = {}  # name to "REAL", "INTEGER", "DOWHILE" or "VECTOR"
        self.functions: set[str] = set()
        self.settings: dict[str, str] = {}  # the other options; "" for one that has no value
        self.errors: list[ParseError] = []
        self._by_anchor: dict[str, list[int]] = {}
        self._read(options)
        for label in self.labels:
            self._add(label)

    def _read(self, options: Iterable[Option]) -> None:
        mode, kind = "", "REAL"
        for option in options:
            name = option.word.partition("(")[0]
            if option.name in ("REPLACE", "DECLARE", "FUNCTION", "VECTOR") and not option.value:
                mode = option.name
            elif mode == "REPLACE" and option.value_span and option.name != option.word:
                self._replace(option)
            elif mode == "DECLARE" and option.value is None and option.name != option.word:
                if name in ("INTEGER", "DOWHILE"):
                    kind = name
                elif name:
                    self.declared[name], kind = kind, "REAL"
            elif option.name:
                self.settings[option.name] = upper(option.value or "")
            elif mode == "FUNCTION":
                self.functions.add(name)
                for vector in _IDENTIFIER.findall(option.word[len(name) :])[:1]:
                    self.declared[vector] = "VECTOR"
            elif mode == "VECTOR":
                self.declared[name] = "VECTOR"
            else:
                message = f"{option.word} is not an option of $ABBREVIATED, or a REPLACE lacks '='"
                self.errors.append(ParseError(option.span, message, "unknown-option"))

    def _replace(self, option: Option) -> None:
        left, right = unquote(option.word), upper(option.value or "")
        names, numbers = _SUBSCRIPTED.fullmatch(left), _SUBSCRIPTED.fullmatch(right)
        if not (names and numbers and re.search("[,:]|[0-9] *TO *[0-9]", numbers[2])) or (
            numbers[1] in ("OMEGA", "SIGMA")
        ):
            return self._add(Replacement(left, right, option.span))
        subscripts = [name.strip() for name in names[2].split(",")]
        try:
            indices = _expand_list(numbers[2], option.span)
        except ParseError as error:
            return self.errors.append(error)
        if len(subscripts) == 1 and names[1] in _SELECTABLE:
            selection = Selection(numbers[1], subscripts[0], indices, option.span)
            self.selections[f"{names[1]}({subscripts[0]})"] = selection
        elif len(subscripts) == len(indices):
            for subscript, index in zip(subscripts, indices, strict=True):
                sides = f"{names[1]}({subscript})", f"{numbers[1]}({index})"
                self._add(Replacement(*sides, option.span))
        else:
            message = f"REPLACE lists {len(subscripts)} names but {len(indices)} numbers"
            self.errors.append(ParseError(option.span, message))
        return None

    def _add(self, replacement: Replacement) -> None:
        # CL, in THETA(CL), is in the fewest lines.
        for anchor in _IDENTIFIER.findall(replacement.left)[-1:]:
            self._by_anchor.setdefault(anchor, []).append(len(self.replacements))
            self.replacements.append(replacement)

    def apply(self, line: Line) -> Line:
        """The line after each replacement in turn, as NM-TRAN makes them."""
        if not self.replacements or self._by_anchor.keys().isdisjoint(_identifiers(line.text)):
            return line
        done = -1
        while len(line.text) <= MAX_STATEMENT_CHARACTERS:
            anchors = self._by_anchor.keys() & _identifiers(line.text)
            for number in sorted([n for anchor in anchors for n in self._by_anchor[anchor]]):
                if number > done and (edits := _matches(self.replacements[number], line.text)):
                    line, done = line.rewritten(edits), number
                    break
            else:
                break
        return line


@lru_cache(maxsize=20_000)
def _identifiers(text: str) -> list[str]:
    """The names in a line. Nothing is replaced in a verbatim one."""
    return [] if text.startswith('"') else _IDENTIFIER.findall(text)


def _matches(replacement: Replacement, text: str) -> list[Edit]:
    left, right, _ = replacement
    if left.replace(" ", "") not in text.replace(" ", ""):
        return []
    pattern = " *".join(map(re.escape, re.findall(r"\w+|\S", left)))
    found = re.finditer(rf"(?<!\w){pattern}(?:(?<!\w)|(?!\w))", text)
    # More than this would pass the limit on a statement's length, which is reported later.
    most = MAX_STATEMENT_CHARACTERS // max(len(right), 1) + 1
    return [Edit(Span(*match.span()), right) for match in found][:most]


def _expand_list(text: str, span: Span) -> tuple[int, ...]:
    """The numbers of a list such as `3,5`, `,2 TO 8 BY 2` or `10:4`."""
    indices: list[int] = []
    for part in filter(None, (part.strip() for part in re.sub("[&\n]", " ", text).split(","))):
        found = _RANGE.fullmatch(part)
        if found is None or int(found[3] or 1) == 0:
            raise ParseError(span, f"'{part}' is neither a number nor a range such as 2 TO 8 BY 2")
        first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
        if step < 0 and first < last:
            first, last = last, first
        direction = 1 if first <= last else -1
        numbers = range(first, last + direction, direction * abs(step))
        if len(indices) + len(numbers) > MAX_PARAMETERS:
            raise ParseError(
                span, f"this list is past nmgen's limit of {MAX_PARAMETERS:,}", "limit"
            )
        indices += numbers
    return tuple(indices)
