"""A whole control stream."""

import os
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from nmgen.errors import InputError
from nmgen.syntax.abbreviations import Abbreviations
from nmgen.syntax.diagnostics import Diagnostic, ParseError, Severity
from nmgen.syntax.edits import Edit, apply_edits
from nmgen.syntax.includes import ExpandedText
from nmgen.syntax.problem import Problem
from nmgen.syntax.records import CodeRecord, Record, split_records, stray_text
from nmgen.syntax.source import Source, Span, decode, encode

_MOST_ERRORS_SHOWN = 20


class StreamError(InputError):
    """A stream has errors that stop the work. `diagnostics` lists them."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        shown = [str(diagnostic) for diagnostic in diagnostics[:_MOST_ERRORS_SHOWN]]
        if len(diagnostics) > len(shown):
            shown.append(f"and {len(diagnostics) - len(shown)} more errors")
        super().__init__("\n".join(shown))
        self.diagnostics = diagnostics


class _Declarations:
    """The records that code is read by. Code refers to these, not to the stream: a cycle would
    keep a stream in memory until the garbage collector runs.
    """

    def __init__(self) -> None:
        self.records: list[Record] = []
        self._read: Abbreviations | None = None

    def abbreviations(self) -> Abbreviations:
        if self._read is None:
            problem = Problem(self.records)
            self._read = Abbreviations(problem.options("ABBREVIATED"), problem.labels())
        return self._read


class Stream:
    """A parsed control stream. `bytes(stream)` is the file, whatever its faults.

    Spans refer to `text`, in which include files are pasted and control characters are blanks.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self._expanded = ExpandedText(source)
        self.text = self._expanded.text
        self.includes = self._expanded.includes
        self._declarations = _Declarations()
        self.records = list(split_records(self.text, self._declarations.abbreviations))
        titles = [i for i, record in enumerate(self.records) if record.name == "PROBLEM"]
        bounds = [0, *titles[1:], len(self.records)]
        self.problems = [Problem(self.records[a:b]) for a, b in pairwise(bounds)]
        first = self.problems[0].records
        self._declarations.records = [r for r in first if not isinstance(r, CodeRecord)]

    def __bytes__(self) -> bytes:
        return encode(self.source.text)

    def __str__(self) -> str:
        return self.source.text

    @property
    def path(self) -> Path | None:
        return self.source.path

    @property
    def abbreviations(self) -> Abbreviations:
        return self._declarations.abbreviations()

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """Every syntax error, in the order of the text."""
        if cause := self._why_not_a_stream():
            return [Diagnostic(self.source, Span(0, 0), cause, "not-a-stream")]
        found = [self.diagnostic(error.span, error.message, error.rule) for error in self.errors]
        return self._expanded.diagnostics + found

    @cached_property
    def errors(self) -> list[ParseError]:
        """The syntax errors that have a span in `text`."""
        errors = [error for record in self.records for error in record.errors]
        errors += self.abbreviations.errors
        errors += [error for problem in self.problems for error in problem.size_errors()]
        if self.records and (stray := stray_text(self.text, Span(0, self.records[0].span.start))):
            message = "only comments may come before the first record; a comment starts with ';'"
            errors.append(ParseError(stray, message, "stray-text"))
        return sorted(errors, key=lambda error: error.span)

    def _why_not_a_stream(self) -> str | None:
        text = self.source.text
        if "\0" in text and not self.problems[0].has("PROBLEM"):
            return "this is a binary or UTF-16 file; save the control stream as UTF-8 or plain text"
        if "\r$" in text and len(self.records) < 2:
            return "lines end in a carriage return alone; save the file with LF or CRLF line ends"
        if not self.text.strip():
            return "the file is empty"
        if not any(record.name for record in self.records):
            return "this is not a control stream: no line starts with a record such as $PROBLEM"
        return None

    def require_valid(self) -> None:
        if self.diagnostics:
            raise StreamError(self.diagnostics)

    def diagnostic(
        self, span: Span, message: str, rule: str = "syntax", severity: Severity = "error"
    ) -> Diagnostic:
        return self._expanded.diagnostic(span, message, rule, severity)

    def origin(self, span: Span) -> tuple[Source, Span]:
        """The file that a span of `text` comes from, and the span in that file."""
        return self._expanded.origin(span)

    def as_written(self, span: Span) -> str:
        """Part of a line as its file has it, with its tabs."""
        source, in_file = self._expanded.origin(span)
        return in_file.of(source.text)

    def is_included(self, span: Span) -> bool:
        """Whether this text comes from an include file, and so cannot be edited."""
        return self._expanded.origin(span)[0] is not self.source

    def edited(self, edits: Iterable[Edit]) -> str:
        """The file's text after edits to `text`. Each new "\\n" becomes the file's line end."""
        in_file = []
        for edit in edits:
            source, span = self._expanded.origin(edit.span)
            if source is not self.source:
                raise ValueError(f"an edit falls in the include file {source.name}")
            in_file.append(Edit(span, edit.text.replace("\n", source.newline)))
        return apply_edits(self.source.text, in_file)


def parse(text: str | bytes, path: str | os.PathLike[str] | None = None) -> Stream:
    """Parse a control stream. `path` names it in messages, and is where includes are sought."""
    decoded = decode(text) if isinstance(text, bytes) else text
    return Stream(Source(decoded, None if path is None else Path(path)))


def read(path: str | os.PathLike[str]) -> Stream:
    """Read and parse a control stream. Its syntax errors are in `diagnostics`."""
    return Stream(Source.read(Path(path)))
