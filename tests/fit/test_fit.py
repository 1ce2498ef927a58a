import json

import numpy as np
import pytest
from fit.synthetic import INFUSION, TWO_ETAS, infusion_data, saved, shaped, two_eta_data

import nmgen
from nmgen.estimate import estimator, optimisers
from nmgen.estimate.fitting import fit

from support import EXAMPLES, SHARED, changed, needs_shared


def fitted(text, data, **options):
    found = fit(nmgen.parse(text), data=data, **options)
    assert found.converged
    return found


@pytest.mark.parametrize("start", ["(0,7)", "(0,0.001)", "(0,5000,100000)", "(-5,300)"])
def test_reaches_the_closed_form_of_a_balanced_design(start):
    data = infusion_data()
    dv = data.DV.to_numpy().reshape(60, 4)
    within = dv.var(1, ddof=1).mean()
    found = fitted(changed(INFUSION, ("(0,7)", start)), data)
    between = dv.mean(1).var()
    assert found.ofv == pytest.approx(60 * (3 * np.log(within) + np.log(4 * between) + 4), abs=2e-3)
    assert found.theta == pytest.approx([100 / np.exp(dv.mean())], rel=2e-3)
    assert found.omega[0] == pytest.approx([between - within / 4], rel=1e-2)
    assert found.sigma[0] == pytest.approx([within], rel=1e-2)


def test_the_ofv_is_that_of_eval_at_the_estimates():
    found = fit(EXAMPLES / "run1.mod")
    values = {f"THETA({index})": x for index, x in enumerate(found.theta, 1)}
    values |= {f"OMEGA({i},{i})": found.omega[i - 1][i - 1] for i in (1, 2)}
    values["SIGMA(1,1)"] = found.sigma[0][0]
    assert found.converged
    assert nmgen.ofv(EXAMPLES / "run1.mod", values=values) == pytest.approx(found.ofv, abs=1e-5)


def test_a_bound_is_kept_and_reported():
    found = fitted(changed(INFUSION, ("(0,7)", "(0,7,8)")), infusion_data())
    assert 7.999 < found.theta[0] < 8
    assert found.at_bounds == ["THETA(1)"]


def test_a_variance_that_is_not_there_ends_at_its_bound():
    data = infusion_data()
    data["DV"] -= data.groupby("ID").DV.transform("mean")
    assert fitted(INFUSION, data).at_bounds == ["OMEGA(1,1)"]


def test_fixed_values_stay():
    text = changed(TWO_ETAS, ("(0,2)", "(0,2) FIX"), ("0.2 0.2", "0.2 FIX 0.2"))
    found = fitted(text, two_eta_data())
    assert (found.theta[1], found.omega[0][0], found.omega[1][0]) == (2, 0.2, 0)


def test_a_theta_that_has_no_effect_is_named():
    found = fitted(changed(INFUSION, ("(0,7)", "(0,7) 3")), infusion_data())
    assert found.theta[1] == pytest.approx(3)
    assert found.notes == ["THETA(2) has no effect on Y, so it stays at its initial estimate"]


def test_a_model_with_nothing_free_is_evaluated():
    text = changed(INFUSION, ("(0,7)", "7 FIX"), ("0.2", "0.2 FIX"), ("0.1", "0.1 FIX"))
    data = infusion_data()
    assert fitted(text, data).ofv == pytest.approx(nmgen.ofv(nmgen.parse(text), data=data))


def test_a_block_finds_the_correlation():
    data = two_eta_data(200, correlation=-0.7)
    omega = fitted(changed(TWO_ETAS, ("0.2 0.2", "BLOCK(2) 0.2 0.05 0.2")), data).omega
    means = data.groupby(["ID", "X"]).DV.mean().unstack()
    assert omega[0][1] == omega[1][0] == pytest.approx(means.cov(ddof=0).iloc[0, 1], rel=0.01)


def test_same_ties_two_variances():
    data = two_eta_data(omega=0.4)
    apart = fitted(TWO_ETAS, data).omega
    tied = fitted(changed(TWO_ETAS, ("0.2 0.2", "BLOCK(1) 0.2\n$OMEGA BLOCK SAME")), data).omega
    assert tied[0][0] == tied[1][1] == pytest.approx((apart[0][0] + apart[1][1]) / 2, rel=0.01)


def test_a_band_keeps_its_zeros():
    text = changed(
        TWO_ETAS,
        ("+EPS(1)", "+ETA(3)*(X-0.3)+EPS(1)"),
        ("0.2 0.2", "BLOCK(3) 0.2 0.01 0.2 0 0.01 0.2"),
    )
    omega = fitted(text, two_eta_data(correlation=0.6)).omega
    assert omega[2][0] == 0
    assert omega[1][0] > 0.02


