"""The terms of a parameter record, through `grammars/parameters.lark`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from lark import Transformer

from nmgen.limits import MAX_PARAMETERS
from nmgen.syntax.diagnostics import ParseError, did_you_mean
from nmgen.syntax.parsing import Grammar, describe, to_float
from nmgen.syntax.source import Span, line_end, upper
from nmgen.syntax.tokens import Token
from nmgen.syntax.vocabulary import Vocabulary


class Value(NamedTuple):
    """A number and its place."""

    number: float
    span: Span


class Term(NamedTuple):
    """A value such as `2`, `CL=(0,2)` or `(1 FIX)x3`; or a keyword such as `FIX` or `BLOCK(2)`."""

    span: Span
    keyword: str = ""  # as written; "" for a value
    contents: Sequence[Token] = ()  # numbers, words and commas
    label: str | None = None
    bracket: Span | None = None  # of a value, without its label or repeat count
    copies: int = 1

    def values(self, base: int) -> list[Value]:
        return [
            Value(to_float(token.value), Span(token.start_pos + base, token.end_pos + base))
            for token in self.contents
            if token.type == "NUMBER"
        ]

    @property
    def words(self) -> list[Token]:
        return [token for token in self.contents if token.type == "WORD"]


class _Builder(Transformer[Token, list[Term]]):
    def empty(self, _: list[Any]) -> list[Any]:
        return []

    def appended(self, parts: list[Any]) -> Any:
        parts[0].append(parts[1])
        return parts[0]

    def unchanged(self, parts: list[Any]) -> Any:
        return parts[0]

    def bare(self, parts: list[Any]) -> Term:
        label, number = parts
        span = Span((label or number).start_pos, number.end_pos)
        return Term(span, "", (number,), label and label.value.rstrip("= "))

    def bracketed(self, parts: list[Any]) -> Term:
        label, opening, contents, closing, repeat = parts
        span = Span((label or opening).start_pos, (repeat or closing).end_pos)
        count = whole_number(float(repeat.value[1:]), repeat.span, MAX_PARAMETERS) if repeat else 1
        bracket = Span(opening.start_pos, closing.end_pos)
        return Term(span, "", contents, label and label.value.rstrip("= "), bracket, count)

    def flag(self, parts: list[Token]) -> Term:
        return Term(parts[0].span, parts[0].value)

    def with_arguments(self, parts: list[Any]) -> Term:
        opening, contents, closing = parts
        return Term(Span(opening.start_pos, closing.end_pos), opening.value.rstrip("( "), contents)


def _explain(text: str, span: Span, expected: set[str]) -> str:
    found = span.of(text)
    if number := re.match(r"[-+.0-9][^ \n,;()]*", text[span.start :]):
        return f"{describe(number[0])} is not a number"
    if found == "(":
        return "brackets cannot be nested here; is a ')' missing before this one?"
    if "LPAR" in expected and "WORD" not in expected:
        return "a value must follow the label"
    return f"{describe(found)} has no meaning here; a comment starts with ';'"


_GRAMMAR = Grammar("parameters", _Builder(), _explain)


@lru_cache(maxsize=5_000)
def parse_terms(body: str) -> list[Term]:
    """The terms of a record's body, with spans that count from its beginning."""
    terms: list[Term] = _GRAMMAR.parse(upper(body))
    return terms


def whole_number(number: float, span: Span, most: int) -> int:
    if number > most:
        raise ParseError(span, f"this count is past nmgen's limit of {most:,}", "limit")
    if number < 1 or not number.is_integer():
        raise ParseError(span, "this count must be a whole number, 1 or more")
    return int(number)


def resolve_word(word: str, span: Span, vocabulary: Vocabulary) -> str:
    if name := vocabulary.resolve(word):
        return name
    hint = did_you_mean(word, vocabulary.spellings) or "; a comment starts with ';'"
    raise ParseError(
        span, f"{describe(word)} is not an option of this record{hint}", "unknown-option"
    )


def comment_between(body: str, end: int, following: int) -> str | None:
    """The comment that closes the line at `end`, if no term (at `following`) comes before it."""
    stop = line_end(body, end)
    if following < stop:
        return None
    return body[end:stop].partition(";")[2].strip("; ") or None
