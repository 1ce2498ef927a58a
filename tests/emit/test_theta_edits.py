"""Where new THETAs go, and what follows their number."""

import pytest

import nmgen

from support import HEAVY_THETA, PLAIN, changed

THETAS = "$THETA (0,3) ; TVCL\n$THETA (0,25) ; TVV\n"
SHAPE = "(-0.9,0.01,1)"
PRIOR = ("$PK", "$PRIOR NWPRI NTHETA=2 NETA=2 NTHP=2\n$PK")
LAST = "$ESTIMATION METHOD=1 INTER\n"


def emit(*changes):
    return nmgen.emit(
        nmgen.parse(changed(PLAIN, *changes)), nmgen.transform("heavy-tail", eta=1)
    ).text


@pytest.mark.parametrize(
    ("thetas", "expected"),
    [
        ("$THETA 1 2\n$THETA 3 FIX 4 FIX\n", f"$THETA 1 2\n{HEAVY_THETA}$THETA 3 FIX 4 FIX\n"),
        ("$THETA 1 2 FIX 3 FIX 4 FIX\n", f"$THETA 1 2 FIX {SHAPE} 3 FIX 4 FIX\n"),
        ("$THETA 1\n 2 ; V\n (3 FIX)x2\n", f"$THETA 1\n 2 ; V\n {SHAPE} ; HTPAR\n (3 FIX)x2\n"),
        ("$THETA 1 (2 FIX)x3\n", f"$THETA 1 (2 FIX) {SHAPE} (2 FIX)x2\n"),
        ("$THETA (2)x4 FIX\n", f"$THETA (2)x2 FIX {SHAPE} (2)x2 FIX\n"),
    ],
)
def test_positional_priors_stay_behind_the_new_theta(thetas, expected):
    text = emit(PRIOR, (THETAS, thetas))
    assert f"\n{expected}$OMEGA" in text
    assert "NTHETA=3 NETA=2 NTHP=2" in text
    assert "HTPAR = THETA(3)" in text


def test_ntheta_is_raised_in_psns_simulation_model_too():
    record = "$PRIOR NWPRI NTHETA=2 NETA=2 NTHP=2"
    section = f";Sim_start\n{record}\n;{record} PLEV=0.99\n;Sim_end\n$PK"
    text = emit(("$PK", section), (THETAS, "$THETA 1 2 3 FIX 4 FIX\n"))
    assert section.replace("NTHETA=2", "NTHETA=3") in text


def test_code_that_reads_a_prior_value_follows_it():
    text = emit(PRIOR, (THETAS, "$THETA 1 2 3 FIX 4 FIX\n"), ("S1 = V", "S1 = V/THETA(4)"))
    assert "S1 = V/THETA(5)" in text


def test_named_priors_need_no_count():
    priors = "$THETAP 3 FIX\n$THETAPV 1 FIX\n"
    text = emit(("$PK", "$PRIOR NWPRI\n$PK"), (THETAS, THETAS + priors))
    assert THETAS + HEAVY_THETA + priors in text


def test_each_later_problem_gets_the_theta():
    later = "$PROBLEM two\n$THETA 1 2\n$OMEGA 1 1\n$PROBLEM three\n$THETA (1)x2"
    text = emit((LAST, LAST + later))
    assert text.endswith(
        f"1 2\n{HEAVY_THETA}$OMEGA 1 1\n$PROBLEM three\n$THETA (1)x2\n{HEAVY_THETA}"
    )


def test_a_later_problem_may_read_what_the_first_saves():
    assert emit((LAST, "$EST METHOD=1 MSFO=m\n$PROBLEM two\n$MSFI m\n")).count(HEAVY_THETA) == 1


def test_a_model_without_thetas():
    text = emit((THETAS, ""), ("THETA(1)", "3"), ("THETA(2)", "25"))
    assert f"EPS(1))\n{HEAVY_THETA}$OMEGA" in text


def test_the_theta_stays_out_of_a_simulation_section():
    section = f";Sim_start\n{THETAS};$THETA 4 30\n;Sim_end\n"
    assert section + HEAVY_THETA + "$OMEGA" in emit((THETAS, section))


@pytest.mark.parametrize(
    ("sizes", "count", "expected"),
    [
        ("$SIZES LTH=2\n", 2, "$SIZES LTH=3\n"),
        ("$SIZES LTH=-2\n", 2, "$SIZES LTH=-3\n"),
        ("$SIZES LTH=50\n", 2, "$SIZES LTH=50\n"),
        ("", 99, ""),
        ("", 100, "$SIZES LTH=101\n"),
    ],
)
def test_sizes(sizes, count, expected):
    text = emit(("$PROBLEM", sizes + "$PROBLEM"), (THETAS, f"$THETA (1)x{count}\n"))
    assert text.startswith(expected + "$PROBLEM")


@pytest.mark.parametrize(
    ("option", "expected"),
    [("GRD=GNS", "GRD=GNDS"), ("GRD=GN", "GRD=GN"), ("MUM=N", "MUM=N"), ("GRD=TS(2):SN(1-3)",) * 2],
)
def test_letters_for_sigmas_keep_their_place(option, expected):
    assert emit(("INTER", option)).endswith(f" {expected}\n")


def test_letters_keep_their_place_in_psns_simulation_model():
    section = f";Sim_start\n{LAST};$EST METHOD=IMP EONLY=1 GRD=GNS\n;Sim_end\n"
    assert emit((LAST, section)).endswith(" GRD=GNDS\n;Sim_end\n")


def test_the_theta_is_not_put_between_a_record_and_its_options():
    assert f"{THETAS} NOABORT\n{HEAVY_THETA}" in emit((THETAS, f"{THETAS} NOABORT\n"))


def test_an_indexed_thetai_leaves_the_shape_alone():
    assert HEAVY_THETA in emit(("$OMEGA", "$THETAI\nTHETA(1:2)=LOG(THETAI(1:2)) ; THETA\n$OMEGA"))
