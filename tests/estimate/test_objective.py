"""The objective functions against their formulas, worked out with SciPy and differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

import nmgen
from nmgen.estimate.objective import Objective
from nmgen.estimate.objective_value import ofv
from nmgen.evaluate.jets import Jet
from nmgen.evaluate.values import ParameterValues, initial_values
from nmgen.files.data import read_data
from nmgen.model.model import Model

from support import EXAMPLES, changed

DATA = pd.DataFrame({"ID": [1, 1, 1, 2, 2], "T": [1, 2, 4, 1, 3], "DV": [7.1, 4.4, 2.9, 5.2, 1.1]})
OMEGA = np.array([[0.2, 0.05], [0.05, 0.1]])
SIGMA = np.array([[0.04, 0.01], [0.01, 0.09]])
CURVE = "F=10*EXP(ETA(1))*EXP(-0.4*EXP(ETA(2))*T)"
COMBINED = "Y=F*EXP(EPS(1))+EPS(2)"


def stream(method, code=COMBINED, more=""):
    return nmgen.parse(
        f"$PROB\n$INPUT ID T DV MDV\n$DATA d\n$PRED\n{CURVE}\n{code}\n"
        f"$OMEGA BLOCK(2) 0.2 0.05 0.1\n$SIGMA BLOCK(2) 0.04 0.01 0.09\n{more}\n$EST {method}\n"
    )


def curve(eta, t):
    return 10 * np.exp(eta[0] - 0.4 * np.exp(eta[1]) * t)


def variance(eta, t):
    return curve(eta, t) ** 2 * SIGMA[0, 0] + 2 * curve(eta, t) * SIGMA[0, 1] + SIGMA[1, 1]


def slopes(function, at):
    return np.array([(function(at + h) - function(at - h)) / 2e-4 for h in 1e-4 * np.eye(2)])


def by_formula(t, dv, laplace, interaction, limit=-np.inf):
    def v(eta):
        return variance(eta * interaction, t)

    def deviance(eta):
        terms = np.log(v(eta)) + (dv - curve(eta, t)) ** 2 / v(eta)
        below = -2 * norm.logcdf(limit - curve(eta, t))
        return np.where(dv < limit, below, terms).sum() + eta @ np.linalg.solve(OMEGA, eta)

    mode = minimize(deviance, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8}).x
    g, dv_deta = slopes(lambda eta: curve(eta, t), mode), slopes(v, mode)
    h = np.linalg.inv(OMEGA) + g / v(mode) @ g.T + dv_deta / v(mode) ** 2 @ dv_deta.T / 2
    if laplace:
        h = slopes(lambda eta: slopes(deviance, eta), mode) / 2
    return deviance(mode) + np.log(np.linalg.det(OMEGA) * np.linalg.det(h))


def subjects():
    return [(rows["T"].to_numpy(), rows["DV"].to_numpy()) for _, rows in DATA.groupby("ID")]


def test_first_order():
    expected, zero = 0, np.zeros(2)
    for t, dv in subjects():
        g, residual = slopes(lambda eta, t=t: curve(eta, t), zero), dv - curve(zero, t)
        c = g.T @ OMEGA @ g + np.diag(variance(zero, t))
        expected += np.log(np.linalg.det(c)) + residual @ np.linalg.solve(c, residual)
    assert ofv(stream("MAXEVAL=0"), data=DATA) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("laplace", [0, 1])
@pytest.mark.parametrize("interaction", [0, 1])
def test_conditional_methods(laplace, interaction):
    method = "METHOD=1" + " LAPLACE" * laplace + " INTER" * interaction
    expected = sum(by_formula(t, dv, laplace, interaction) for t, dv in subjects())
    assert ofv(stream(method), data=DATA) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("below", ["F_FLAG=1\nY=PHI(3-F)", "F_FLAG=2\nY=-2*LOG(PHI(3-F))"])
def test_censored_observations(below):
    code = f"IF (DV.LT.3) THEN\n{below}\nELSE\n{COMBINED}\nENDIF"
    expected = sum(by_formula(t, dv, 1, 1, limit=3) for t, dv in subjects())
    assert ofv(stream("METH=1 LAP INTER", code), data=DATA) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "code",
    [
        "E1=F*EPS(1)\nE2=E1+ERR(2)\nY=F+E2",
        "Y=F/(1-EPS(1))-(-EPS(2))",
        "Y=SQRT(F**2*(1+EPS(1))**2)+LOG(1+EPS(2))",
        "Y=F*2.718281828459045**EPS(1)+(1+2*EPS(2))**0.5-1",
        "IF (T.EQ.1) Y=F+F*EPS(1)+EPS(2)\nIF (T.NE.1) Y=F*(1+EPS(1))+EPS(2)",
    ],
)
def test_error_models_with_the_same_slopes_in_eps(code):
    method = "METHOD=1 LAPLACE INTER"
    assert ofv(stream(method, code), data=DATA) == pytest.approx(ofv(stream(method), data=DATA))


def test_what_adds_nothing():
    expected = ofv(stream("METHOD=1"), data=DATA)
    unobserved = pd.DataFrame({"ID": [2, 3], "T": 5, "DV": 9, "MDV": [100, 1]})
    assert ofv(stream("METHOD=1"), data=pd.concat([DATA, unobserved])) == pytest.approx(expected)
    no_variance = stream("METHOD=1", f"{COMBINED}+ETA(3)", "$OMEGA 0 FIX")
    assert ofv(no_variance, data=DATA) == pytest.approx(expected)
    idle_prior = stream("METHOD=1 NOPRIOR=1", more="$PRIOR NWPRI")
    assert ofv(idle_prior, data=DATA) == pytest.approx(expected)


def test_single_subject_data():
    text = (
        "$PROB\n$INPUT T DV\n$DATA d\n$PRED\nY=THETA(1)+ERR(1)\n$THETA 4\n$OMEGA 2\n$EST LNTWOPI\n"
    )
    expected = -2 * norm.logpdf(DATA["DV"], 4, np.sqrt(2)).sum()
    assert ofv(nmgen.parse(text), data=DATA) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("method", "code", "more", "message"),
    [
        ("METHOD=SAEM", COMBINED, "", "not SAEM"),
        ("METHOD=1", COMBINED, "$PRIOR NWPRI", "prior"),
        ("METHOD=1 CENTERING", COMBINED, "", "CENTERING"),
        ("METHOD=0 INTER", COMBINED, "", "needs METHOD=1"),
        ("METHOD=1 LAP", f"YLO=0\n{COMBINED}", "", "YLO"),
        ("METHOD=1 LIKE", "Y=1/F", "", "needs METHOD=1 LAPLACIAN"),
        ("METHOD=1", "Y=MAX(F,1)+EPS(1)", "", "derivatives of MAX"),
        ("METHOD=1", "Y=F+(T-2)*EPS(1)", "", ":2: the residual variance"),
        ("METHOD=1", "Y=LOG(F-3)+EPS(1)", "", ":3: Y is not a finite"),
        ("METHOD=1", "IF (T.EQ.4) X=1\nY=F+X+EPS(1)", "", ":4: .*subject before"),
    ],
)
def test_an_ofv_that_would_not_be_nonmems_is_refused(method, code, more, message):
    with pytest.raises(nmgen.InputError, match=message):
        ofv(stream(method, code, more), data=DATA)


def test_replicates_stack_as_subjects_with_their_own_parameters(monkeypatch):
    monkeypatch.setattr("nmgen.estimate.objective._BATCH_NUMBERS", 1_000_000)
    model = Model.load(EXAMPLES / "run1.mod")
    events, values = read_data(model), initial_values(model)
    count, alone = events.subject_count, Objective(model, events)
    scales = np.linspace(0.8, 1.3, 30)  # enough records for several batches
    stacked = Objective(model, events.of_subjects(np.tile(np.arange(count), len(scales))))
    each = ParameterValues(*(np.multiply.outer(scales.repeat(count), part) for part in values))
    each.omega[0] = -1
    found = stacked(each)
    assert np.isinf(found.ofv[0])
    assert found.converged[1:].all()
    last = alone(ParameterValues(*(part * scales[-1] for part in values)))
    np.testing.assert_allclose(found.ofv[-count:], last.ofv, atol=1e-6)
    np.testing.assert_allclose(found.etas[-count:], last.etas, atol=1e-7)
    np.testing.assert_allclose(stacked(each, found.etas).ofv, found.ofv, atol=1e-6)


@pytest.mark.parametrize("count", [4, 12])
def test_many_etas_need_no_second_derivatives_and_reach_the_same_modes(count, monkeypatch):
    terms = "+".join(f"ETA({n})*COS({n}*TIME)" for n in range(3, count + 1))
    text = changed(
        (EXAMPLES / "run1.mod").read_text(),
        ("KA = THETA(3)", f"KA = THETA(3)*EXP({terms})"),
        ("$SIGMA", f"$OMEGA (0.1)x{count - 2}\n$SIGMA"),
    )
    model = Model.load(nmgen.parse(text, EXAMPLES / "run1.mod"))
    objective = Objective(model, read_data(model).of_subjects(np.arange(20)))
    with monkeypatch.context() as patch:
        patch.setattr("nmgen.estimate.search._SMALL_MODEL", 99)
        exact = objective(initial_values(model))
    real = Jet.variable
    monkeypatch.setattr(Jet, "variable", lambda *given: real(*given) if given[2] == 1 else None)
    found = objective(initial_values(model))
    assert found.converged.all()
    np.testing.assert_allclose(found.etas, exact.etas, atol=1e-8)
    np.testing.assert_allclose(found.ofv, exact.ofv, atol=1e-7)


def test_mceta_finds_the_better_of_two_optima():
    code = "Y=4+ETA(1)**3*40-ETA(1)*0.1+EPS(2)"
    once, several = (ofv(stream(f"METHOD=1 MCETA={n}", code), data=DATA[:3]) for n in (0, 10))
    assert several < once - 1
