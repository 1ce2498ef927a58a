"""One cause gives one finding, and sound code that looks like a mistake gives none."""

import pytest

import nmgen
from nmgen.linting.blocking import blocking_errors
from nmgen.linting.running import lint
from nmgen.model.model import Model

from support import EXAMPLES, PLAIN, changed

CL = "CL = THETA(1)*EXP(ETA(1))"
V = "V = THETA(2)*EXP(ETA(2))"
SAEM = ("METHOD=1", "METHOD=SAEM")
SHAPES = ("; TVV", "; TVV\n$THETA (0,0.5,1) (0,4)")


def faults(*pairs):
    return [(d.severity, d.rule) for d in lint(changed(PLAIN, *pairs), ignore="note")]


@pytest.mark.parametrize(
    ("pairs", "severity", "rule"),
    [
        ([("(0,3)", "(0,3")], "error", "brackets"),
        ([("0.09 0.04", "BLOCK(2) 0.09 0.04")], "error", "block-size"),
        ([("0.09 0.04", "BLOCK(2) VALUES(O.1,0.01)")], "error", "variance-form"),
        ([("$ERROR", "$EROR")], "error", "unknown-record"),
        ([("$OMEGA", "$OMGEA")], "error", "unknown-record"),
        ([("THETA(1)*", "THETA1*")], "error", "undefined-name"),
        ([(CL, "CL = THETA(1)*EXP(ETA(1)")], "error", "brackets"),
        ([(CL, f"IF (WT.GT.1) THEN\n{CL}")], "error", "unmatched-block"),
        ([("INTER", "INTRE")], "error", "unknown-option"),
        ([("WT OCC", "WT=DROP OCC"), (CL, f"{CL}*WT")], "error", "undefined-name"),
        ([("ETA(2))", "ETA(3))")], "error", "undeclared-parameter"),
        ([("EPS(1)", "ERR(2)")], "error", "undeclared-parameter"),
        ([("ETA(2))", "EPS(1))")], "error", "out-of-scope"),
        ([("EPS(1))", "EPS(1))\nCL = 2")], "error", "out-of-scope"),
        ([("(0,3)", "(0,3 FIX)")], "error", "theta-bounds"),
        ([("(0,3)", "(-1,0,1)")], "error", "zero-initial-value"),
        ([("$INPUT ID TIME AMT DV WT OCC\n", ""), (CL, f"{CL}*WT")], "error", "missing-record"),
        (
            [
                (
                    CL,
                    "IF (OCC==1) THEN\nCL = 1\nELSEIF (OCC==2) THEN\n"
                    + CL
                    + "\nELSE\nCL = 2\nENDIF",
                )
            ],
            "error",
            "nested-random-variable",
        ),
        ([("$PROBLEM", "my notes\n$PROBLEM")], "warning", "stray-text"),
        ([("$PK", '$PK\n" WRITE(*,*) 1'), (CL, f"{CL}*X")], "warning", "undefined-name"),
        ([("THETA(2)", "THETA(1)")], "warning", "index-used-twice"),
        ([(V, "DEAD = ETA(2)\nALSO = DEAD\nV = THETA(2)")], "warning", "unused-parameter"),
        ([("S1 = V\n", "")], "warning", "missing-scale"),
        ([("S1 = V", "S2 = V")], "warning", "missing-scale"),
        ([("F*(1+EPS(1))", "F*EPS(1)")], "warning", "effect-as-factor"),
        ([(CL, f"IF (WT<70) {CL}\nIF (WT>70) {CL}*2")], "warning", "missing-else"),
        ([SAEM, (CL, "MU_1 = THETA(1)\nCL = MU_1*EXP(ETA(1))")], "warning", "mu-not-additive"),
        ([SAEM, (CL, "MU_1 = THETA(1)\nCL = EXP(MU_1+2*ETA(1))")], "warning", "mu-not-additive"),
        (
            [SAEM, (CL, "MU_1 = THETA(1)\nCL = EXP(MU_1+ETA(1))"), (V, f"{V}*THETA(1)")],
            "warning",
            "mu-shared-theta",
        ),
        (
            [
                SHAPES,
                (CL, "A1 = THETA(3)\nZ = 1/(1+EXP(-ETA(1)-LOG(A1/(1-A1))))\nG1 = THETA(4)*(Z-0.5)"),
                (V, f"CL = THETA(1)*EXP(G1)\n{V}"),
            ],
            "warning",
            "logit-not-centred",
        ),
        (
            [SHAPES, (CL, "U = EXP(THETA(3)*ETA(1))-1\nCL = THETA(1)*EXP(U/THETA(4))")],
            "warning",
            "box-cox-mismatch",
        ),
        (
            [SHAPES, (CL, "U = ABS(ETA(1))\nCL = THETA(1)*THETA(4)*EXP(ETA(1)*U**THETA(3))")],
            "warning",
            "heavy-tail-at-zero",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_cause_gives_one_finding(pairs, severity, rule):
    assert faults(*pairs) == [(severity, rule)]


@pytest.mark.parametrize(
    "pairs",
    [
        [(CL, f"IF (WT<=70) {CL}\nIF (70<WT) {CL}*2")],
        [(CL, f"IF (OCC==1.AND.WT>1) {CL}\nIF (OCC/=1.OR.WT<=1) {CL}*2")],
        [(CL, f"{CL}\nIF (ICALL==4) THEN\nIF (WT>1) CL = 2*CL\nWT = 3\nENDIF")],
        [(CL, f"IF (AMT>0) TDOS = TIME\n{CL}*EXP(TDOS-TIME)")],
        [(CL, "INCLUDE other.txt\nCL = TVCL*EXP(ETA(9))")],
        [("$PK", "$PK\nINCLUDE nonmem_reserved_general"), (CL, f"{CL}*PI")],
        [(CL, "MU_1 = THETA(1)\nCL = MU_1*EXP(ETA(1))")],
        [SAEM, (CL, f"MU_1 = LOG(THETA(1))\n{CL}")],
        [("F*(1+EPS(1))", "F+EPS(1)"), (" INTER", "")],
        [("S1 = V\n", ""), ("Y = F*", "Y = F/V*")],
        [("Y = F*(1+EPS(1))", "IPRED = 0\nIF (F>0) IPRED = LOG(F)\nY = IPRED+EPS(1)")],
        [("INTER", "INTER\n$TABLE ID MDV ETAS(1:LAST) ETA2 CIPREDI G11 CL=CLI NOPRINT FILE=t")],
        [(CL, f"{CL}*X ; noqa: undefined-name, brackets")],
        [("$PK", "$INFN\nIF (ICALL==3) WRITE(50,*) THETA,OMEGA(BLOCK)\n$PK")],
        [(CL, f"{CL}*X ; NOQA")],
        [(CL, f"{CL}\nDO WHILE (WT>0)\nEXIT 1\nENDDO")],
        [(CL, f"{CL}\nIF (ICALL==4) THEN\nDO WHILE (ETA(1)>2)\nCALL SIMETA(ETA)\nENDDO\nENDIF")],
        [("$PK", "$INFN\nIF (ICALL==1) THEN\nDO WHILE (DATA)\nWT = 2*WT\nENDDO\nENDIF\n$PK")],
        [(CL, f"{CL}*X"), ("Plain", "Plain\n; nmgen: noqa: undefined-name")],
    ],
)
def test_no_error_or_warning(pairs):
    assert faults(*pairs) == []


def test_noqa_hides_only_the_rule_that_it_names():
    assert faults((CL, f"{CL}*X ; noqa: brackets")) == [("error", "undefined-name")]


def test_a_dismissed_finding_quiets_no_other_rule():
    found = faults((CL, f"{CL}*X ; noqa"), ("S1 = V\n", ""))
    assert found == [("warning", "missing-scale")]


def test_a_syntax_error_does_not_hide_an_undefined_name():
    found = faults((CL, "CL = THETA(1)^2"), (V, f"{V}*X"))
    assert found == [("error", "syntax"), ("error", "undefined-name")]


def test_no_fix_writes_a_name_that_is_assigned_further_down():
    def fix(code):
        (found,) = lint(changed(PLAIN, (CL, code)), select="undefined-name")
        assert "did you mean SIZE?" in found.message
        return found.fix

    assert fix(f"SIZE = WT\n{CL}*SIZF").title == "write SIZE"
    assert fix(f"{CL}*SIZF\nSIZE = WT") is None


@pytest.mark.parametrize(("sign", "expected"), [("-", []), ("", ["unbalanced-transfer"])])
def test_a_flow_with_a_name_must_leave_its_source(sign, expected):
    des = f"$DES\nOUT = CL*A(1)/(V+A(1))\nDADT(1) = {sign}OUT\nDADT(2) = OUT\n$ERROR"
    model = ("ADVAN1 TRANS2", "ADVAN13 TOL=6\n$MODEL COMP=CENTRAL COMP=URINE")
    assert [rule for _, rule in faults(model, ("$ERROR", des))] == expected


def test_the_examples_are_clean():
    assert lint(EXAMPLES) == []


@pytest.mark.parametrize("kind", ["logit", "boxcox", "heavy-tail", "tdist", "john-draper"])
def test_emitted_code_draws_no_finding(kind):
    stream = nmgen.read(EXAMPLES / "run1.mod")
    emitted = nmgen.emit(stream, nmgen.transform(kind, eta=1))
    assert lint(nmgen.parse(emitted.text, stream.path)) == []


def test_only_errors_that_undermine_an_edit_block_it():
    def rules(*pairs):
        return [d.rule for d in blocking_errors(Model(nmgen.parse(changed(PLAIN, *pairs))))]

    assert rules((CL, f"{CL}*X ; noqa"), ("ETA(2))", "ETA(3))")) == [
        "undefined-name",
        "undeclared-parameter",
    ]
    assert rules(("0.09 0.04", "-1 0.04")) == ["not-positive-definite"]  # a prior would copy it
    assert rules(("INTER", "INTRE"), ("S1 = V\n", "")) == []


@pytest.mark.parametrize(
    ("target", "is_found"),
    [("KA(1)", True), ("V(OCC)", True), ("X(OCC)", False), ("VECTRA(1)", False), ("COM(1)", False)],
)
def test_only_arrays_have_elements(target, is_found):
    declared = ("$PK", "$ABBR COMRES=1 DECLARE X(3)\n$PK")
    found = faults(declared, ("S1 = V", f"S1 = V\n{target} = 1"))
    assert (("warning", "undeclared-array") in found) == is_found


@pytest.mark.parametrize(
    ("data", "options", "rules"),
    [
        ("ID,TIME,AMT,DV,WT,OCC,EXTRA\n1,0,9,.,70,1,a\n", "", []),
        ("\ufeffID,TIME,AMT,DV,WT,OCC\r\n1,0,9,.,70,1\r\n", "", []),
        ("ID\tTIME\tAMT\tCONC\tWT\tOCC\n1\t8:30\t9\t\t70\t1\n", "", []),
        ("ID TIME AMT DV OCC WT\n1 0 9 . 1 70\n", "", ["input-order"]),
        ("ID,TIME,AMT,MDV,DV,WT,OCC\n1,0,9,1,.,70,1\n", "", ["input-order"]),
        ("1,0,9,.,70\n", "", ["input-count"]),
        ("1,0,9,NA,70,1\n", "", ["text-in-data"]),
        ("1,0,9,NA,70,2\n1,0,9,.,70,1\n", "IGNORE=(OCC==2)", []),
        ("1,0,9,.,70,1.0\n" * 900 + "1,0,9,.,70,2.0\n", "IGNORE=(OCC=2)", ["filter-compares-text"]),
        ("1,0,9,.,70,1.0\n", "IGNORE=(OCC.EQ.2)", []),
        ("1,0,9,.,70,1\r\n \r\n1,1,0,2,70,1\r\n", "ACCEPT=(OCC=1)", ["empty-row"]),
        ("1,0,9,.,70,1\n\n1,1,0,2,70,1\n", "BLANKOK", ["empty-row"]),
        ("1,0,9,.,70,1\n\n1,1,0,2,70,1\n", "BLANKOK ACCEPT=(OCC=1)", []),
        ("1,0,9,.,70,1\r\n" * 900 + ",,,,,\r\n", "", ["empty-row"]),
        ("1,0,9,.,70,1\r\n" * 900 + ",,,,,\r\n", "RECORDS=900", []),
        ("1,0,9,.,70,1\r\n\x1a", "", []),
        ("1,0,9,.,70,1\nFIN\n\n1,NA\n", "", []),
        ("", "", ["no-data"]),
        ("A1,0,9,.,70,1\n", "", ["no-data"]),
        ("1,0,9,.,70,1\n" * 900, "ACCEPT=(OCC.GT.1)", ["no-data"]),
        ("1,0,9,.,70,1\n" * 900 + "1,0,9,.,70,2\n", "ACCEPT=(OCC.GT.1)", []),
        ("1,0,9,.,70,1.0\n", "ACCEPT=(OCC=1)", ["filter-compares-text"]),
    ],
    ids=range(22),
)
def test_data(data, options, rules, tmp_path):
    (tmp_path / "pk.csv").write_bytes(data.encode())
    stream = nmgen.parse(changed(PLAIN, ("IGNORE=@", f"IGNORE=@ {options}")), tmp_path / "new.mod")
    assert [found.rule for found in lint(stream)] == rules
