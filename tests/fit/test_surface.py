"""The parts of the estimator, each against a slower way to the same number."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
from fit.synthetic import FORMS, INFUSION, TWO_ETAS, infusion_data, shaped, two_eta_data
from scipy.special import logsumexp

from nmgen.estimate.coordinates import stacked
from nmgen.estimate.estimator import Estimator
from nmgen.estimate.method import read_method
from nmgen.estimate.objective import Objective
from nmgen.estimate.optimisers import newton_step
from nmgen.estimate.surface import Slopes
from nmgen.evaluate.values import initial_values
from nmgen.files.data import read_data

from support import changed, model_of

PROPORTIONAL = changed(
    TWO_ETAS,
    ("(1-X)*LOG(A)+X*LOG(B)+EPS(1)", "LOG(A+X*B)*(1+EPS(1))"),
    ("0.2 0.2", "BLOCK(2) 0.2 0.05 0.3"),
)


def prepared(text, data):
    model = model_of(text)
    return Estimator(model, read_method(model), initial_values(model)), read_data(model, data)


def at_start(text, data, integrated=None):
    estimator, events = prepared(text, data)
    surface = estimator.surface(events, integrated=integrated)
    with np.errstate(all="ignore"):
        return surface, surface.at(estimator.coordinates.point(stacked(estimator.reference)))


@pytest.mark.parametrize(
    ("method", "integrated"),
    [("0", None), ("1", None), ("1 INTER", None), ("1 LAPLACE INTER", None), ("1 INTER", 2)],
)
def test_slopes_are_those_of_differences_with_a_new_search(method, integrated):
    text = shaped(changed(PROPORTIONAL, ("1 INTER", method)), "boxcox", eta=2, lambda_=0.5)
    surface, here = at_start(text, two_eta_data(20), integrated)
    with np.errstate(all="ignore"):
        gradient = surface.slopes(here).gradient[0]
        for slope, step in zip(gradient, 1e-3 * np.eye(len(gradient)), strict=True):
            up, down = (surface.at(here.x + side * step, here.state).ofv[0] for side in (1, -1))
            assert slope == pytest.approx((up - down) / 2e-3, rel=5e-3, abs=0.02)


def test_a_surface_is_freed_without_the_collector():
    gc.disable()
    try:
        alive = weakref.ref(at_start(TWO_ETAS, two_eta_data(5), 1)[0])
        assert alive() is None
    finally:
        gc.enable()


def test_pooling_leaves_the_ofv_as_it_is():
    data = two_eta_data().drop([1, 8, 9])
    estimator, events = prepared(PROPORTIONAL, data)
    surface, here = at_start(PROPORTIONAL, data)
    assert surface.events.size == 120
    whole = Objective(estimator.model, events)(estimator.reference).ofv.sum()
    assert here.ofv[0] == pytest.approx(whole, abs=1e-6)


@pytest.mark.parametrize("term", ["0.1*DV", "0.1*NEWIND"])
def test_records_that_the_code_tells_apart_are_not_pooled(term):
    surface, _ = at_start(changed(INFUSION, ("+EPS", f"+{term}+EPS")), infusion_data())
    assert surface.events.size == 240


@pytest.mark.parametrize(
    ("kind", "shapes"),
    [
        ("heavy-tail", {"h": 0.9}),
        ("heavy-tail", {"h": -0.5}),
        ("logit", {"p": 0.2, "w": 3.0}),
        ("boxcox", {"lambda": -3.0}),
    ],
)
def test_quadrature_is_the_integral(kind, shapes):
    data = infusion_data(30, 7, kind, shapes.values(), 0.2)
    text = shaped(changed(INFUSION, ("(0,7)", "(0,10)"), ("0.1", "0.04")), kind, **shapes)
    _, here = at_start(text, data, 1)
    z = np.linspace(-9, 9, 8000)
    y = np.log(10) - FORMS[kind](np.sqrt(0.2) * z, *shapes.values())
    terms = np.log(0.04) + (data.DV.to_numpy().reshape(30, 7, 1) - y) ** 2 / 0.04
    each = logsumexp(-(terms.sum(1) + z**2) / 2, 1) + np.log((z[1] - z[0]) / np.sqrt(2 * np.pi))
    assert here.ofv[0] == pytest.approx(-2 * each.sum(), abs=0.03)


@pytest.mark.parametrize("integrated", [1, 2])
def test_quadrature_over_one_of_two_correlated_etas_is_exact_for_a_linear_model(integrated):
    text, data = changed(TWO_ETAS, ("0.2 0.2", "BLOCK(2) 0.2 0.15 0.3")), two_eta_data(20)
    assert at_start(text, data, integrated)[1].ofv == pytest.approx(
        at_start(text, data)[1].ofv, abs=0.01
    )


@pytest.mark.parametrize(
    ("kind", "integrated"), [("boxcox", None), ("logit", 1), ("heavy-tail", 1)]
)
def test_fitting_all_at_once_agrees_with_scipy(kind, integrated):
    sets = [infusion_data(seed=seed) for seed in range(5)]
    estimator, events = prepared(shaped(INFUSION, kind), pd.concat(sets, ignore_index=True))
    together = estimator.fit(events, stacked(estimator.reference, 5), integrated)
    alone = [estimator.fit(read_data(estimator.model, one), None, integrated) for one in sets]
    assert together.converged.all()
    assert together.ofv == pytest.approx([one.ofv[0] for one in alone], abs=0.01)


def test_coordinates_go_there_and_back():
    estimator, _ = prepared(shaped(PROPORTIONAL, "logit", eta=2, p=0.7, w=3), two_eta_data())
    coordinates = estimator.coordinates
    assert coordinates.charts
    back = coordinates.values(coordinates.point(stacked(estimator.reference)))
    for found, given in zip(back, estimator.reference, strict=True):
        assert found[0] == pytest.approx(given)
    corners = np.where(np.random.default_rng(0).random((50, 8)) < 0.5, -2.5, 2.5)
    theta, omega, _ = coordinates.values(corners.clip(coordinates.lower, coordinates.upper))
    assert (np.linalg.eigvalsh(omega) > 0).all()
    assert ((theta[:, 2] >= 0.001) & (theta[:, 2] <= 0.999) & (theta[:, 3] > 0)).all()


def test_a_step_goes_downhill_and_stays_in_the_box_whatever_faces_it_meets():
    rng = np.random.default_rng(0)
    roots, gradient = rng.normal(size=(5000, 4, 4)), 10 * rng.normal(size=(5000, 4))
    slopes = Slopes(gradient, roots @ np.swapaxes(roots, 1, 2) + 1e-4 * np.eye(4))
    x = rng.normal(size=(5000, 4)).clip(-1.1, 1.3)
    with np.errstate(all="ignore"):
        step = newton_step((np.full(4, -1.1), np.full(4, 1.3)), x, slopes)
    assert ((x + step > -1.1 - 1e-9) & (x + step < 1.3 + 1e-9)).all()
    assert ((gradient * step).sum(1) <= 0).all()


def test_quadrature_is_the_same_with_and_without_copies_of_the_data(monkeypatch):
    code = "IF (CL.GT.14) EXIT 1 1\nY = LOG((RIN+ID*DV)/CL)*(1+EPS(1))"
    text, data = changed(INFUSION, ("Y = LOG(RIN/CL)+EPS(1)", code)), infusion_data(20)

    def found():
        surface, here = at_start(text, data, 1)
        with np.errstate(all="ignore"):
            return [here.ofv[0], *surface.slopes(here).gradient[0]]

    without = found()
    monkeypatch.setattr(Objective, "takes_many_points", False)
    assert np.isfinite(without).all()
    assert found() == pytest.approx(without, rel=1e-5)
