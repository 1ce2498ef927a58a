import pytest

import nmgen

from support import PLAIN, changed

CLEARANCE = "CL = THETA(1)*EXP(ETA(1))"


@pytest.mark.parametrize(
    ("old", "new", "line", "column", "words"),
    [
        (CLEARANCE, "CL = THETA(1)*EXP(ETA(1)", 6, 18, "never closed"),
        (CLEARANCE, "CL = THETA(1))", 6, 14, "closes no bracket"),
        (CLEARANCE, "CL = WT^2", 6, 8, "write '**'"),
        (CLEARANCE, "CL = 2 WT", 6, 8, "operator is missing"),
        (CLEARANCE, "CL = 2*", 6, 8, "value is missing"),
        (CLEARANCE, "CL = 0,75*WT", 6, 7, "with a point"),
        (CLEARANCE, "CL = 1 \u2212 WT", 6, 8, "minus sign"),
        (CLEARANCE, "CL = 1 ! note", 6, 8, "comment starts with ';'"),
        (CLEARANCE, "CL = 1+ & ; note", 6, 9, "last character"),
        (CLEARANCE, "IF (WT=70) CL = 1", 6, 7, "'=' assigns"),
        (CLEARANCE, "IF (WT) CL = 1", 6, 7, "must compare"),
        (CLEARANCE, "IF (WT>1)\nCL = 1\nENDIF", 6, 10, "THEN"),
        (CLEARANCE, "IF (WT>1) THEN\nCL = 1", 6, 1, "no ENDIF"),
        (CLEARANCE, "CL = 1\nENDIF", 7, 1, "no IF"),
        (CLEARANCE, "ELSE\nCL = 1\nENDIF", 6, 1, "no IF"),
        (CLEARANCE, "clearance here", 6, 11, "not a statement"),
        ("$ERROR", "$EROR", 9, 1, "did you mean $ERROR?"),
        ("Plain", "Plain\nand more", 2, 1, "title must fit"),
        ("$PROBLEM", "hello\n$PROBLEM", 1, 1, "before the first record"),
        ("(0,3)", "(0,3", 11, 8, "never closed"),
        ("(0,3)", "(0,1,2,3)", 11, 8, "(lower,init,upper)"),
        ("(0,3)", "1.2.3", 11, 8, "'1.2.3' is not a number"),
        ("(0,3)", "3 FXED", 11, 10, "did you mean FIXED?"),
        ("0.09 0.04", "BLOCK(2) 0.09 0.04", 13, 8, "needs 3 values"),
        ("0.09 0.04", "BLOCK(1) SAME 0.1", 13, 8, "takes no values"),
        ("0.09 0.04", "SD 0.3 0.2", 13, 8, "must follow"),
        ("INTER", "INTER MAXEVAL=", 15, 35, "no value"),
        (
            CLEARANCE,
            "CL = " + "(" * 5000 + "1" + ")" * 5000,
            6,
            1,
            "brackets are nested more than 50",
        ),
        (CLEARANCE, "CL = 1" + "+1" * 400, 6, 1, "300 levels"),
        (CLEARANCE, "CL = 1" + "+1" * 40_000, 6, 1, "67,000 characters"),
        (CLEARANCE, "IF (WT>1) THEN\n" * 2000, 56, 1, "50 deep"),
        (
            CLEARANCE,
            "IF (WT>1) THEN\n" + "ELSEIF (WT>1) THEN\n" * 50_000,
            1006,
            1,
            "1,000 branches",
        ),
        ("(0,3)", "(0,3)x99999999999", 11, 13, "limit of 10,000"),
        ("(0,3)", "(0,3)x9000 " * 100, 11, 1, "more than 10,000"),
        ("0.09 0.04", "BLOCK(99999) VALUES(1,0)", 13, 8, "limit of 500"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_one_fault_gives_one_placed_message(old, new, line, column, words):
    (found,) = nmgen.parse(changed(PLAIN, (old, new))).diagnostics
    assert (found.line, found.column) == (line, column)
    assert words in found.message


def test_a_pass_through_the_data_is_a_loop():
    assert nmgen.parse("$INFN\nDO WHILE (DATA)\nWT = 1\nENDDO\n").diagnostics == []


def test_parsing_goes_on_after_an_error():
    text = changed(PLAIN, ("*EXP(ETA(1))", "*"), ("S1 = V", "S1 = V V"), ("(0,25)", "(0,25"))
    stream = nmgen.parse(text)
    assert [found.line for found in stream.diagnostics] == [6, 8, 12]
    assert len(stream.records[4].statements) == 3


def test_a_message_shows_file_place_and_line():
    (found,) = nmgen.parse("\ufeff$PK\tCL = WT^2 ; \x1b[31m\r\n", "run1.mod").diagnostics
    assert str(found) == (
        "run1.mod:1:12: error: write '**' for a power; '^' is not an operator\n"
        "  1 | $PK CL = WT^2 ; ?[31m\n"
        "    |            ^"
    )
