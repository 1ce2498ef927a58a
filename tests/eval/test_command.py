import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from nmgen.estimate.objective_value import ofv

from support import EXAMPLES

EXT = """TABLE NO. 1: First Order Conditional Estimation with Interaction
 ITERATION THETA1 THETA2 THETA3 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2) OBJ
 -1000000000 5 30 1 0.02 0.1 0 0.05 12.5
"""


@pytest.fixture
def stream(tmp_path):
    shutil.copy(EXAMPLES / "oral.csv", tmp_path)
    return shutil.copy(EXAMPLES / "run1.mod", tmp_path / "run1.mod")


@pytest.fixture
def finished(stream):
    ids = pd.read_csv(EXAMPLES / "oral.csv")["ID"].unique()
    rows = "".join(f" {n} {n} 0.5 0 1\n" for n in ids)
    stream.with_suffix(".phi").write_text(f" SUBJECT_NO ID ETA(1) ETA(2) OBJ\n{rows}")
    stream.with_suffix(".ext").write_text(EXT)
    return stream


def table(outcome):
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out))


def test_an_undeclared_eps_in_a_branch_that_is_not_taken(cli, tmp_path):
    text = (EXAMPLES / "run1.mod").read_text().replace("$THETA", "IF (WT<0) Y = EPS(2)\n$THETA", 1)
    (tmp_path / "run1.mod").write_text(text)
    outcome = cli("eval", tmp_path / "run1.mod", "--ofv", "--data", EXAMPLES / "oral.csv")
    assert (outcome.code, "EPS(2) is not declared" in outcome.err) == (2, True)


def test_columns_have_a_row_for_each_record(cli, stream):
    outcome = cli("eval", stream, "--columns", "ID,TIME,WT,CL,V,IPRED,PRED,ETA1")
    t = table(outcome)
    assert "initial estimates" in outcome.err
    assert outcome.out.splitlines()[1].startswith("1,0,73,")
    assert len(t) == len(pd.read_csv(EXAMPLES / "oral.csv"))
    np.testing.assert_allclose(t.CL, 4 * (t.WT / 70) ** 0.75 * np.exp(t.ETA1))
    k = t.CL / t.V
    curve = 100 / t.V * 1.2 / (1.2 - k) * (np.exp(-k * t.TIME) - np.exp(-1.2 * t.TIME))
    np.testing.assert_allclose(t.IPRED, curve)
    assert t.ETA1.std() > 0.1
    typical = table(cli("eval", stream, "--etas", "zero"))
    np.testing.assert_allclose(typical.IPRED, t.PRED)


def test_ofv_is_the_number_alone(cli, stream):
    assert float(cli("eval", stream, "--ofv").out) == pytest.approx(ofv(stream), abs=1e-6)


def test_set_needs_no_data(cli, stream):
    stream.with_name("oral.csv").unlink()
    t = table(cli("eval", stream, "--set", "wt=70", "--set", "ETA(1)=0.3", "--columns", "CL,V"))
    assert t.to_numpy().tolist() == [[pytest.approx(4 * np.exp(0.3)), 30]]
    assert "set WT" in cli("eval", stream, "--set", "ETA1=0.3", "--columns", "CL").err


def test_set_applies_to_every_record(cli, finished):
    t = table(cli("eval", finished, "--set", "THETA(1)=2", "--set", "WT=70", "--columns", "ID,CL"))
    assert len(t) > 1
    np.testing.assert_allclose(t.CL, 2 * np.exp(0.5))


@pytest.mark.parametrize(
    ("words", "theta", "uses_phi"),
    [([], 5, True), (["--initial"], 4, False), (["--etas", "search"], 5, False)],
)
def test_files_beside_the_stream(cli, finished, words, theta, uses_phi):
    outcome = cli("eval", finished, "--columns", "THETA1,ETA1", *words)
    t = table(outcome)
    assert (t.THETA1[0], t.ETA1[0] == 0.5) == (theta, uses_phi)
    assert ("run1.ext" in outcome.err, "run1.phi" in outcome.err) == (theta == 5, uses_phi)


