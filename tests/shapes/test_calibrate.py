import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fit.synthetic import INFUSION, TWO_ETAS, infusion_data, saved, two_eta_data
from scipy.stats import chi2

import nmgen
from nmgen.evaluate.values import initial_values
from nmgen.files.data import read_data
from nmgen.shapes import calibration
from nmgen.shapes.calibration import Study, calibrate
from nmgen.shapes.cutoffs import design_key, model_key
from nmgen.shapes.rates import quantile_interval, summarise
from nmgen.shapes.simulation import simulate
from nmgen.transforms.kinds import kind_named

from support import EXAMPLES, changed, model_of

SMALL = {"subjects": 50, "observations": 3, "replicates": 30, "transforms": ["boxcox"]}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(calibration, "_PART_SUBJECTS", 500)


@cache
def null_study():
    return calibrate(subjects=60, observations=4, replicates=200, jobs=1)


@pytest.mark.parametrize("kind", ["logit", "boxcox", "heavy-tail"])
def test_each_test_fires_about_5_percent_of_the_time(kind):
    found = null_study()[kind]
    assert (found["fitted"], found["failed"]) == (200, 0)
    assert 0.01 <= found["error_rate_at_chi2"] <= 0.10  # three standard errors
    assert found["interval"][0] <= found["cutoff"] <= found["interval"][1]


def test_simulated_data_have_the_models_variances():
    model = model_of(changed(TWO_ETAS, ("0.2 0.2", "BLOCK(2) 0.2 -0.1 0.3")))
    design, values = read_data(model, two_eta_data(100)), initial_values(model)
    dv = simulate(model, design, values, 1, range(100)).items["DV"].reshape(-1, 6)
    assert dv.mean(0)[[0, 3]] == pytest.approx(np.log([7, 2]), abs=0.02)
    assert np.cov(dv.T)[0, [0, 1, 3]] == pytest.approx([0.3, 0.2, -0.1], abs=0.015)
    assert np.array_equal(simulate(model, design, values, 1, [7]).items["DV"], dv[700:800].ravel())


def test_a_seed_gives_one_result_whatever_the_workers(small_parts):
    alone = calibrate(**SMALL, jobs=1)
    assert calibrate(**SMALL, jobs=2) == alone
    assert calibrate(**SMALL, jobs=1, seed=2)["boxcox"]["cutoff"] != alone["boxcox"]["cutoff"]


def test_interrupted_work_resumes_but_only_for_the_same_study(tmp_path, monkeypatch, small_parts):
    whole, real, done = calibrate(**SMALL, jobs=1), Study.run, []

    def interrupted(self, replicates):
        done.append(replicates.start)
        if len(done) == 3:
            raise KeyboardInterrupt
        return real(self, replicates)

    monkeypatch.setattr(Study, "run", interrupted)
    options = SMALL | {"jobs": 1, "resume": tmp_path / "kept"}
    with pytest.raises(KeyboardInterrupt):
        calibrate(**options)
    calibrate(**options, seed=2)
    assert done[3:] == [0, 10, 20]
    min((tmp_path / "kept").iterdir()).write_text('{"format": 1, "ke')
    assert calibrate(**options) == whole
    assert done[6:] == [0, 20]
    assert not (tmp_path / "kept").exists()


def test_truth_gives_power(cli):
    words = "--subjects 100 --replicates 40 --transform boxcox --truth boxcox=1.5 --format json"
    found = json.loads(cli("calibrate", *words.split()).out)["boxcox"]
    assert found["power"] > 0.7
    assert found["median_shapes"]["lambda"] == pytest.approx(1.5, abs=0.3)


def test_failed_fits_are_counted_and_never_taken_for_drops():
    def summary(drops):
        return summarise(kind_named("boxcox"), drops, [False] * len(drops), [], True)

    drops = list(chi2.ppf((np.arange(1000) + 0.5) / 1000, 1))
    clean, marred = summary(drops), summary(drops + [None] * 10)
    assert marred["cutoff"] == clean["cutoff"] == pytest.approx(3.84, abs=0.02)
    assert marred["failed"] == 10
    assert marred["interval"][1] > clean["interval"][1]
    assert summary(drops + [None] * 200)["cutoff"] is None


