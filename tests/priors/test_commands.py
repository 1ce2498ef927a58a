"""Spec files, earlier runs, `prior show` and its plots."""

import json
import math
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import nmgen
from nmgen.priors.plots import plot_priors
from nmgen.priors.predictive import predictive_band
from nmgen.priors.reading import read_priors
from nmgen.priors.spec import prior

from support import EXAMPLES, PLAIN, SHARED, changed, needs_shared

EXT = """\
TABLE NO.     1: First Order Conditional Estimation
 ITERATION THETA1 THETA2 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2) OBJ
 -1000000000 4 20 0.02 0.1 0 0.05 100
 -1000000001 0.4 3 0.002 0.025 1E10 0.025 0
"""
COV = """\
TABLE NO.     1: First Order Conditional Estimation
 NAME THETA1 THETA2 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2)
 THETA1 0.16 0.6 0 0 0 0
 THETA2 0.6 9 0 0 0 0
 SIGMA(1,1) 0 0 4E-6 0 0 0
 OMEGA(1,1) 0 0 0 6.25E-4 0 0
 OMEGA(2,1) 0 0 0 0 0 0
 OMEGA(2,2) 0 0 0 0 0 6.25E-4
"""
ON_V = ("emit", "prior", "run1.mod", "--param", "V", "--median", 20, "--gsd", 2)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run1.mod").write_text(PLAIN)
    Path("run0.ext").write_text(EXT)


def shown(cli, *words):
    done = cli("emit", *words, "-o", "run2.mod")
    assert done.code == 0, done.err
    return json.loads(cli("prior", "show", "run2.mod", "--format", "json").out)


def test_a_spec_with_both_kinds_of_edit(cli):
    Path("edits.toml").write_text(
        '[[prior]]\nparam = "V"\ninterval = [10, 60]\nunit = "L"\ncorrelation = { CL = 0.4 }\n'
        '[[transform]]\nkind = "boxcox"\nparam = "CL"\n'
        '[[prior]]\nparam = "CL"\nestimate = 4\nrse = "20%"\n'
        '[[prior]]\nfrom = "run0.ext"\nonly = "sigma"\n'
    )
    found = shown(cli, "--spec", "edits.toml", "run1.mod")
    clearance, volume = found["thetas"]
    assert (clearance["median"], clearance["s"]) == pytest.approx((4, 0.2))
    assert (volume["interval"], volume["unit"]) == (pytest.approx([10, 60]), "L")
    assert found["correlations"] == [{"thetas": [1, 2], "value": pytest.approx(0.4)}]
    assert [(block["matrix"], block["df"]) for block in found["blocks"]] == [("SIGMA", 201)]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("median = 4\ngsd = 1", "gsd:"),
        ("median = -4\ngsd = 2", "median:"),
        ("interval = [16, 1]", "interval:"),
        ("median = 4\ngsd = 2\nspread = 3", "spread: no such key"),
        ("median = 4\ngsd = 2\ncorrelation = { V = 0.5 }", "correlation.V:"),
        ("median = 4\ngsd = 2\ncorrelation = { V = 1 }", "correlation.V:"),
    ],
)
def test_a_faulty_spec_writes_nothing(cli, keys, message):
    Path("edits.toml").write_text(f'[[prior]]\nparam = "CL"\n{keys}\n')
    done = cli("emit", "--spec", "edits.toml", "run1.mod", "-o", "run2.mod")
    assert (done.code, Path("run2.mod").exists()) == (2, False)
    assert message in done.err


@pytest.mark.parametrize("line", ['unit = "µL/h"', 'cv = "µ"', '"µ" = 1', 'correlation."µ" = 0.1'])
def test_a_spec_saved_in_latin_1(cli, line):
    spec = f'[[prior]]\nparam = "CL"\nmedian = 4\ngsd = 2\n{line}\n'
    Path("edits.toml").write_bytes(spec.encode("latin-1"))
    assert cli("emit", "--spec", "edits.toml", "run1.mod")[:2] == (2, b"")


@pytest.mark.parametrize(
    "words",
    [
        "prior --param CL --median 4 --gsd 2",
        "prior run1.mod --param CL --param V --median 4 --gsd 2",
        "prior run1.mod --eta 1 --median 4 --gsd 2",
        "prior run1.mod --median 4 --gsd 2",
        "prior run1.mod --from run0.ext --median 4",
        "boxcox run1.mod --param CL --median 4",
    ],
)
def test_options_that_do_not_fit(cli, words):
    assert cli("emit", *words.split())[:2] == (2, b"")


def test_gamma_is_refused_with_a_lognormal_in_its_place(cli):
    low, high = prior("gamma", median=20, gsd=2).summary().interval
    done = cli(*ON_V, "--kind", "gamma")
    assert done.code == 2
    assert f"--median 20 --gsd {(high / low) ** (1 / 3.919928):.4g}" in done.err


def test_an_earlier_run(cli):
    found = shown(cli, "prior", "run1.mod", "--from", "run0.ext")
    moments = [x for one in found["thetas"] for x in (one["theta_mean"], one["theta_variance"])]
    assert moments == pytest.approx([4, 0.16, 20, 9])
    assert found["correlations"] == []
    blocks = [(block["values"], block["df"]) for block in found["blocks"]]
    assert blocks == [([[0.1]], 33), ([[0.05]], 9), ([[0.02]], 201)]


