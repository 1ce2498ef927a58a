"""Text that the parser cannot read, and forms that it reads but NM-TRAN may not."""

import re
from bisect import bisect_right
from itertools import pairwise

from nmgen.linting.analysis import Analysis, rewrite
from nmgen.linting.registry import Findings, rule
from nmgen.linting.terms import GROUP, UNARY, Term, target_of, terms_of
from nmgen.model.steps import Step
from nmgen.syntax.diagnostics import Fix
from nmgen.syntax.edits import Edit
from nmgen.syntax.expressions import COMPARE, Binary, Unary
from nmgen.syntax.source import Span, upper
from nmgen.syntax.statements import Pseudo, Verbatim
from nmgen.syntax.vocabulary import RECORDS

# What other languages write, which can mean only one thing here.
_FOREIGN = {"^": "**", "!=": "/=", "&&": ".AND.", "||": ".OR.", "\u2212": "-", "\xa0": " "}
_REMARK = re.compile(r":(?= *[A-Z][A-Z ]*$)")
_LOGIC = (".AND.", ".OR.")


def _parse_errors(a: Analysis, name: str) -> Findings:
    return (a.finding(e.span, e.message) for e in a.stream.errors if e.rule == name)


@rule("error")
def not_a_stream(a: Analysis) -> Findings:
    """The file is empty, binary, or has no records.

    NM-TRAN reads plain text whose records start with `$`. Save the stream as UTF-8 or ASCII.

    Bad:
        --- run.mod
        ID,TIME,DV
    Good:
        $PROBLEM Plain text
    """
    return (found for found in a.stream.diagnostics if found.rule == "not-a-stream")


@rule("error")
def syntax(a: Analysis) -> Findings:
    """A statement, a value or an option cannot be read.

    NM-TRAN stops at the first such fault. Correct the marked text, or make it a comment with `;`.

    Bad:
        CL = THETA(1)*(WT/70)^0.75*EXP(ETA(1))
    Good:
        CL = THETA(1)*(WT/70)**0.75*EXP(ETA(1))
    """
    text = a.stream.text
    for error in (error for error in a.stream.errors if error.rule == "syntax"):
        start, fix = error.span.start, None
        for foreign, native in _FOREIGN.items():
            if text.startswith(foreign, start):
                fix = rewrite(Span(start, start + len(foreign)), native, safe=True)
        if error.message.startswith("'=' assigns") and text[start + 1 : start + 2] not in "<>":
            fix = rewrite(error.span, "==", safe=True)
        yield a.finding(error.span, error.message, fix)


@rule("error")
def brackets(a: Analysis) -> Findings:
    """A bracket has no partner.

    NM-TRAN rejects the line. Add or remove a bracket, and check what each one then encloses.

    Bad:
        CL = THETA(1)*EXP(ETA(1)
    Good:
        CL = THETA(1)*EXP(ETA(1))
    """
    return _parse_errors(a, "brackets")


@rule("error", unless=("unknown-record", "syntax", "brackets"))
def unmatched_block(a: Analysis) -> Findings:
    """An IF or DO WHILE is not closed, or an ELSE or ENDIF has no IF.

    NM-TRAN rejects the code. Close each `IF (...) THEN` with `ENDIF` in the same record.

    Bad:
        IF (WT.GT.70) THEN
          HEAVY = 1
    Good:
        HEAVY = 0
        IF (WT.GT.70) THEN
          HEAVY = 1
        ENDIF
    """
    return iter(()) if a.has_unread_code else _parse_errors(a, "unmatched-block")


@rule("error")
def stray_text(a: Analysis) -> Findings:
    """Text stands below the title, or above the first record.

    NM-TRAN takes it for options of a record, and rejects them. Start the line with `;`.

    Text above the first record is a warning, since its rejection is not confirmed.

    Bad:
        $PROBLEM A title
        that goes on
    Good:
        $PROBLEM A title
        ; that goes on
    """
    for error in (error for error in a.stream.errors if error.rule == "stray-text"):
        start, text, records = error.span.start, a.stream.text, a.stream.records
        above = bisect_right(records, start, key=lambda record: record.span.start)
        end = records[above - 1].span.end if above else records[0].span.start
        lines = list(re.finditer(r"(?m)^ *([^ ;\n]+)", text[start:end]))
        # A record that has lost its "$" must not be turned into a comment unasked.
        is_prose = not any(RECORDS.resolve(upper(line[1])) or "$" in line[1] for line in lines)
        edits = tuple(Edit.insert(start + line.start(1), "; ") for line in lines)
        fix = Fix("make it a comment", edits, is_prose)
        yield a.finding(error.span, error.message, fix, "error" if above else "warning")


@rule("error")
def theta_form(a: Analysis) -> Findings:
    """A THETA is not written in one of the allowed forms.

    NM-TRAN rejects it. Write `init`, `(lower,init)` or `(lower,init,upper)`; `-INF` is no bound.

    Bad:
        $THETA (0,3,5,9) (0,25)
    Good:
        $THETA (0,3,9) (0,25)
    """
    for error in (error for error in a.stream.errors if error.rule == "theta-form"):
        is_unconfirmed = re.search(r"\( *,", error.span.of(a.stream.text))
        yield a.finding(error.span, error.message, at_most="warning" if is_unconfirmed else "error")


@rule("error")
def variance_form(a: Analysis) -> Findings:
    """The words of an $OMEGA or $SIGMA record are out of place.

    NM-TRAN rejects the record. Without `BLOCK`, put `SD` or `FIX` after each value that it is for.

    Bad:
        $OMEGA SD 0.3 0.2
    Good:
        $OMEGA 0.3 SD 0.2 SD
    """
    return _parse_errors(a, "variance-form")


