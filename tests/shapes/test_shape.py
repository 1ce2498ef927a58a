import json
import re
import subprocess
import sys

import numpy as np
import pytest
from fit.synthetic import FORMS, INFUSION, shaped
from shapes.made_up_runs import FOCEI, write_run

import nmgen
from nmgen.shapes.distribution import shape, shapes_of
from nmgen.shapes.plots import plot_shapes

from support import PLAIN

CASES = [("boxcox", [-1.58]), ("boxcox", [2]), ("heavy-tail", [0.5]), ("logit", [0.3, 2])]


@pytest.mark.parametrize(("kind", "shapes"), CASES)
def test_quantiles_are_those_of_a_large_sample(kind, shapes):
    eta = np.random.default_rng(0).normal(0, 0.3, 400_000)
    for row in shape(kind, shapes, 0.09).quantiles([0.05, 0.5, 0.9], typical=3):
        for name, sample in (("transformed", FORMS[kind](eta, *shapes)), ("lognormal", eta)):
            assert row[name] == pytest.approx(
                np.quantile(3 * np.exp(sample), row["quantile"]), 5e-3
            )


def test_no_moment_is_printed_and_overflow_is_no_number(cli):
    words = ("shape", "boxcox", "--shape", 5, "--omega", 2)
    assert not re.search(r"mean|\bCV\b|\binf\b|nan", cli(*words).out, re.IGNORECASE)
    (found,) = json.loads(cli(*words, "--format", "json").out)
    assert found["quantiles"][-1]["transformed"] is None


def test_shapes_may_be_named_or_in_order(cli):
    spellings = ("0.3 2", "0.3,2", "w=2 --shape p=0.3", "p=0.3 2")
    outputs = {cli(*f"shape logit --omega 1 --shape {one}".split()).out for one in spellings}
    assert len(outputs) == 1
    assert "p = 0.3, w = 2" in outputs.pop()


@pytest.mark.parametrize("has_data", [True, False])
def test_a_run_gives_its_estimates_and_its_etas(tmp_path, has_data):
    ext = write_run(tmp_path, "run2", shaped(INFUSION, "boxcox"), shapes=[-1.2])
    rows = "".join(f"{n} {n} {(n - 30) / 100} 0.01 1\n" for n in range(1, 61))
    heading = f"TABLE NO. 1: {FOCEI}: Problem=1\nSUBJECT_NO ID ETA(1) ETC(1,1) OBJ\n"
    ext.with_suffix(".phi").write_text(heading + rows)
    if not has_data:
        (tmp_path / "data.csv").unlink()
    (found,) = shapes_of(ext.with_suffix(".mod"))
    assert (found.shapes, found.omega, len(found.individuals)) == ({"lambda": -1.2}, 0.09, 59)
    assert shapes_of(ext.with_suffix(".mod"), initial=True)[0].shapes == {"lambda": 0.01}
    pytest.importorskip("matplotlib")
    points = plot_shapes([found]).axes[1].lines[-1].get_ydata()
    assert points[[0, -1]] == pytest.approx(FORMS["boxcox"](np.array([-0.29, 0.3]), -1.2))


@pytest.mark.parametrize(("kind", "shapes"), CASES)
def test_the_plotted_density_has_an_area_of_1(kind, shapes):
    pytest.importorskip("matplotlib")
    x, y = plot_shapes([shape(kind, shapes, 0.09)]).axes[0].lines[0].get_data()
    assert np.sum(np.diff(x) * (y[1:] + y[:-1]) / 2) == pytest.approx(1, abs=0.01)


def test_a_plot_is_written_once(cli, tmp_path):
    pytest.importorskip("matplotlib")
    words = ("shape", "boxcox", "--shape", 9, "--omega", 4, "--plot", tmp_path / "shape.png")
    assert (cli(*words).code, cli(*words).code) == (0, 2)
    assert (tmp_path / "shape.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("boxcox --shape 1", "--omega"),
        ("boxcox --shape 1 --omega 0", "above 0"),
        ("boxcox --shape nan --omega 1", "finite"),
        ("boxcox --shape 1 2 --omega 1", "one value for lambda"),
        ("boxcox --shape 1 --omega 1 --quantile 95", "between 0 and 1"),
        ("heavy-tail --shape -1 --omega 1", "h must be"),
        ("logit --shape 0.3 --omega 1", "one for w"),
        ("logit --shape 0.3 2 p=0.4 --omega 1", "one value for p"),
        ("boxcocks --shape 1 --omega 1", "boxcox"),
        ("run1.mod", "no ETA of"),
    ],
)
def test_refusals(cli, tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "run1.mod").write_text(INFUSION)
    outcome = cli("shape", *words.split())
    assert outcome.code == 2
    assert cause in outcome.err


def test_a_shape_without_data_does_not_import_pandas():
    code = "import sys, nmgen; nmgen.shape('boxcox', 1, 1); print('pandas' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b"False"


def test_a_transformed_eta_without_an_omega():
    text = nmgen.emit(nmgen.parse(PLAIN), nmgen.transform("boxcox", eta=2)).text
    with pytest.raises(nmgen.InputError, match=r"no OMEGA for ETA\(2\)"):
        nmgen.shapes_of(nmgen.parse(text.replace("0.09 0.04", "0.09")))