def test_an_earlier_runs_covariance_on_the_log_scale(cli):
    Path("run0.cov").write_text(COV)
    words = ("--from", "run0.ext", "--only", "theta", "--kind", "lognormal")
    found = shown(cli, "prior", "run1.mod", *words)
    assert [one["s"] for one in found["thetas"]] == pytest.approx([0.1, 0.15])
    assert (found["correlations"][0]["value"], found["blocks"]) == (pytest.approx(0.5), [])


def test_a_run_that_does_not_fit(cli):
    Path("run0.cov").write_text(changed(COV, ("0.16", "0.3")))
    assert "not from the run" in cli("emit", "prior", "run1.mod", "--from", "run0.ext").err
    Path("run1.ext").write_text(EXT.rpartition(" -1000000001")[0])
    assert "no standard error" in cli("emit", "prior", "run1.mod", "--from", "run1.ext").err
    assert (
        cli("emit", "prior", "run1.mod", "--from", "run1.ext", "--rse", "9%", "--df", 9).code == 0
    )
    cli(*ON_V, "-o", "run2.mod")
    for words in ("prior run2.mod --from run1.ext", "boxcox run2.mod --eta 1 --inits run1.ext"):
        assert "another meaning or scale" in cli("emit", *words.split()).err


def test_show_reads_each_scale():
    text = changed(
        PLAIN,
        ("CL = THETA(1)*", "F1 = 1/(1+EXP(-THETA(3)))\nCL = EXP(THETA(1))*"),
        ("(0,3)", "1.5"),
        ("$OMEGA", "$THETA 1\n$OMEGA"),
    )
    text += "$PRIOR NWPRI\n$THETAP 1 FIX 0 FIX 0 FIX\n$THETAPV 1E6 FIX 4 FIX 1 FIX\n"
    vague, half, fraction = (one.summary for one in read_priors(nmgen.parse(text)).thetas)
    assert (vague.median, vague.mean) == (pytest.approx(math.e), math.inf)
    assert half.mean == pytest.approx(2 * math.sqrt(2 / math.pi))
    assert fraction.interval == pytest.approx((0.12347, 0.87653), abs=1e-5)


def test_show_without_priors_or_with_wrong_counts(cli):
    assert cli("prior", "show", "run1.mod")[:2] == (0, b"run1.mod has no NWPRI prior\n")
    Path("run1.mod").write_text(PLAIN + "$PRIOR NWPRI NTHETA=2 NETA=2 NTHP=2\n")
    done = cli("prior", "show", "run1.mod")
    assert done.code == 2
    assert "run1.mod:16:30: error: NTHP" in done.err


@needs_shared
def test_show_reads_every_public_nwpri_stream(cli):
    paths = [p for p in SHARED.glob("corpus/accepted/*.mod") if b"NWPRI" in p.read_bytes()]
    paths = [p for p in paths if nmgen.read(p).problems[0].option("PRIOR", "NWPRI")]
    assert len(paths) >= 18
    for path in paths:
        found = json.loads(cli("prior", "show", path, "--format", "json").out)
        assert found["thetas"] or found["blocks"]


def test_the_band_against_a_formula():
    priors = read_priors(
        nmgen.parse(nmgen.emit("run1.mod", prior(param="CL", median=4, gsd=2)).text)
    )
    band = predictive_band(priors, dose=100, until=12)
    for curve, clearance in ((band.median, 4), (band.upper, 1.028), (band.lower, 15.56)):
        implied = -25 * np.log(curve[1:] / 4) / band.times[1:]
        assert implied == pytest.approx(implied[0], rel=1e-3)  # a quantile lies between two draws
        assert implied[0] == pytest.approx(clearance, rel=0.15)  # 1,000 draws


def test_plots(cli):
    pytest.importorskip("matplotlib")
    for name in ("run1.mod", "oral.csv"):
        shutil.copy(EXAMPLES / name, name)
    cli(*ON_V, "--unit", "L", "-o", "run2.mod")
    priors = read_priors("run2.mod")
    axes = plot_priors(priors, predictive_band(priors), "h", "mg/L").axes
    assert [(one.get_xlabel(), one.get_ylabel()) for one in axes] == [
        ("V (L)", "Density (per L)"),
        ("Time (h)", "IPRED at ETA = 0 (mg/L)"),
    ]
    Path("oral.csv").unlink()
    assert "no predictive band" in cli("prior", "show", "run2.mod", "--plot", "a.png").err
    first = Path("a.png").read_bytes()
    words = ("prior", "gamma", "--mean", 4, "--sd", 2, "--above", 8, "--plot", "a.png")
    assert (cli(*words).code, Path("a.png").read_bytes()) == (2, first)
    assert cli(*words, "--force").code == 0
    assert Path("a.png").read_bytes() != first


def test_a_missing_plot_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    done = cli("prior", "normal", "--mean", 4, "--sd", 1, "--plot", "a.png")
    assert (done.code, Path("a.png").exists()) == (2, False)
    assert 'pip install ".[plot]"' in done.err


@pytest.mark.parametrize("words", [ON_V, ("emit", "boxcox", "run1.mod", "--eta", 1)])
def test_emit_imports_no_heavy_library(words):
    code = (
        f"import sys; from nmgen.cli import main; assert main({list(map(str, words))}) == 0;"
        "assert not {'pint', 'scipy', 'matplotlib', 'pandas'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
