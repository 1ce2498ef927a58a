"""A lexer that Lark runs in place of its own, from the same terminals of a grammar.

Lark's keeps lines and columns, which takes most of its time. nmgen needs offsets only.
"""

import re
from collections.abc import Iterator

from lark.common import LexerConf
from lark.lexer import Lexer

from nmgen.syntax.source import Span

STRAY = "STRAY"  # the type of a character that no terminal matches


class Token:
    __slots__ = ("end_pos", "start_pos", "type", "value")
    line = column = end_line = end_column = None  # Lark copies these to its closing token

    def __init__(self, type: str, value: str, start_pos: int, end_pos: int) -> None:
        self.type = type
        self.value = value
        self.start_pos = start_pos
        self.end_pos = end_pos

    @property
    def span(self) -> Span:
        return Span(self.start_pos, self.end_pos)


class OffsetLexer(Lexer):
    """Skips what is ignored, then takes the first terminal that matches, in Lark's own order."""

    def __init__(self, conf: LexerConf) -> None:
        terminals = sorted(
            conf.terminals,
            key=lambda t: (-t.priority, -t.pattern.max_width, -len(t.pattern.value), t.name),
        )
        patterns = {terminal.name: terminal.pattern.to_regexp() for terminal in terminals}
        ignored = "|".join(patterns.pop(name) for name in conf.ignore)
        patterns[STRAY] = "(?s:.)"
        # An empty group closes each choice: `re` skips those that open with another character.
        kept = "|".join(f"(?:{pattern})(?P<{name}>)" for name, pattern in patterns.items())
        self._token = re.compile(rf"(?:{ignored})*+(?:()(?:{kept})|\Z)")

    def lex(self, text: str) -> Iterator[Token]:  # type: ignore[override]
        for found in self._token.finditer(text):
            if kind := found.lastgroup:
                start, end = found.start(1), found.end()
                yield Token(kind, text[start:end], start, end)
