"""From the lines of a code record to nested statements."""

import re
from collections.abc import Iterable

from nmgen.limits import MAX_BLOCK_DEPTH, MAX_BRANCHES
from nmgen.syntax.diagnostics import ParseError
from nmgen.syntax.expressions import Invalid
from nmgen.syntax.lines import Line
from nmgen.syntax.statement_parser import Parsed, parse_statement
from nmgen.syntax.statements import (
    Assignment,
    Block,
    Branch,
    Command,
    Conditional,
    Loop,
    Pseudo,
    Statement,
    Unreadable,
    Verbatim,
)

_NOT_PARSED = re.compile(r'"|\([^()]*\)$|(?:CALLFL|COMRES) *= *[+-]?[0-9]+$')


class CodeParser:
    """Reads one record. `errors` have spans in the stream, and reading goes on after each."""

    def __init__(self, lines: Iterable[Line]) -> None:
        self.statements: list[Statement] = []
        self.errors: list[ParseError] = []
        self._open: list[Block] = []
        for line in lines:
            self._read(line)
            if self._open and (excess := self._excess()):
                self.errors.append(ParseError(line.span, f"{excess}, nmgen's limit", "limit"))
                return
        for block in self._open:
            self._never_closed(block)

    def _excess(self) -> str | None:
        if len(self._open) > MAX_BLOCK_DEPTH:
            return f"blocks are nested more than {MAX_BLOCK_DEPTH} deep"
        if sum([len(block.branches) for block in self._open]) > MAX_BRANCHES:
            return f"more than {MAX_BRANCHES:,} branches lead here"
        return None

    def _add(self, statement: Statement) -> None:
        (self._open[-1].branches[-1].body if self._open else self.statements).append(statement)

    def _read(self, line: Line) -> None:
        if _NOT_PARSED.match(line.text):
            return self._add(Verbatim(line) if line.text[0] == '"' else Pseudo(line))
        parsed = parse_statement(line.text)
        if error := parsed.error:
            self.errors.append(ParseError(line.locate(error.span), error.message, error.rule))
        if not parsed.keyword:
            return self._add(_simple_statement(line, parsed))
        if parsed.keyword in ("IF", "DO WHILE"):
            return self._open_block(line, parsed)
        return self._continue_block(line, parsed)

    def _continue_block(self, line: Line, parsed: Parsed) -> None:
        """Read an ELSEIF, ELSE, ENDIF or ENDDO."""
        kind, opener = (
            (Loop, "DO WHILE") if parsed.keyword == "ENDDO" else (Conditional, "IF ... THEN")
        )
        if not any(isinstance(block, kind) for block in self._open):
            self._unmatched(line, f"this {parsed.keyword} has no {opener} before it")
            if parsed.keyword.startswith("ELSE"):  # its ENDIF is not a second fault
                self._open_block(line, parsed)
            return
        while not isinstance(self._open[-1], kind):
            self._never_closed(self._open.pop())
        block = self._open[-1]
        if parsed.keyword.startswith("END"):
            self._open.pop().end = line
            return
        if block.branches[-1].condition is None:
            self._unmatched(line, f"this {parsed.keyword} follows the ELSE of its IF")
        block.branches.append(Branch(line, parsed.condition))

    def _open_block(self, line: Line, parsed: Parsed) -> None:
        kind = Loop if parsed.keyword == "DO WHILE" else Conditional
        block = kind(line, parsed.condition or Invalid(0, len(line.text)))
        self._add(block)
        self._open.append(block)

    def _never_closed(self, block: Block) -> None:
        if block.line.text.startswith("ELSE") or parse_statement(block.line.text).error:
            return  # that line has its message already
        closer = "ENDDO" if isinstance(block, Loop) else "ENDIF"
        self._unmatched(block.line, f"this block has no {closer} before the end of its record")

    def _unmatched(self, line: Line, message: str) -> None:
        self.errors.append(ParseError(line.span, message, "unmatched-block"))


def _simple_statement(line: Line, parsed: Parsed) -> Statement:
    action: Statement
    if parsed.target:
        action = Assignment(line, parsed.target, parsed.operands[0])
    elif parsed.command:
        action = Command(line, parsed.command, parsed.operands)
    else:
        return Unreadable(line)
    if parsed.condition is None:
        return action
    conditional = Conditional(line, parsed.condition)
    conditional.branches[0].body.append(action)
    conditional.end = line
    return conditional
