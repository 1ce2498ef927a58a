import re

import pytest

import nmgen
from nmgen.editing.refusal import Reason
from nmgen.model.model import Model
from nmgen.transforms.kinds import paper_kinds

from support import PLAIN, ROOT, SHARED, changed, needs_shared

CL = "CL = THETA(1)*EXP(ETA(1))\n"


def adding(record):
    return [("$SIGMA", f"{record}\n$SIGMA")]


def shaped(code):
    return [(CL, f"{code}\nCL = THETA(1)*EXP(G1)\n"), ("; TVV", "(0,0.3,1) 2")]


CASES = [
    ("zero-variance", [("0.09 0.04", "0 FIX 0.04")]),
    ("zero-variance", [("0.09 0.04", "BLOCK(1) 0 FIX\n$OMEGA BLOCK(1) SAME")]),
    ("unused-eta", [("*EXP(ETA(1))", "")]),
    ("already-transformed", shaped("PHI = EXP(ETA(1))\nG1 = (PHI**THETA(3)-1)/THETA(3)")),
    ("already-transformed", shaped("L = 0.5\nG1 = (EXP(L*ETA(1))-1)/L")),
    ("already-transformed", shaped("G1 = ETA(1)*SQRT(ETA(1)*ETA(1))**THETA(3)")),
    (
        "already-transformed",
        shaped("X = EXP(LOG(THETA(3)/(1-THETA(3)))+ETA(1))\nG1 = (X/(1+X)-THETA(3))*THETA(4)"),
    ),
    ("already-transformed", [("EXP(ETA(1))", "EXP((EXP(ETA(1))**THETA(2)-1)/THETA(2))")]),
    ("not-individual", adding("$LEVEL OCC=(2[1])")),
    (
        "not-individual",
        [("*EXP(ETA(1))", ""), ("*EXP(ETA(2))", ""), ("EPS(1)", "ERR(1)"), ("$SIGMA 0.01\n", "")],
    ),
    ("saved-parameters", adding("$MSFI run0.msf")),
    ("saved-parameters", adding("$EST METHOD=CHAIN FILE=a.chn NSAMPLE=0 ISAMPLE=1")),
    ("saved-parameters", adding("$RCOV FILE=run0.cov")),
    ("saved-parameters", [("INTER\n", "INTER\n$PROBLEM two\n$MSFI other\n")]),
    (
        "saved-parameters",
        [(CL, "MU_1 = THETA(1)\nCL = EXP(MU_1+ETA(1))\n"), *adding("$PHIS FILE=a")],
    ),
    ("theta-order", adding("$THETAI\nTHETA=LOG(THETAI)")),
    ("theta-order", adding(";Sim_start\n;$THETAI\n;THETA=LOG(THETAI)\n;Sim_end")),
    ("theta-order", adding("$THR\nTHETAR(1:NTHETA)=EXP(THETA(1:NTHETA))")),
    ("theta-order", adding("$PRIOR NWPRI NTHP=1")),
    ("theta-order", [("INTER", "MUM=N(2-3)")]),
    ("theta-order", [("INTER", "GRD=G2N")]),
    ("theta-order", [("$PK\n", "$PK\nIF (ICALL.EQ.4) THETA(3) = 1\n")]),
    ("theta-order", [("INTER\n", "INTER\n$PROBLEM two\n$THETA 1 2 3\n")]),
    ("hidden-code", [("S1 = V", 'S1 = V\n" X = eta(01)')]),
    ("hidden-code", [("S1 = V", 'S1 = V\n" CALL MINE(ETA)')]),
    ("hidden-code", [(CL, f'X = 1\n" IF (X.GT.0) THEN\n{CL}" ENDIF\n')]),
    ("hidden-code", [("S1 = V", "S1 = V\nINCLUDE absent.txt")]),
    ("hidden-code", [("S1 = V", "S1 = V\n;Sim_start\n;$INCLUDE absent.txt\n;Sim_end")]),
    ("hidden-code", [("TRANS2", "TRANS2 PRIOR=prior.f90")]),
    ("no-safe-place", [("$PK\n", ";Sim_start\n$PK\n"), ("$ERROR", ";Sim_end\n$ERROR")]),
    ("no-safe-place", [("$PK\n", "$PK\nIF (ICALL.EQ.4) ETA(1) = 0.5*ETA(2)\n")]),
    ("no-safe-place", [("$PK\n", "$PK\nIF (ICALL.EQ.1) X = ETA(1)\n")]),
    ("no-safe-place", [("$THETA (0,25) ; TVV", ";Sim_start\n$THETA 25\n;$THETA 25 3\n;Sim_end")]),
]


def emit(stream, kind="boxcox", **fields):
    return nmgen.emit(stream, nmgen.transform(kind, **fields))


