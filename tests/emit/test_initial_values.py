import pytest

import nmgen
from nmgen.files.estimates import read_estimates

from support import PLAIN, SHARED, changed, model_of, needs_shared

THETAS = "$THETA (0,3) ; TVCL\n$THETA (0,25) ; TVV\n"


@pytest.fixture
def emit(tmp_path):
    def run(*changes, thetas=(4.5, 31), omega=(0.25, 0, 0.04)):
        (tmp_path / "run1.ext").write_text(
            "TABLE NO.     1: First Order Conditional Estimation\n"
            " ITERATION THETA1 THETA2 SIGMA(1,1) OMEGA(1,1) OMEGA(2,1) OMEGA(2,2) OBJ\n"
            f" -1000000000 {' '.join(f'{x:.5E}' for x in (*thetas, 0.02, *omega))} 100.0\n"
        )
        stream = nmgen.parse(changed(PLAIN, *changes))
        return nmgen.emit(stream, nmgen.transform("tdist", eta=1), inits=tmp_path / "run1.ext").text

    return run


def test_only_the_numbers_change(emit):
    assert emit().endswith(
        "$THETA (0,4.5) ; TVCL\n$THETA (0,31) ; TVV\n$THETA (3,80,100) ; TDPAR\n"
        "$OMEGA 0.25 0.04\n$SIGMA 0.02\n$ESTIMATION METHOD=1 INTER\n"
    )


@pytest.mark.parametrize(
    ("old", "estimates", "new"),
    [
        ("(0,1,INF)x2", (4.5, 31), "(0,4.5,INF) (0,31,INF)"),
        ("(0,,9) 31.0 FIX", (4.5, 31), "(0,4.5,9) 31.0 FIX"),
        ("(-5,,5) 2", (0, 2), "(-5,0.005,5) 2"),
        ("(0,1,5) 2", (5, 0), "(0,4.996,5) 0.002"),
    ],
)
def test_theta_forms(emit, old, estimates, new):
    assert f"$THETA {new}\n" in emit((THETAS, f"$THETA {old}\n"), thetas=estimates)


@pytest.mark.parametrize(
    ("old", "covariance", "new"),
    [
        ("(0.1)x2", 0, "(0.25) (0.04)"),
        ("0.1 SD 0.04 FIX", 0, "0.5 SD 0.04 FIX"),
        ("BLOCK(2) SD CORR 1 0.1 1", 0.05, "BLOCK(2) SD CORR 0.5 0.5 0.2"),
        ("BLOCK(2) CHOLESKY 1 0.1 1", 0.06, "BLOCK(2) CHOLESKY 0.5 0.12 0.16"),
        ("BLOCK(2) NAMES(A,B) VALUES(1,0.1) ; c", 0.05, "BLOCK(2)\n A=0.25\n B=0.05 0.04 ; c"),
        ("BLOCK(2) 1 0.1 1", 0.100001, "BLOCK(2) 0.250025 0.100001 0.040004"),
    ],
)
def test_omega_forms(emit, old, covariance, new):
    assert f"$OMEGA {new}\n" in emit(("0.09 0.04", old), omega=(0.25, covariance, 0.04))


def test_another_models_estimates_are_refused(emit):
    with pytest.raises(nmgen.InputError, match="belongs to another model"):
        emit(("; TVV", "1"))


def test_a_mapped_scale_is_refused(emit):
    with pytest.raises(nmgen.Refusal, match="different scales"):
        emit(("$OMEGA", "$THETAI\nTHETA(1)=LOG(THETAI(1))\n$OMEGA"))


@needs_shared
@pytest.mark.parametrize("run", ["pheno-focei", "bauer-504-its", "rifampicin-iov-transit"])
def test_real_runs(run, cli):
    stream, ext = SHARED / "runs" / run / "run.mod", SHARED / "runs" / run / "run.ext"
    model = model_of(cli("emit", "boxcox", stream, "--eta", 1, "--inits", ext).out)
    final = read_estimates(ext)
    assert [theta.init for theta in model.thetas[:-1]] == pytest.approx(final.theta, rel=1e-4)
    assert [eta.variance for eta in model.etas] == pytest.approx(
        [row[i] for i, row in enumerate(final.omega)], rel=1e-4
    )
