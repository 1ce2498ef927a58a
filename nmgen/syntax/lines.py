"""Logical lines of abbreviated code, and the way back from them to the text."""

import re
from collections.abc import Iterator

from nmgen.syntax.edits import Edit, apply_edits
from nmgen.syntax.expressions import Expression
from nmgen.syntax.source import Span, upper

# A verbatim line, a bracketed pseudo-statement, or code up to its comment.
_PHYSICAL_LINE = re.compile(
    r"""^\ *+(?![;\n]|\Z)(?P<code>"[^\n]*|\([^()\n]*\)(?=\ *(?:;|$))
                  |(?:[^;'\n]+|'[^'\n]*'|')*)(?P<comment>;)?""",
    re.MULTILINE | re.VERBOSE,
)


class Line:
    """One statement's text as it is parsed: upper case, joined, and with replacements made."""

    __slots__ = ("_origins", "span", "text")

    def __init__(self, text: str, span: Span, origins: list[Span] | None = None) -> None:
        self.text = text
        self.span = span  # in the stream, without indentation or comment
        self._origins = origins  # for each character; None if `text` lines up with `span`

    def locate(self, node: Expression | Span) -> Span:
        """Where a node stands in the stream. What a replacement wrote maps to what it replaced."""
        if self._origins is None:
            return Span(node.start + self.span.start, node.end + self.span.start)
        if node.start >= len(self._origins):
            return Span(self.span.end, self.span.end)
        return Span(self._origins[node.start].start, self._origins[node.end - 1].end)

    def extent(self, node: Expression) -> Span:
        """The part of `text` that `locate(node)` stands for: more than the node, in an alias."""
        start, end = node.start, node.end
        if origins := self._origins:
            while start > 0 and origins[start - 1] == origins[start]:
                start -= 1
            while end < len(origins) and origins[end] == origins[end - 1]:
                end += 1
        return Span(start, end)

    def rewritten(self, edits: list[Edit]) -> "Line":
        """This line after edits to its `text`, given in order."""
        first = self.span.start
        origins = list(self._origins or (Span(i, i + 1) for i in range(first, self.span.end)))
        for span, text in reversed(edits):
            origins[span.start : span.end] = [self.locate(span)] * len(text)
        return Line(apply_edits(self.text, edits), self.span, origins)


def logical_lines(text: str, body: Span) -> Iterator[Line]:
    """The statements in the body of a code record. Verbatim lines keep their case."""
    start: int | None = None  # of the statement being read
    joints: list[Edit] = []  # each "&", up to the code that follows it
    ampersand = 0
    for found in _PHYSICAL_LINE.finditer(body.of(text)):
        code = found["code"].rstrip(" ")
        first = body.start + found.start("code")
        span = Span(first, first + len(code))
        goes_on = code[-1] == "&" and not found["comment"]
        if start is None:
            if code[0] == '"' or not goes_on:
                yield Line(code if code[0] == '"' else upper(code), span)
                continue
            start = first
        else:
            indented = found.start() < found.start("code")
            joints.append(Edit(Span(ampersand, first).shifted(-start), " " * indented))
        if goes_on:
            ampersand = span.end - 1
        else:
            yield _joined(text, Span(start, span.end), joints)
            start, joints = None, []
    if start is not None:
        yield _joined(text, Span(start, ampersand + 1), joints)


def _joined(text: str, span: Span, joints: list[Edit]) -> Line:
    line = Line(upper(span.of(text)), span)
    return line.rewritten(joints) if joints else line