def test_a_phi_is_not_taken_for_other_estimates_or_data(cli, finished):
    ext, data = finished.with_name("other.ext"), finished.with_name("other.csv")
    ext.write_text(EXT)
    pd.read_csv(EXAMPLES / "oral.csv").eval("DV = 2 * DV").to_csv(data, index=False)
    for words in (["--ext", ext], ["--data", data]):
        assert table(cli("eval", finished, "--columns", "ETA1", *words)).ETA1[0] != 0.5


def test_phi_is_mu_plus_eta(cli, tmp_path):
    ids = pd.read_csv(EXAMPLES / "occasions.csv")["ID"].unique()
    rows = "".join(f" {n} {n} 1.5 3 0.25 0 1\n" for n in ids)
    (tmp_path / "a.phi").write_text(f" SUBJECT_NO ID PHI(1) PHI(2) PHI(3) PHI(4) SAEMOBJ\n{rows}")
    words = ["--phi", tmp_path / "a.phi", "--columns", "ETA1,ETA2,ETA3"]
    t = table(cli("eval", EXAMPLES / "occasions.mod", *words))
    np.testing.assert_allclose(t.iloc[0], [0.1, -0.4, 0.25])


def test_an_ofv_unlike_the_runs_is_pointed_out(cli, finished):
    assert "has the objective function 12.500" in cli("eval", finished, "--ofv").err


def test_output_file_is_not_replaced(cli, stream):
    target = stream.with_name("out.csv")
    assert cli("eval", stream, "--columns", "ID", "-o", target).code == 0
    assert cli("eval", stream, "--ofv", "-o", target).code == 2
    assert target.read_text().startswith("ID\n1\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "WT"], "NAME=NUMBER"),
        (["--set", "WT=nan"], "finite"),
        (["--set", "CL=1"], "computes CL"),
        (["--set", "WGT=1"], "did you mean WT"),
        (["--set", "THETA(9)=1"], "no such parameter"),
        (["--set", "ETA(1)=1", "--ofv"], "not defined"),
        (["--ext", "nowhere.ext"], "cannot read"),
        (["--ext", EXAMPLES / "oral.csv"], "not an .ext"),
        (["--columns", ","], "at least one"),
    ],
)
def test_bad_input(cli, stream, words, message):
    outcome = cli("eval", stream, *words)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_correlation_of_one_survives_the_rounding_in_an_ext(cli, stream):
    text = re.sub(r"\$OMEGA 0.1.*\n\$OMEGA", "$OMEGA BLOCK(2) 0.1 0.01", stream.read_text())
    stream.write_text(text)
    found = []
    for covariance in ("0.0707106", "0.0707107"):  # either side of the root of 0.1 * 0.05
        stream.with_suffix(".ext").write_text(EXT.replace("0.1 0 ", f"0.1 {covariance} "))
        found.append(float(cli("eval", stream, "--ofv").out))
    assert found[0] == pytest.approx(found[1], rel=1e-3)


def test_an_empty_column_is_pointed_out(cli, stream):
    data = stream.with_name("oral.csv")
    pd.read_csv(data).assign(WT=None).to_csv(data, index=False)
    assert "(WT): it is empty in every row" in cli("eval", stream, "--ofv").err


@pytest.mark.parametrize("words", [["--ofv"], ["--etas", "zero"]])
def test_a_failure_names_the_covariate_that_is_empty_there(cli, stream, words):
    data = stream.with_name("oral.csv")
    frame = pd.read_csv(data)
    frame.assign(WT=frame.WT.where(frame.ID != 2)).to_csv(data, index=False)
    outcome = cli("eval", stream, *words)
    assert outcome.code == 2
    assert re.search(r"oral.csv:10: .*WT is empty here, and is read as 0", outcome.err)
    assert "empty" not in cli("eval", stream, *words, "--set", "WT=0").err


@pytest.mark.parametrize(("method", "is_zero"), [("METHOD=0", True), ("METHOD=0 POSTHOC", False)])
def test_posthoc_etas_are_found_though_the_phi_has_zeros(cli, finished, method, is_zero):
    finished.write_text(finished.read_text().replace("METHOD=1 INTERACTION", method))
    phi = finished.with_suffix(".phi")
    phi.write_text(phi.read_text().replace("0.5", "0"))
    assert (table(cli("eval", finished, "--columns", "ETA1")).ETA1[0] == 0) == is_zero
