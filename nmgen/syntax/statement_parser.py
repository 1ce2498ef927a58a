"""From the text of one statement to its parts, through `grammars/code.lark`."""

import re
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple

from lark import Transformer

from nmgen.limits import MAX_BRACKET_DEPTH, MAX_EXPRESSION_DEPTH, MAX_STATEMENT_CHARACTERS
from nmgen.syntax.diagnostics import ParseError
from nmgen.syntax.expressions import Binary, Expression, Group, Invalid, Number, Reference, Unary
from nmgen.syntax.parsing import Grammar, describe, to_float
from nmgen.syntax.source import Span
from nmgen.syntax.tokens import Token


class Parsed(NamedTuple):
    """A statement's parts, free of its place, so that equal statements can share them."""

    keyword: Literal["", "IF", "ELSEIF", "ELSE", "ENDIF", "DO WHILE", "ENDDO"] = ""
    condition: Expression | None = None
    target: Reference | None = None
    command: str = ""
    operands: tuple[Expression, ...] = ()  # an assignment's value, or a command's arguments
    error: ParseError | None = None


class _Builder(Transformer[Token, Parsed]):
    def number(self, parts: list[Token]) -> Number:
        (token,) = parts
        is_integer = token.value.isdigit() and len(token.value) < 16
        return Number(token.start_pos, token.end_pos, to_float(token.value), is_integer)

    def name(self, parts: list[Token]) -> Reference:
        (token,) = parts
        return Reference(token.start_pos, token.end_pos, token.value)

    def indexed(self, parts: list[Token]) -> Reference:
        (token,) = parts
        name, _, digits = token.value[:-1].partition("(")
        index = Number(token.end_pos - len(digits) - 1, token.end_pos - 1, float(digits), True)
        return Reference(token.start_pos, token.end_pos, name, (index,))

    def subscripted(self, parts: list[Any]) -> Reference:
        name, *arguments, closing = parts
        return Reference(name.start_pos, closing.end_pos, name.value, tuple(arguments))

    def group(self, parts: list[Any]) -> Group:
        return Group(parts[0].start_pos, parts[2].end_pos, (parts[1],))

    def unary(self, parts: list[Any]) -> Unary:
        return Unary(parts[0].start_pos, parts[0].value, parts[1])

    def binary(self, parts: list[Any]) -> Binary:
        return Binary(parts[0], parts[1].value, parts[2])

    def items(self, parts: list[Any]) -> tuple[Expression, ...]:
        return tuple(part for part in parts if isinstance(part, Expression))

    def assignment(self, parts: list[Any]) -> Parsed:
        return Parsed(target=parts[0], operands=(parts[1],))

    def call(self, parts: list[Reference]) -> Parsed:
        return Parsed(command=f"CALL {parts[0].name}", operands=parts[0].arguments)

    def write(self, parts: list[Any]) -> Parsed:
        return Parsed(command=parts[0].value[:5], operands=parts[1] or ())

    def bare_command(self, parts: list[Token]) -> Parsed:
        return Parsed(command=re.split("[ (]", parts[0].value)[0])

    def inline_if(self, parts: list[Any]) -> Parsed:
        action: Parsed = parts[1]
        return action._replace(condition=parts[0])

    def if_then(self, parts: list[Expression]) -> Parsed:
        return Parsed("IF", parts[0])

    def else_if(self, parts: list[Expression]) -> Parsed:
        return Parsed("ELSEIF", parts[0])

    def otherwise(self, _: list[Any]) -> Parsed:
        return Parsed("ELSE")

    def end_if(self, _: list[Any]) -> Parsed:
        return Parsed("ENDIF")

    def do_while(self, parts: list[Expression]) -> Parsed:
        return Parsed("DO WHILE", parts[0])

    def data_loop(self, parts: list[Token]) -> Parsed:
        start = parts[0].value.rindex("DATA")
        return Parsed("DO WHILE", Reference(start, start + len("DATA"), "DATA"))

    def end_do(self, _: list[Any]) -> Parsed:
        return Parsed("ENDDO")