def test_single_subject_data_give_least_squares():
    text = "$PROB\n$INPUT X DV\n$DATA d\n$PRED\nY=THETA(1)+THETA(2)*X+ETA(1)\n$THETA 1 1\n$EST\n"
    data = infusion_data(10).assign(X=np.arange(40.0))[["X", "DV"]]
    slope, intercept = np.polyfit(data.X, data.DV, 1)
    assert fitted(text, data).theta == pytest.approx([intercept, slope], abs=3e-3)


@pytest.mark.parametrize(
    ("kind", "shapes", "omega", "quadrature", "slack"),
    [
        ("boxcox", [0.8], 0.09, None, [0.3]),
        ("heavy-tail", [0.5], 0.25, 1, [0.15]),
        ("logit", [0.25, 2], 2.0, None, [0.05, 0.3]),
    ],
)
def test_recovers_a_known_shape(kind, shapes, omega, quadrature, slack):
    data = infusion_data(500, 7, kind, shapes, omega)
    found = fitted(shaped(INFUSION, kind), data, quadrature=quadrature)
    assert np.all(np.abs(np.subtract(found.theta[1:], shapes)) < slack)
    assert not any("--quadrature" in note for note in found.notes)


def test_foce_comes_near_a_heavy_tailed_shape_and_points_to_quadrature():
    """Among FOCE's cusps, rounding decides whether the search settles."""
    data = infusion_data(500, 7, "heavy-tail", [0.5], 0.25)
    found = fit(nmgen.parse(shaped(INFUSION, "heavy-tail")), data=data)
    assert found.theta[1] == pytest.approx(0.5, abs=0.15)
    assert any("--quadrature 1" in note for note in found.notes)


def test_a_fit_that_is_cut_short_says_so(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(optimisers, "_MOST_ROUNDS", 1)
    monkeypatch.setattr(estimator, "_MOST_ATTEMPTS", 1)
    path = saved(tmp_path, INFUSION, infusion_data())
    outcome = cli("fit", path, "--format", "json")
    assert (outcome.code, json.loads(outcome.out)["converged"]) == (1, False)
    assert "NOT CONVERGED" in cli("fit", path).out


def test_the_command_writes_nothing_unasked(cli, tmp_path):
    path = saved(tmp_path, INFUSION, infusion_data())
    (tmp_path / "run1.ext").write_text("NONMEM's")
    found = json.loads(cli("fit", path, "--format", "json").out)
    assert {"ofv", "theta", "omega", "sigma", "converged"} <= found.keys()
    assert f"OFV {found['ofv']:.3f}" in cli("fit", path).out
    assert sorted(p.name for p in tmp_path.iterdir()) == ["data.csv", "run1.ext", "run1.mod"]
    assert cli("fit", path, "-o", tmp_path / "fit.json").code == 0
    assert json.loads((tmp_path / "fit.json").read_text()) == found
    assert "exists" in cli("fit", path, "-o", tmp_path / "fit.json").err


@pytest.mark.parametrize("name", ["run1.ext", "run1.mod", "data.csv", "table.txt"])
def test_a_runs_files_are_safe_even_from_force(cli, tmp_path, name):
    path = saved(tmp_path, INFUSION + "$TABLE ID FILE=table.txt\n", infusion_data())
    for other in ("run1.ext", "table.txt"):
        (tmp_path / other).write_text("NONMEM's")
    before = (tmp_path / name).read_bytes()
    assert cli("fit", path, "-o", tmp_path / name, "--force").code == 2
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("METHOD=1 INTER", "METHOD=SAEM", "not SAEM"),
        ("LOG(RIN/CL)", "LOG(-RIN/CL)", "not a finite number"),
        ("(0,7)", "(8,7,9)", "between its bounds"),
        ("$ESTIMATION", "$SIMULATION (1)\n$ESTIMATION", "simulate"),
    ],
)
def test_refusals(cli, tmp_path, old, new, cause):
    outcome = cli("fit", saved(tmp_path, changed(INFUSION, (old, new)), infusion_data()))
    assert (outcome.code, outcome.out) == (2, "")
    assert cause in outcome.err


@needs_shared
def test_emit_then_fit_reaches_nonmems_box_cox_run(tmp_path):
    base = SHARED / "runs/pheno-linear-base/run.mod"
    nmgen.emit(base, nmgen.transform("boxcox", eta=[1, 2]), output=tmp_path / "new.mod").write()
    found = fit(tmp_path / "new.mod")
    assert found.ofv == pytest.approx(721.788, abs=0.02)
    assert found.theta == pytest.approx([-1.58, 0.65], abs=0.02)


@needs_shared
@pytest.mark.parametrize(
    "name", ["pheno-focei", "pheno-fo-posthoc", "theo-pred-foce", "theo-pred-laplace-inter"]
)
def test_reaches_nonmems_ofv(name):
    run = SHARED / "runs" / name
    found = fit(run / "run.mod")
    assert found.converged
    assert found.ofv == pytest.approx(json.loads((run / "run.json").read_text())["ofv"], abs=0.01)
