import json
import shlex

import numpy as np
import pytest
from fit.synthetic import INFUSION, TWO_ETAS, infusion_data, saved, shaped, two_eta_data

import nmgen
from nmgen.estimate.estimator import Estimator
from nmgen.estimate.fitting import fit
from nmgen.shapes.screening import screen
from nmgen.transforms.kinds import kind_named

from support import changed, model_of


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def screened(text, data, **options):
    return screen(nmgen.parse(text), data=data, jobs=1, **options)


@pytest.mark.parametrize(
    ("kind", "shapes", "omega", "slack"),
    [
        ("boxcox", [0.8], 0.09, [0.3]),
        ("heavy-tail", [0.5], 0.25, [0.15]),
        ("logit", [0.25, 2], 2.0, [0.05, 0.3]),
    ],
)
def test_the_eta_with_the_shape_comes_first(kind, shapes, omega, slack):
    found = screened(TWO_ETAS, two_eta_data(500, kind, shapes, omega), transforms=[kind])
    best = found.candidates[0]
    assert (found.tests, best.transform, best.etas, best.verdict) == (2, kind, [2], "significant")
    assert np.all(np.abs(np.subtract(list(best.shapes.values()), shapes)) < slack)


def test_each_drop_is_between_two_fits_by_one_method():
    data = infusion_data(kind="heavy-tail", shapes=[0.5], omega=0.3)
    text = changed(INFUSION, ("LOG(RIN/CL)+EPS(1)", "LOG(RIN/CL)*(1+EPS(1))"))
    for one in screened(text, data).candidates:
        quadrature = 1 if one.method == "quadrature" else None
        assert (quadrature is None) == (one.transform == "boxcox")
        base, other = (
            fit(nmgen.parse(model), data=data, quadrature=quadrature).ofv
            for model in (text, shaped(text, one.transform))
        )
        assert one.delta_ofv == pytest.approx(base - other, abs=0.02)


def test_the_command_that_it_prints_runs(cli, tmp_path):
    path = saved(tmp_path, INFUSION, infusion_data(40, kind="boxcox", shapes=[2.5]), "my run.mod")
    outcome = cli("screen", path.name)
    assert outcome.code == 0
    for words in ("3 tests", "only 40 subjects", "confirm what it finds with a NONMEM run"):
        assert words in outcome.out
    (command,) = (line for line in outcome.out.splitlines() if line.startswith("  nmgen emit"))
    assert cli(*shlex.split(command)[1:]).code == 0
    written = {p.name for p in tmp_path.iterdir()} - {"data.csv", "my run.mod"}
    assert written == {"my run_boxcox_eta1.mod"}


def test_a_failed_fit_has_no_drop(cli, tmp_path, monkeypatch):
    real = Estimator.fit

    def failing(self, *arguments):
        found = real(self, *arguments)
        is_box_cox = any(one.kind.kind == "boxcox" for one in self.transforms)
        return found._replace(ofv=found.ofv - 50, converged=[False]) if is_box_cox else found

    monkeypatch.setattr(Estimator, "fit", failing)
    outcome = cli("screen", saved(tmp_path, INFUSION, infusion_data()), "--format", "json")
    last = json.loads(outcome.out)["candidates"][-1]
    assert (last["transform"], last["delta_ofv"], last["verdict"]) == ("boxcox", None, "no verdict")


@pytest.mark.parametrize("method", ["METHOD=0", "METHOD=SAEM"])
def test_a_method_that_cannot_serve_is_replaced_for_every_fit(method):
    said, data, only = [], infusion_data(), {"transforms": ["boxcox"]}
    found = screened(
        changed(INFUSION, ("METHOD=1 INTER", method)), data, remark=said.append, **only
    )
    assert found.candidates == screened(INFUSION, data, **only).candidates
    assert any("fitted by FOCE" in line for line in said)


def test_etas_without_a_variance_are_left_out():
    data = two_eta_data()
    data["DV"] -= data.groupby(["ID", "X"]).DV.transform("mean") * data.X - data.X
    found = screened(TWO_ETAS, data, transforms=["boxcox"])
    assert [one.etas for one in found.candidates] == [[1]]
    assert "ETA(2) is not tested" in found.notes[0]
    fixed = changed(TWO_ETAS, ("0.2 0.2", "0.2 0 FIX"))
    assert screened(fixed, data, transforms=["boxcox"]).tests == 1


def test_logit_on_a_fixed_omega_is_marked_as_not_nested():
    found = screened(changed(INFUSION, ("0.2", "1 FIX")), infusion_data(), transforms=["logit"])
    assert "not nested" in found.candidates[0].notes[-1]


@pytest.mark.parametrize(
    ("kind", "if_free", "if_fixed"),
    [
        ("boxcox", True, True),
        ("heavy-tail", True, True),
        ("john-draper", True, True),
        ("logit", True, False),
        ("tdist", False, False),
    ],
)
def test_which_transforms_contain_the_base_model(kind, if_free, if_fixed):
    model = model_of(changed(TWO_ETAS, ("0.2 0.2", "0.2 0.2 FIX")))
    contains = kind_named(kind).contains_base
    assert [contains(model, (eta,)) for eta in (1, 2)] == [if_free, if_fixed]


def test_tied_etas_are_one_candidate():
    text = changed(TWO_ETAS, ("0.2 0.2", "BLOCK(1) 0.2\n$OMEGA BLOCK SAME"))
    (one,) = screened(text, two_eta_data(), transforms=["logit"]).candidates
    assert (one.etas, one.method) == ([1, 2], "FOCE with INTERACTION")
    assert one.verdict == "not significant"
    assert "SAME" in one.notes[-1]
