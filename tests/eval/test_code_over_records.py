import pandas as pd
import pytest

import nmgen
from nmgen.estimate.predictions import predict
from nmgen.evaluate.kinetics.solver import Kinetics

DATA = pd.DataFrame(
    {"ID": [1, 1, 1, 2, 2], "TIME": [0, 0, 2, 0, 3], "AMT": [9, 0, 0, 0, 4], "W": [1, 2, 3, 2, 1]}
)


def column(code, name="X", before=""):
    text = (
        f"$PROB\n$INPUT ID TIME AMT W\n$DATA d\n{before}\n{code}\n$THETA 5 7\n$OMEGA 1\n$SIGMA 1\n"
    )
    stream = nmgen.parse(text.replace("; ", "\n"))
    return predict(stream, [name], data=DATA)[name].tolist()


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("IF (AMT.GT.0) X=AMT", [9, 9, 9, 9, 4]),
        ("IF (AMT.GT.0) X=AMT+ETA(1)", [9, 0, 0, 0, 4]),
        ("IF (AMT.GT.0) THEN; X=AMT+ETA(1); ELSE; X=X; ENDIF", [9, 9, 9, 9, 4]),
        ("IF (NEWIND.NE.2) X=0; X=X+W", [1, 3, 6, 2, 3]),
        ("IF (NEWIND.EQ.0) X=0; X=X+W", [1, 3, 6, 8, 9]),
        ("IF (NEWIND.NE.2) OLD=-1; X=OLD; OLD=W", [-1, 1, 2, -1, 2]),
        ("IF (AMT.GT.0) STEP=AMT; X=0; DO WHILE (X.LT.TIME); X=X+STEP; ENDDO", [0, 0, 9, 0, 4]),
        ("X=NEWIND", [0, 2, 2, 1, 2]),
        ("X=1; I=0; DO WHILE (I.LT.W); I=I+1; X=X*2; ENDDO", [2, 4, 8, 4, 2]),
        ("X=W; IF (ICALL.EQ.4) THEN; CALL RANDOM(2,R); X=R; ENDIF", [1, 2, 3, 2, 1]),
        ("IF (ICALL.EQ.1) C=THETA(2); X=C*W", [7, 14, 21, 14, 7]),
        ("IF (W.EQ.2) F_FLAG=1; X=F_FLAG", [0, 1, 0, 1, 0]),
        ("UNUSED=FUNCA(W); X=W", [1, 2, 3, 2, 1]),
        ('"FIRST; " COMMON/A/ IMAX; " IMAX=100; X=W', [1, 2, 3, 2, 1]),
    ],
)
def test_pred(code, expected):
    assert column(f"$PRED; {code}") == expected


def test_selection():
    assert column("$PRED; X=THETA(W)", before="$ABBR REPLACE THETA(W)=THETA(2,1,2)") == [
        7,
        5,
        7,
        5,
        7,
    ]


def test_infn_sets_constants():
    code = "$SUB ADVAN1; $INFN; IF (ICALL.EQ.1) C=3; $PK; K=1; X=C*W"
    assert column(code) == [3, 6, 9, 6, 3]


@pytest.mark.parametrize(
    ("pk", "error", "expected"),
    [
        ("CALLFL=1; Z=W", "X=Z", [1, 1, 1, 2, 2]),
        ("(ONCE PER IR); X=W", "", [1, 1, 1, 2, 2]),
        ("(NEW TIME); X=W", "", [1, 1, 3, 2, 1]),
        ("", "(ONLY OBSERVATIONS); X=W", [0, 2, 3, 2, 2]),
        ("X=A(1)+TSTATE", "", [0, 9, 9, 0, 0]),
    ],
)
def test_calling_protocols(pk, error, expected):
    assert column(f"$SUB ADVAN1; $PK; {pk}; K=0; $ERROR; {error}; Y=F+EPS(1)") == expected