def test_the_interval_covers_the_true_cutoff():
    samples = np.sort(np.random.default_rng(0).chisquare(1, (1000, 300)))
    intervals = np.array([quantile_interval(one, 0) for one in samples])
    assert 0.94 < np.mean((intervals[:, 0] < 3.841) & (intervals[:, 1] > 3.841)) < 0.985
    assert quantile_interval(samples[0, :20], 0)[1] is None


def test_screen_takes_the_cutoffs_of_its_own_model_and_design_only(cli, tmp_path):
    data, only = infusion_data(30), ("--transform", "boxcox")
    path = saved(tmp_path, INFUSION, data)
    assert cli("calibrate", path, "--replicates", 100, *only, "-o", "cutoffs.json").code == 0
    cutoff = json.loads((tmp_path / "cutoffs.json").read_text())["boxcox"]["cutoff"]

    def screened(text, data):
        path = saved(tmp_path, text, data)
        return cli("screen", path, *only, "--cutoffs", "cutoffs.json", "--format", "json")

    tidied = changed(INFUSION, ("(0,7)", "(0,9) ; CL"), ("CL = ", "cl="))
    found = json.loads(screened(tidied, infusion_data(30, seed=2)).out)
    assert found["candidates"][0]["cutoff"] == cutoff
    assert "other records" in screened(INFUSION, data[:-1]).err
    assert "code or parameters" in screened(changed(INFUSION, ("0.1", "0.1 FIX")), data).err
    for content, cause in (
        (json.dumps(null_study()), "the paper's design"),
        (json.dumps(null_study()).replace('"format": 1', '"format": 2'), "in format 1"),
        ('{"boxcox": {"cutoff": 1}}', "boxcox.by_eta"),
        ("Cut-off 4", "not JSON"),
    ):
        (tmp_path / "cutoffs.json").write_text(content)
        outcome = screened(INFUSION, data)
        assert outcome.code == 2
        assert cause in outcome.err


def test_the_keys_of_saved_cutoffs_stay_those_of_format_1():
    model = model_of(INFUSION)
    events = read_data(model, pd.DataFrame({"ID": [1, 1, 2], "RIN": [100, 100, 0.1], "DV": 0}))
    assert model_key(model) == "4308edabcd229ae10ee11f2dbbd679b5"
    assert design_key(events) == "e16c9f6e20dbfc62ba38ebfaf12aa3ac"


def test_a_model_with_two_etas_gets_a_cutoff_for_each():
    options = {"replicates": 10, "transforms": ["boxcox"], "jobs": 1}
    found = calibrate(nmgen.parse(TWO_ETAS), data=two_eta_data(), **options)["boxcox"]
    assert [entry["etas"] for entry in found["by_eta"]] == [[1], [2]]
    assert found["cutoff"] == max(entry["cutoff"] for entry in found["by_eta"])


def test_a_model_with_doses():
    found = calibrate(EXAMPLES / "run1.mod", replicates=4, transforms=["boxcox"], etas=[2], jobs=1)
    assert (found["boxcox"]["fitted"], found["boxcox"]["study"]["observations"]) == (4, 700)
    assert 0 < found["boxcox"]["cutoff"] < 10


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--observations 1", "at least 2"),
        ("--subjects 100000000", "at most"),
        ("--replicates 0", "replicates must"),
        ("--seed -1", "seed"),
        ("--omega nan", "variances"),
        ("--jobs 0", "jobs"),
        ("--truth logit=0.3", "p and w"),
        ("--truth heavy-tail=-2", "h must be"),
        ("--truth boxcocks=1", "boxcox"),
        ("run1.mod --subjects 5", "leave out subjects"),
        ("run1.mod", "computed from DV"),
    ],
)
def test_refusals(cli, tmp_path, words, cause):
    saved(tmp_path, changed(INFUSION, ("+EPS(1)", "+DV*EPS(1)")), infusion_data())
    outcome = cli("calibrate", *words.split())
    assert outcome.code == 2
    assert cause in outcome.err