@pytest.mark.parametrize(("reason", "changes"), CASES)
def test_refusals(reason, changes):
    with pytest.raises(nmgen.Refusal, match=rf"<text>:\d+:\d+: refused \({reason}\)"):
        emit(nmgen.parse(changed(PLAIN, *changes)), eta=1)


@pytest.mark.parametrize(
    "changes",
    [
        [("S1 = V", 'S1 = V\n" X = ETA(2)+THETA(1) ! not ETA(1)')],
        [("0.09 0.04", "0.09 FIX 0.04")],
        [("EXP(ETA(1))", "EXP(THETA(2)*ETA(1))")],
        [("EXP(ETA(1))", "EXP(ETA(1))/(1+EXP(ETA(1)))")],
        adding("$EST METHOD=CHAIN FILE=a.chn NSAMPLE=5 ISAMPLE=1"),
    ],
)
def test_near_misses_are_not_refused(changes):
    assert "ETATR" in emit(nmgen.parse(changed(PLAIN, *changes)), eta=1).text


def test_two_transforms_of_one_eta():
    edits = [nmgen.transform("logit", eta=1), nmgen.transform("boxcox", param="CL")]
    with pytest.raises(nmgen.Refusal, match="given two transforms"):
        nmgen.emit(nmgen.parse(PLAIN), *edits)


def test_an_include_file_is_read_but_never_edited(tmp_path):
    (tmp_path / "volume.txt").write_text("ETATR = 2\nV = THETA(2)*EXP(ETA(2))\n")
    text = changed(PLAIN, ("V = THETA(2)*EXP(ETA(2))", "INCLUDE volume.txt"))
    stream = nmgen.parse(text, tmp_path / "run1.mod")
    assert "EXP(ETATR1)\nINCLUDE volume.txt\n" in emit(stream, eta=1).text
    with pytest.raises(nmgen.Refusal, match=r"volume\.txt:2:.*in an include file"):
        emit(stream, eta=2)


@pytest.mark.parametrize(
    "edit", [nmgen.transform("boxcox", eta=2), nmgen.prior(param="V", median=20, gsd=2)]
)
def test_a_file_that_only_the_simulation_model_includes(edit, tmp_path):
    (tmp_path / "sim.txt").write_text("X = THETA(2)*EXP(ETA(2))\n")
    text = changed(PLAIN, ("$PK\n", "$PK\n;Sim_start\n;$INCLUDE sim.txt\n;Sim_end\n"))
    with pytest.raises(nmgen.Refusal, match=r"run1\.mod:7:11: refused \(hidden-code\).*sim\.txt"):
        nmgen.emit(nmgen.parse(text, tmp_path / "run1.mod"), edit)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"param": "CLL"}, "no parameter called CLL; did you mean CL?"),
        ({"param": "KA"}, "no ETA reaches KA"),
        (
            {"param": "K"},
            "several ETAs reach K in <text>; choose:\n  --eta 1  ETA(1): CL, K\n  --eta 2",
        ),
        ({"param": "CL", "eta": 2}, "ETA(2) does not reach CL"),
        ({"eta": 3}, "has no ETA(3); it has 2 ETAs"),
        ({}, "say which ETA"),
    ],
)
def test_the_eta_must_be_clear(fields, words):
    with pytest.raises(nmgen.InputError, match=re.escape(words)):
        emit(nmgen.parse(changed(PLAIN, ("S1 = V", "K = CL/V\nKA = 1"))), **fields)


def test_every_reason_is_documented():
    page = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("emit.md", "priors.md"))
    assert [reason for reason in Reason if f"| `{reason}` |" not in page] == []


@needs_shared
@pytest.mark.parametrize("part", range(4))
def test_each_eta_of_the_accepted_streams_is_checked_or_refused(part):
    """The transforms take turns here; benchmarks/emit_corpus.py tries all three on each ETA."""
    kinds, outcomes = paper_kinds(), []
    for path in sorted(SHARED.glob("corpus/accepted/*.mod"))[part::4]:
        stream = nmgen.read(path)
        for eta in () if stream.diagnostics else Model(stream).etas:
            try:
                emit(stream, kinds[len(outcomes) % 3].kind, eta=eta.index)
                outcomes.append("checked")
            except nmgen.Refusal as refusal:
                outcomes.append(refusal.reason)
    assert outcomes.count("checked") > 0.7 * len(outcomes)
    assert not {"hidden-code", "no-safe-place", "theta-order"} & set(outcomes)


def test_a_theta_past_the_last_is_a_lint_error_that_stops_the_edit():
    with pytest.raises(nmgen.InputError, match=r"8:8: error: THETA\(3\) is not declared"):
        emit(nmgen.parse(changed(PLAIN, ("S1 = V", "S1 = V*THETA(3)"))), eta=1)