@pytest.mark.parametrize(
    ("pk", "error", "expected"),
    [
        ("Z=THETA(1)*ID", "X=Z*W", [5, 10, 15, 20, 10]),
        ("Z=TIME", "X=Z", [0, 0, 2, 0, 3]),
        ("Z=NEWIND", "X=Z", [0, 2, 2, 1, 2]),
        ("Z=NDREC+LIREC", "X=Z", [4, 5, 6, 3, 4]),
        ("Z=A_0FLG", "X=Z", [1, 0, 0, 1, 0]),
        ("Z=NIREC", "X=Z", [1, 1, 1, 2, 2]),
        ("Z=Z+1", "X=Z", [1, 2, 3, 4, 5]),
        ("Z=ID", "Z=Z+W; X=Z", [2, 3, 4, 4, 3]),
        ("Z=X", "X=Z+W", [1, 3, 6, 8, 9]),
        ("Z=ID", "X=X+F*Z", [9, 18, 27, 27, 35]),
        ("Z=TSTATE+ID", "X=Z", [1, 1, 1, 2, 2]),
    ],
)
def test_what_pk_hands_on_when_the_kinetics_are_solved(pk, error, expected):
    assert column(f"$SUB ADVAN1; $PK; {pk}; K=0; $ERROR; {error}; X=X+0*F") == expected


def test_a_sum_in_pk_does_not_solve_the_kinetics_again_and_again(monkeypatch):
    calls, solve = [], Kinetics.solve
    monkeypatch.setattr(Kinetics, "solve", lambda *given: calls.append(1) or solve(*given))
    code = "$SUB ADVAN1; $PK; S1=S1+W; K=0; $ERROR; X=X+F"
    assert column(code) == pytest.approx([9, 12, 13.5, 13.5, 13.5 + 4 / 9])
    assert len(calls) == 1


def test_pred_is_f_where_error_is_not_called():
    code = "$SUB ADVAN1; $PK; K=0; $ERROR; CALLFL=0; Y=2*F+EPS(1)"
    assert column(code, "PRED") == [9, 18, 18, 0, 4]


ODE = (
    "$SUB ADVAN6 TOL=5; $MODEL COMP=(A); $PK; K=W*2; $DES; C=A(1); DADT(1)=-K*C; $ERROR; Y=F+EPS(1)"
)


def test_pk_columns_of_an_ode_model():
    assert column(ODE, "K") == [2, 4, 6, 4, 2]


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        (ODE, "PRED", r"\$DES"),
        (ODE, "C", r"\$DES"),
        ("$PRED; X=MIXNUM; $MIX; NSPOP=2", "X", "mixture"),
        ('$PRED; X=1; " X=2', "X", "verbatim"),
        ('$PRED; X=1; " CALL MINE', "X", "verbatim"),
        ("$PRED; X=W; INCLUDE lost.txt", "X", "cannot read lost.txt"),
        ("$PRED; X=FUNCA(W)", "X", "FUNCA"),
        ("$SUB PRED=mine.f90", "ID", "user's PRED"),
        ("$PRED; X=W; IF (W.GT.2) EXIT 1 5", "X", ":3: NONMEM would stop here: an EXIT"),
        ("$SUB ADVAN1; $PK; K=1; IF (ID.EQ.2) EXIT; $ERROR; X=F", "X", ":4: NONMEM would stop"),
        ("$PRED; X=(W-2)**0.5", "X", ":1: NONMEM would stop"),
        ("$PRED; X=THETA(3)", "X", r"THETA\(3\) has no value"),
        ("$PRED; IF (ICALL.EQ.1) W=2; X=W", "X", "changes the data"),
        ("$PRED; CLX=1", "CL", "did you mean CLX"),
        ("$PRED; Y=1", "CWRES", "does not compute"),
    ],
)
def test_refusals(code, name, message):
    with pytest.raises(nmgen.InputError, match=message):
        column(code, name)
