import pytest

from support import model_of


def pred(code):
    return model_of(
        f"$INPUT ID OCC DV\n$ABBR REPLACE ETA(OCC_X)=ETA(2,3)\n$PRED\n{code}\n$SIGMA 1\n"
    )


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("A = ETA(1)\nX = A*EXP(ETA(2))", [1, 2]),
        ("X = ETA(1)\nX = ETA(2)", [2]),
        ("X = ETA(1)\nIF (OCC>1) X = ETA(2)", [1, 2]),
        ("X = ETA(1)\nIF (OCC>1) THEN\nX = ETA(2)\nELSE\nX = ETA(3)\nENDIF", [2, 3]),
        ("A = 1\nX = A\nA = ETA(1)", []),
        ("X = A\nA = ETA(1)", [1]),  # from the previous record
        ("A = 0\nX = 0\nDO WHILE (X<1)\nX = A\nA = ETA(1)\nENDDO", [1]),
        ("X = ETA(OCC_X)", [2, 3]),
        ("V(OCC) = ETA(1)\nX = V(2)", [1]),
        ("X = 1\nIF (ETA(1)>0) X = 2", []),
    ],
)
def test_etas_reaching(code, expected):
    assert pred(code).etas_reaching("X") == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("IF (OCC>1) X = ETA(1)", {"X"}),
        ("IF (OCC>1) X = THETA(1)", set()),
        ("X = 1\nIF (OCC>1) X = ETA(1)", set()),
        ("IF (OCC>1) THEN\nX = ETA(1)\nELSE\nX = X\nENDIF", set()),
        ("IF (ICALL==4) X = ETA(1)", set()),
        ("IF (COMACT==1) X = ETA(1)", set()),
    ],
)
def test_random_variables_that_become_zero(code, expected):
    assert {key for keys in pred(code).flow.zeroed.values() for key in keys} == expected


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("$PK\nK = ETA(1)\n$ERROR\nY = F+ERR(1)", "EPS(1)"),
        ("$PK\nK = 1\n$ERROR\nY = F+ERR(1)", "ETA(1)"),
    ],
)
def test_err_depends_on_the_kind_of_data(text, key):
    assert [read.key for read in model_of(text).flow.steps[-1].reads] == ["F", key]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$SUBS ADVAN4 TRANS=TRANS4", (4, 4, 1, 2)),
        ("$SUBS ADVAN=13\n$MODEL COMP=A COMP=(B DEFOBS) COMP=DEPOT", (13, 1, 3, 2)),
        ("$SUBS ADVAN5\n$MODEL COMP=(A NODOSE) COMP=B", (5, 1, 2, 1)),
    ],
)
def test_structure(text, expected):
    advan, trans, _, dose, observation = model_of(text).structure
    assert (advan, trans, dose, observation) == expected


def test_readers_and_what_lies_downstream():
    code = (
        "B = A\nA = 1\nIF (OCC>1) A = 2\nC = A\nD = C\nA = 3\nDO WHILE (D<1)\nE = D\nD = A\nENDDO"
    )
    flow = pred(code).flow
    first, _, last = flow.assignments["A"]

    def lines(steps):
        return [step.line.text for step in steps]

    assert lines(flow.readers(first)) == ["C = A"]
    assert lines(flow.readers(last)) == ["B = A", "D = A"]  # B has it from the record before
    assert lines(flow.downstream([last])) == ["B = A", "A = 3", "DO WHILE (D<1)", "E = D", "D = A"]
