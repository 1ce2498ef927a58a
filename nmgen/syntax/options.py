"""Records made of options, through `grammars/options.lark`."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from lark import Transformer

from nmgen.syntax.diagnostics import ParseError
from nmgen.syntax.includes import unquote
from nmgen.syntax.parsing import Grammar, describe
from nmgen.syntax.source import Span, upper
from nmgen.syntax.tokens import Token
from nmgen.syntax.vocabulary import OPTIONS, Vocabulary

_NO_OPTIONS = Vocabulary("")
_NAMES_A_FILE_FIRST = ("DATA", "MSFI")
_GLUED_NUMBER = re.compile(r"([A-Z]+)[0-9]+")  # ADVAN2, TOL9


class Option(NamedTuple):
    """`NAME`, `NAME=value` or `NAME value`; or a bare item such as a label or a bracketed list.

    The file that opens $DATA or $MSFI is the value of an option named FILE.
    """

    name: str | None  # in full; None if the record has no such option
    word: str  # as written, in upper case
    word_span: Span
    value: str | None = None  # as written, without quotes
    value_span: Span | None = None  # with its quotes

    @property
    def span(self) -> Span:
        return Span(self.word_span.start, (self.value_span or self.word_span).end)

    @property
    def integer(self) -> int | None:
        found = re.fullmatch(r"[+-]?[0-9]{1,18}", self.value or "")
        return int(found[0]) if found else None

    def shifted(self, distance: int) -> "Option":
        name, word, (start, end), value, value_span = self
        word_span = Span(start + distance, end + distance)
        return Option(name, word, word_span, value, value_span and value_span.shifted(distance))


class _Builder(Transformer[Token, list[Span]]):
    def no_terms(self, _: list[Any]) -> list[Span]:
        return []

    def with_token(self, parts: list[Any]) -> Any:
        terms, token = parts
        terms.append(Span(token.start_pos, token.end_pos))
        return terms

    def with_group(self, parts: list[Any]) -> Any:
        terms, opening, _, closing = parts
        terms.append(Span(opening.start_pos, closing.end_pos))
        return terms


_GRAMMAR = Grammar(
    "options", _Builder(), lambda text, span, _: f"{describe(span.of(text))} is out of place"
)


class _Pairing:
    """Pairs the terms of one record into options."""

    def __init__(self, record: str, text: str) -> None:
        self._record = record
        self._text = text
        self._vocabulary = OPTIONS.get(record, _NO_OPTIONS)
        self._terms: list[Span] = _GRAMMAR.parse(text)[::-1]

    def options(self) -> list[Option]:
        options = []
        if self._record in _NAMES_A_FILE_FIRST:
            if self._next() == "=":
                self._terms.pop()
            if self._terms:
                file = self._terms.pop()
                options.append(self._valued("FILE", Span(file.start, file.start), file))
        while self._terms:
            term = self._terms.pop()
            word = upper(term.of(self._text))
            if word == "=":
                raise ParseError(term, "this '=' has no name before it")
            if word != ",":
                options.append(self._option(term, word))
        return options

    def _next(self) -> str:
        return self._terms[-1].of(self._text) if self._terms else ""

    def _with_adjoining(self, span: Span) -> Span:
        """Take in what touches a word, as in `ETAS(1:LAST)` and `TS(6):SN(1)`."""
        while self._terms and self._terms[-1].start == span.end and self._next() not in ",=":
            if self._text[span.end - 1] == ")" and self._next()[0] != ":":
                break
            span = Span(span.start, self._terms.pop().end)
        return span

    def _valued(self, name: str | None, word: Span, value: Span) -> Option:
        return Option(name, upper(word.of(self._text)), word, unquote(value.of(self._text)), value)

    def _option(self, term: Span, word: str) -> Option:
        name = self._vocabulary.resolve(word)
        if name is None and (glued := _GLUED_NUMBER.fullmatch(word)) and self._record != "TABLE":
            stem = self._vocabulary.resolve(glued[1])
            if stem in self._vocabulary.takes_value and self._next() != "=":
                split = term.start + len(glued[1])
                return self._valued(stem, Span(term.start, split), Span(split, term.end))
        # In $TABLE a short word is more likely a variable than an option without its "=".
        implied = name in self._vocabulary.takes_value and (self._record != "TABLE" or name == word)
        if not implied:
            term = self._with_adjoining(term)
        if self._next() == "=":
            last = self._terms.pop()
            if not self._terms:
                raise ParseError(last, f"{word} has no value after its '='")
        elif not (implied and self._terms and self._on_one_line(term)):
            whole = upper(term.of(self._text))
            return Option(name if whole == word else None, whole, term)
        return self._valued(name, term, self._with_adjoining(self._terms.pop()))

    def _on_one_line(self, term: Span) -> bool:
        """Whether the next term can be the value of this one. Only a list may start lower down."""
        return self._next()[0] == "(" or "\n" not in self._text[term.end : self._terms[-1].start]


@lru_cache(maxsize=2_000)
def parse_options(record: str, text: str) -> list[Option]:
    """The options in a record's body, with spans that count from its beginning."""
    return _Pairing(record, text).options()