_MISPLACED = (
    (r"\^", "write '**' for a power; '^' is not an operator"),
    (r"!=", "write '/=' or '.NE.' for \"not equal\""),
    (r"[!#]", "a comment starts with ';'"),
    (r"&&", "write '.AND.' to join conditions"),
    (r"\|", "write '.OR.' to join conditions"),
    (r"&", "'&' continues a statement only as the last character of a line that another follows"),
    (r"[\[\]{}]", "only round brackets are allowed"),
    (r"\.(EQN|NEN)\.", "'.EQN.' and '.NEN.' belong to $DATA; in code write '.EQ.' and '.NE.'"),
)


def _explain(text: str, span: Span, expected: set[str]) -> str:
    found = span.of(text)
    for pattern, message in _MISPLACED:
        if re.match(pattern, text[span.start :]):
            return message
    if not expected or not found.isascii():
        return f"{describe(found)} has no meaning here"
    if "_THEN" in expected:
        return "THEN, or a statement, must follow the condition"
    if "COMPARE" in expected and found == "=":
        return "'=' assigns; write '==' or '.EQ.' to compare"
    if "NUMBER" in expected:
        return f"a value is missing before {describe(found)}" if found else "a value is missing"
    if "=" not in text and "(" not in text[: span.start]:
        return "this is not a statement; a comment starts with ';'"
    if "ADD" in expected and found[:1].isalnum() | (found == "("):
        return f"an operator is missing before {describe(found)}"
    if found == "," and "ADD" in expected:
        return "',' is out of place; a decimal number is written with a point"
    if "COMPARE" in expected and found == ")":
        return "a condition must compare two values, as in X.GT.0"
    return f"{describe(found)} is out of place" if found else "the statement is not complete"


_GRAMMAR = Grammar("code", _Builder(), _explain)


def _check_size(text: str, whole: Span) -> None:
    if len(text) > MAX_STATEMENT_CHARACTERS:
        message = f"a statement may have {MAX_STATEMENT_CHARACTERS:,} characters at most"
        raise ParseError(whole, message, "limit")
    if text.count("(") > MAX_BRACKET_DEPTH and (
        max(accumulate((c == "(") - (c == ")") for c in text)) > MAX_BRACKET_DEPTH
    ):
        message = f"brackets are nested more than {MAX_BRACKET_DEPTH} deep, which is nmgen's limit"
        raise ParseError(whole, message, "limit")


def _check_depth(parsed: Parsed, whole: Span) -> None:
    level = [node for node in (parsed.condition, parsed.target, *parsed.operands) if node]
    for _ in range(MAX_EXPRESSION_DEPTH):
        level = [child for node in level for child in node.children]
    if level:
        message = (
            f"this expression is nested more than {MAX_EXPRESSION_DEPTH} levels deep, "
            "which is nmgen's limit; split it into several statements"
        )
        raise ParseError(whole, message, "limit")


def _salvage(text: str, error: ParseError) -> Parsed:
    """What a broken line was meant to open or define, so that one fault gives one message."""
    invalid = Invalid(0, len(text))
    if re.match(r"ELSE *IF\b", text):
        return Parsed("ELSEIF", invalid, error=error)
    if re.match(r"DO *WHILE\b", text):
        return Parsed("DO WHILE", invalid, error=error)
    if re.match(r"IF\b", text):
        action = re.search(r"\) *([A-Z]\w*) *=(?!=)", text)
        if text.endswith("THEN") or (action is None and text.endswith(")")):
            return Parsed("IF", invalid, error=error)
        if action:
            target = Reference(*action.span(1), action[1])
            return Parsed("", invalid, target, operands=(invalid,), error=error)
    elif start := re.match(r"([A-Z]\w*)(?:\(([0-9]{1,9})\))? *=", text):
        subscript = (Number(*start.span(2), float(start[2]), True),) if start[2] else ()
        target = Reference(*start.span(1), start[1], subscript)
        return Parsed(target=target, operands=(invalid,), error=error)
    return Parsed(error=error)


@lru_cache(maxsize=20_000)
def parse_statement(text: str) -> Parsed:
    """The parts of a statement. A syntax error is returned in `error`, not raised."""
    whole = Span(0, len(text))
    try:
        _check_size(text, whole)
        parsed: Parsed = _GRAMMAR.parse(text)
        if len(text) > MAX_EXPRESSION_DEPTH:
            _check_depth(parsed, whole)
    except ParseError as error:
        return _salvage(text, error.with_traceback(None))
    return parsed