@rule("error")
def block_size(a: Analysis) -> Findings:
    """A BLOCK has too few or too many values.

    NM-TRAN rejects the record. `BLOCK(n)` takes n(n+1)/2 values: the lower triangle, by rows.

    Bad:
        $OMEGA BLOCK(2) 0.09 0.04
    Good:
        $OMEGA BLOCK(2) 0.09 0.01 0.04
    """
    return iter(()) if a.has_unread_code else _parse_errors(a, "block-size")


@rule("warning")
def limit(a: Analysis) -> Findings:
    """The stream is past one of nmgen's limits, so it is not checked in full.

    No real model is this large or this deeply nested. Check the count, or split the statement.

    Bad:
        $THETA (0,3)x99999
    Good:
        $THETA (0,3)x2
    """
    return _parse_errors(a, "limit")


@rule("error")
def bracketed_logic(a: Analysis) -> Findings:
    """Brackets enclose a comparison inside a condition.

    NM-TRAN allows brackets around arithmetic only. `.AND.` binds tighter than `.OR.`, so write
    `(A.OR.B).AND.C` as `A.AND.C.OR.B.AND.C`, or set a flag first.

    Bad:
        IF ((WT.GT.70).AND.(SEX.EQ.1)) EXIT 1
    Good:
        IF (WT.GT.70.AND.SEX.EQ.1) EXIT 1
    """
    for test in (step for step in a.flow.steps if step.is_test):
        groups = [g for g in terms_of(test, GROUP) if g.child(0).operator in (*_LOGIC, *COMPARE)]
        if groups:
            is_idle = ".NOT." not in test.line.text and not (
                ".AND." in test.line.text and any(g.child(0).operator == ".OR." for g in groups)
            )
            ends = (Span(n, n + 1) for g in groups for n in (g.span.start, g.span.end - 1))
            fix = Fix("remove the brackets", tuple(Edit(span, "") for span in ends), safe=True)
            can_fix = is_idle and all(map(a.is_plain, groups))
            yield a.finding(groups[0], "a comparison is in brackets", fix if can_fix else None)


def _has_two_operators_in_a_row(step: Step) -> bool:
    return bool(re.search(r"[-+*/] *[-+]", step.line.text))


@rule("warning")
def unconfirmed_syntax(a: Analysis) -> Findings:
    """Code uses a form that NONMEM's help does not allow: `.NOT.`, `X*-Y`, or a `:` comment.

    Whether it runs, and what it computes, may depend on the version and the compiler. Turn the
    comparison round, put a negative operand in brackets, and start a comment with `;`.

    Bad:
        CL = THETA(1)*(WT/70)**-0.25*EXP(ETA(1))
    Good:
        CL = THETA(1)*(WT/70)**(-0.25)*EXP(ETA(1))
    """
    signed = {term.step for term in a.terms(UNARY, where=_has_two_operators_in_a_row)}
    for term in a.terms("+", "-", "*", "/", "**", where=signed.__contains__):
        node = term.node.children[1]
        while isinstance(node, Binary) and node.operator in ("*", "/"):
            node = node.left
        if isinstance(node, Unary) and a.is_plain(operand := Term(term.step, node)):
            # Compilers differ on how much of a following product a signed exponent takes in.
            goes_on = term.step.line.text[operand.node.end :].lstrip()[:1] in ("*", "/")
            safe = not (goes_on and term.operator in ("**", "/"))
            fix = rewrite(operand.span, f"({a.stream.as_written(operand.span)})", safe)
            yield a.finding(operand, f"a sign follows '{term.operator}' with no bracket", fix)
    for step in a.flow.steps:
        text = step.line.text
        if ".NOT." in text and step.is_test:
            span = Span(start := text.index(".NOT."), start + len(".NOT."))
            yield a.finding(step.line.locate(span), ".NOT. is not a listed operator")
        elif ":" in text and step.target and (found := _REMARK.search(text)):
            colon = step.line.locate(Span(*found.span()))
            yield a.finding(colon, "':' does not start a comment", rewrite(colon, ";", safe=True))


@rule("error")
def long_name(a: Analysis) -> Findings:
    """A variable's name has more than 20 characters.

    NM-TRAN rejects it. Choose a shorter name.

    Bad:
        TYPICAL_VALUE_OF_CLEARANCE = THETA(1)
    Good:
        TVCL = THETA(1)
    """
    for key, steps in a.flow.assignments.items():
        if len(key) > 20 and steps[0].target and len(name := key.partition("(")[0]) > 20:
            yield a.finding(target_of(steps[0]), f"{name} has {len(name)} characters")


@rule("warning")
def late_pseudo_statement(a: Analysis) -> Findings:
    """`CALLFL`, `COMRES` or a bracketed phrase stands below ordinary code.

    NM-TRAN takes these only at the top of a block. Move the line up, or if it is the rest of a
    statement, end the line above with `&`.

    Bad:
        $ERROR
        Y = F*(1+EPS(1))
        (ONLY OBSERVATIONS)
    Good:
        $ERROR (ONLY OBSERVATIONS)
        Y = F*(1+EPS(1))
    """
    for statements in a.model.statements.values():
        code = [s for s in statements if not isinstance(s, Verbatim)]
        for before, statement in pairwise(code):
            if isinstance(statement, Pseudo) and not isinstance(before, Pseudo):
                yield a.finding(statement.span, f"{statement.line.text} must come before the code")
