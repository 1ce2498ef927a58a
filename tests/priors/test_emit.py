"""The text that a prior gives, and the refusals."""

import math

import numpy as np
import pytest

import nmgen
from nmgen.priors import apply, records
from nmgen.priors.layout import read_layout
from nmgen.priors.reading import read_priors
from nmgen.priors.spec import prior

from support import PLAIN, changed, model_of, needs_shared, shared_files

CL, V = prior(param="CL", median=4, gsd=2), prior(param="V", median=20, gsd=2)
CL_LINE, V_LINE = "CL = THETA(1)*EXP(ETA(1))", "V = THETA(2)*EXP(ETA(2))"
THETAS = "$THETA (0,3) ; TVCL\n$THETA (0,25) ; TVV\n"
THIRD = ("$OMEGA", "$THETA (0,0.5) ; THIRD\n$OMEGA")
POSITIONAL = changed(
    PLAIN,
    ("$PK", "$PRIOR NWPRI NTHETA=2 NETA=2 NTHP=1 NETP=1\n$PK"),
    (THETAS, "$THETA (0,3) (0,25) 3.5 FIX 10 FIX\n"),
    ("0.09 0.04", "0.09 0.04 0.25 FIX 0.1 FIX"),
)
NAMED = (
    PLAIN + "$PRIOR NWPRI\n$THETAP 3.5 FIX\n$THETAPV 0.25 FIX\n$OMEGAP 0.1 FIX\n$OMEGAPD 10 FIX\n"
)


def emit(text, *edits):
    return nmgen.emit(nmgen.parse(text), *edits)


def test_the_whole_edit():
    emitted = emit(changed(PLAIN, ("(0,25)", "(1,25,100)")), V)
    assert emitted.text == changed(
        PLAIN,
        (CL_LINE, "CL = THETA(2)*EXP(ETA(1))"),
        (V_LINE, "V = EXP(THETA(1))*EXP(ETA(2))"),
        (THETAS, "$THETA (0,3.218875825,4.605170186) ; LOG_TVV\n$THETA (0,3)      ; TVCL\n"),
        (
            "$EST",
            "$PRIOR NWPRI\n"
            "$THETAP 2.995732274 FIX ; V: lognormal, median 20, GSD 2, 95% from 5.141 to 77.81\n"
            "$THETAPV 0.4804530139 FIX ; prior variance of log V\n$EST",
        ),
    )
    assert "THETA(2) -> THETA(1)  TVV" in "".join(emitted.remarks)


@pytest.mark.parametrize("value", ["(0,\n3)", "(0,\n3.000000000000)", "(0,\n3)x2"])
def test_windows_line_ends_and_odd_bytes_stay(value):
    text = changed(PLAIN, ("(0,3) ; TVCL", f"{value} ; TVCL\t\udcb5g")).replace("\n", "\r\n")
    assert emit(text, V).text == emit(text.replace("\r", ""), V).text.replace("\n", "\r\n")
    assert b"; TVCL\t\xb5g\r\n" in bytes(emit(text, V))


def test_the_unit_of_the_prior_does_not_change_the_model():
    other = prior(param="CL", median=4000 / 60, gsd=2, unit="mL/min", model_unit="L/h")
    text = emit(PLAIN, prior(param="CL", median=4, gsd=2, unit="L/h")).text
    assert emit(PLAIN, other).text == text
    assert "median 4 L/h" in text


@pytest.mark.parametrize(
    ("text", "fields", "message"),
    [
        (PLAIN, {"unit": "L"}, "wrong dimension for CL"),
        (PLAIN, {"unit": "L/h", "model_unit": "L"}, "model_unit"),
        (changed(PLAIN, ("TVCL", "TVCL (L/h)")), {"unit": "mL/min"}, "says L/h"),
    ],
)
def test_wrong_units(text, fields, message):
    with pytest.raises(nmgen.InputError, match=message):
        emit(text, prior(param="CL", median=4, gsd=2, **fields))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("MU_1 = LOG(THETA(1))\nCL = EXP(MU_1+ETA(1))", "MU_1 = THETA(1)\n"),
        (
            "TV = THETA(1)\nMU_1 = LOG(TV)\nCL = EXP(MU_1+ETA(1))",
            "TV = EXP(THETA(1))\nMU_1 = LOG(TV)",
        ),
        ("MU_1 = THETA(1)+0.75*LOG(WT/70)\nCL = EXP(MU_1+ETA(1))", "MU_1 = THETA(1)+0.75"),
        ("CL = DEXP(THETA(1))*EXP(ETA(1))", "CL = DEXP(THETA(1))*"),
        ("cl = theta( 1 )+eta(1)", "cl = EXP(theta( 1 ))+"),
    ],
)
def test_a_theta_is_logged_once(code, expected):
    once = emit(changed(PLAIN, (CL_LINE, code), ("(0,3)", "3"), ("METHOD=1", "METHOD=SAEM")), CL)
    assert expected in once.text
    assert read_priors(nmgen.parse(once.text)).thetas[0].summary.median == pytest.approx(4)
    assert emit(once.text, CL).text == once.text


@pytest.mark.parametrize(("option", "start"), [("", 1e-3), (" MAXEVAL=0", 1e-9)])
def test_an_initial_value_of_one(option, start):
    text = emit(changed(PLAIN, ("(0,3)", "(0,1,90)"), ("INTER", f"INTER{option}")), CL).text
    assert model_of(text).thetas[0].values == (None, start, pytest.approx(math.log(90)), False)


def test_a_truncated_normal_sets_the_bound():
    asked = prior("truncated-normal", param="CL", interval=[0.5, 9])
    text = emit(changed(PLAIN, ("(0,3)", "3")), asked).text
    assert model_of(text).thetas[0].values == (0, 3, None, False)
    assert read_priors(nmgen.parse(text)).thetas[0].summary.interval == pytest.approx((0.5, 9))


@pytest.mark.parametrize(
    "code",
    [
        "CL = THETA(3)*(WT/70)**THETA(1)*EXP(ETA(1))",
        "CL = THETA(3)*THETA(1)**OCC*EXP(ETA(1))",
        "CL = EXP(THETA(3)+THETA(1)*LOG(WT/70)+ETA(1))",
        "CL = THETA(3)*EXP(ETA(1))\nIF (OCC.EQ.2) CL = CL*THETA(1)",
    ],
)
def test_the_typical_value_is_told_from_covariate_effects(code):
    text = emit(changed(PLAIN, (CL_LINE, code), THIRD), CL).text
    assert model_of(text).thetas[0].label.endswith("THIRD")


def test_the_typical_value_is_found_among_many_covariate_effects():
    effects = "".join(f"X = X*(WT/{n + 40})**THETA({n})\n" for n in range(3, 90))
    code = f"X = (WT/70)**THETA(1)\n{effects}CL = THETA(90)*X*EXP(ETA(1))"
    text = changed(PLAIN, (CL_LINE, code), ("$OMEGA", "$THETA (0.01)x87\n$THETA 5\n$OMEGA"))
    assert "CL = EXP(THETA(1))*X" in emit(text, CL).text


@pytest.mark.parametrize(
    ("code", "third"),
    [
        ("CL = (THETA(1)+THETA(3)*WT)*EXP(ETA(1))", "(0,0.5)"),
        ("CL = THETA(1)*THETA(3)*EXP(ETA(1))", "(0,0.5)"),
        ("CL = THETA(1)*THETA(3)*WT/70*EXP(ETA(1))", "0.5 FIX"),
        ("CL = THETA(1)/1000*EXP(ETA(1))", "(0,0.5)"),
        ("CL = THETA(1)\nIF (OCC.EQ.2) CL = THETA(3)", "(0,0.5)"),
        ("Q = THETA(3)+THETA(2)*WT\nCL = THETA(1)*Q", "(0,0.5)"),
    ],
)
def test_the_choices_are_listed(code, third):
    with pytest.raises(nmgen.InputError, match=r"--theta 1  THETA\(1\) \(TVCL\)"):
        emit(changed(PLAIN, (CL_LINE, code), THIRD, ("(0,0.5)", third)), CL)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("(0,3) ; 1 CL\n (0,25) ; 2 V", "3.218875825 ; 1 LOG_V\n (0,3)  ; 2 CL"),
        ("(0,25)x2", "3.218875825 ; LOG_V\n       (0,25)"),
        ("3,25", "3.218875825 ; LOG_V\n      3"),
        ("NAMES(A1,B1) 3 25", " B1=3.218875825 ; LOG_B1\n       A1=3"),
        ("\n; first\n3\n; second\n25", "\n; second\n3.218875825 ; LOG_V\n; first\n3"),
        (
            "3 25 ; CL V",
            "3.218875825 ; LOG_V ; CL V (for several THETAs, in their old order)\n       3",
        ),
    ],
)
def test_labels_and_comments_travel(before, after):
    assert f"$THETA {after}\n$OMEGA" in emit(changed(PLAIN, (THETAS, f"$THETA {before}\n")), V).text


@pytest.mark.parametrize(
    ("alias", "use", "new_alias", "new_use"),
    [
        ("THETA(CL)=THETA(1)", "THETA(CL)", "THETA(CL)=THETA(2)", "THETA(CL)"),
        ("THETA(CL,X)=THETA(1,3)", "THETA(CL)", "THETA(CL,X)=THETA(2,3)", "THETA(CL)"),
        ("THETA(OCC)=THETA(,1 TO 3 BY 2)", "THETA(OCC)", "THETA(OCC)=THETA(2,3)", "THETA(OCC)"),
        ('X="THETA(1)*WT"', "X", 'X="THETA(2)*WT"', "THETA(2)*WT"),
        ("ICL=1", "THETA(ICL)", "ICL=1", "THETA(2)"),
    ],
)
def test_aliases_follow(alias, use, new_alias, new_use):
    text = changed(PLAIN, ("THETA(1)", use), ("$PK", f"$ABBR REPLACE {alias}\n$PK"), THIRD)
    assert f"REPLACE {new_alias}\n$PK\nCL = {new_use}*" in emit(text, V).text


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("MUM=N", "MUM=DN"),
        ("GRD=GNS", "GRD=NGS"),
        ("MUM=N(1):M(2)", "MUM=N(2):M(1)"),
        ("GRD=TS(2):SN(1)", "GRD=TS(1):SN(1)"),
        ("GRD=TG(1-2)", "GRD=TG(1-2)"),
    ],
)
def test_options_by_theta_follow(before, after):
    assert f"INTER {after}\n" in emit(changed(PLAIN, ("INTER", f"INTER {before}")), V).text


def test_psns_simulation_model_follows():
    section = f";Sim_start\n{V_LINE}\n;V = THETA(2)*THETA(1)\n;Sim_end"
    simulation = ";Sim_start\n$ESTIMATION METHOD=1 INTER\n;$SIMULATION (1) ONLYSIM\n;Sim_end"
    text = emit(
        changed(PLAIN, (V_LINE, section), ("$ESTIMATION METHOD=1 INTER", simulation)), V
    ).text
    assert ";V = EXP(THETA(1))*THETA(2)\n" in text
    assert text.index("$PRIOR NWPRI PLEV=0.999") < text.rindex(";Sim_start")


def test_a_section_inside_one_statement_follows():
    code = "CL = &\n;Sim_start\nTHETA(1)* &\n;2*THETA(1)* &\n;Sim_end\nEXP(ETA(1))"
    assert code.replace("THETA(1)", "THETA(2)") in emit(changed(PLAIN, (CL_LINE, code)), V).text


def test_a_theta_record_that_psn_would_break_is_passed_over():
    text = changed(PLAIN, ("S1 = V", "X = 1\n;Sim_start\nX = 2\n;$THETA 1\n;Sim_end\nS1 = V"))
    assert "V = EXP(THETA(1))" in emit(text, V).text


def test_a_later_problem_follows():
    later = "$PROBLEM Again\n$THETA 5 FIX 1 FIX\n$OMEGA 0.1 0.1\n$SIGMA 1\n$SIMULATION (1)\n"
    model = model_of(emit(PLAIN + later, V).text)
    assert "$THETA 0 FIX ; LOG_V\n       5 FIX\n" in model.stream.text
    first, second = (read_layout(model, problem).thetas[0] for problem in model.stream.problems)
    assert first[:3] == second[:3]


def numbers(text):
    layout = read_layout(model_of(text))
    (study,) = layout.studies
    assert not layout.faults
    return (
        [x for one in study.thetas for x in (one.mean, one.variance)],
        [(one.block.matrix(), one.degrees.init) for one in study.omega + study.sigma],
    )


@pytest.mark.parametrize("text", [POSITIONAL, NAMED], ids=["positional", "named"])
def test_merging(text):
    s2, old = math.log(2) ** 2, [([[0.1]], 10)]
    assert numbers(emit(text, V).text) == (pytest.approx([3.5, 0.25, math.log(20), s2]), old)
    assert numbers(emit(text, CL).text) == (pytest.approx([math.log(4), s2]), old)
    more = emit(text, prior(omega=2, df=5), prior(sigma=1, df=7, value=0.02)).text
    assert numbers(more) == ([3.5, 0.25], [*old, ([[0.04]], 5), ([[0.02]], 7)])
    assert numbers(emit(text, prior(omega=1, df=5)).text)[1] == [([[0.09]], 5)]
    assert ("$THETAP" in emit(text, V).text) == (text is NAMED)


def test_earlier_blocks_get_a_flat_prior_and_same_is_mirrored():
    text = changed(PLAIN, ("0.09 0.04", "0.09\n$OMEGA BLOCK(1) 0.04\n$OMEGA BLOCK(1) SAME"))
    found = numbers(emit(text, prior(omega=3, df=9)).text)[1]
    assert found == [([[0.09]], -2), ([[0.04]], 9), ([[0.04]], 9)]


@pytest.mark.parametrize("value", ["3.5 FIX", "0.25 FIX", "0.1 FIX", "10 FIX"])
def test_an_infinite_prior_value_is_refused(value):
    text = changed(NAMED, (value, "INF FIX"))
    with pytest.raises(nmgen.Refusal, match="infinite"):
        emit(text, prior(sigma=1, df=9))
    with pytest.raises(nmgen.InputError, match="infinite"):
        read_priors(nmgen.parse(text))


def test_an_infinite_variance_gives_no_prior_its_value():
    text = changed(PLAIN, ("0.09", "INF"))
    assert numbers(emit(text, prior(omega=2, df=9)).text)[1][0] == ([[1]], -2)
    with pytest.raises(nmgen.InputError, match="not positive definite"):
        emit(text, prior(omega=1, df=9))


def test_joint_priors():
    text = changed(PLAIN, ("S1 = V", "S1 = V*THETA(3)"), THIRD)
    third = prior(theta=3, median=1, gsd=3, correlation={"cl": -0.5})
    emitted = emit(text, V, CL, third)
    model = model_of(emitted.text)
    block, single = read_layout(model).studies[0].covariance
    a, b = math.log(2), math.log(3)
    assert [theta.label for theta in model.thetas] == ["LOG_TVCL", "LOG_THIRD", "LOG_TVV"]
    assert np.allclose(block.matrix(), [[a * a, -a * b / 2], [-a * b / 2, b * b]])
    assert single.size == 1
    assert any("independent" in remark for remark in emitted.remarks)
    strong = prior(theta=3, median=1, gsd=3, correlation={"CL": 0.9, "V": 0.9})
    with pytest.raises(nmgen.InputError, match="not positive definite"):
        emit(text, V, CL, strong)


def test_transforms_and_priors_mix():
    shape = prior("normal", param="BXPAR", mean=0, sd=1)
    emitted = emit(PLAIN, V, nmgen.transform("boxcox", param="V"), shape)
    assert [theta.label for theta in model_of(emitted.text).thetas] == ["LOG_TVV", "BXPAR", "TVCL"]
    assert len(emitted.checks) == 2


def test_sizes_are_raised():
    text = changed(PLAIN, ("0.09 0.04", "(0.1)x29"))
    assert emit(text, V).text.startswith("$SIZES LVR=31\n")


ON_FIRST = prior(theta=1, median=4, gsd=2)
REFUSALS = [
    ("not-nwpri", [], prior("gamma", param="CL", median=4, gsd=2)),
    ("not-nwpri", [(CL_LINE, "CL = EXP(THETA(1))")], prior("normal", param="CL", mean=4, sd=1)),
    (
        "not-nwpri",
        [(CL_LINE, "CL = EXP(THETA(1))")],
        prior("normal", theta=1, mean=4, sd=1, unit="L/h"),
    ),
    ("no-effect", [("(0,3)", "3 FIX")], CL),
    ("no-effect", [THIRD], prior(theta=3, median=1, gsd=2)),
    ("no-effect", [("0.09", "0.09 FIX")], prior(omega=1, df=3)),
    ("unclear-scale", [(CL_LINE, "L = EXP(THETA(1))\nCL = L/(1+L)")], ON_FIRST),
    ("unclear-scale", [(CL_LINE, "CL = 1/(1+EXP(-THETA(1)))")], ON_FIRST),
    ("unclear-scale", [(CL_LINE, "CL = 10**THETA(1)")], ON_FIRST),
    ("unclear-scale", [(CL_LINE, "CL = EXP(OCC*THETA(1)+(1-OCC))")], ON_FIRST),
    ("unclear-scale", [("S1 = V", "S1 = V*EXP(THETA(1))")], CL),
    ("unclear-scale", [], prior(theta=1, median=4, gsd=2, scale="log")),
    ("unclear-scale", [("$OMEGA", "$THETAI THETA=LOG(THETAI)\n$OMEGA")], CL),
    ("out-of-bounds", [("(0,3)", "(0,3,3.5)")], CL),
    ("out-of-bounds", [("(0,3)", "(0,3,9)")], CL),
    ("out-of-bounds", [("(0,3)", "-3")], CL),
    ("nonlinear-mu", [(CL_LINE, "MU_1 = THETA(1)\nCL = MU_1+ETA(1)"), ("=1 ", "=IMP ")], CL),
    ("existing-prior", [("$PK", "$PRIOR TNPRI (PROBLEM 2)\n$PK")], CL),
    ("existing-prior", [("$PK", "$PRIOR NWPRI NTHETA=2 NETA=2 NTHP=1\n$PK")], CL),
    (
        "existing-prior",
        [("$EST", "$PRIOR NWPRI\n$THETAP (3 FIX)x2\n$THETAPV BLOCK(2) 1 0.5 1 FIX\n$EST")],
        CL,
    ),
    ("theta-order", [("S1 = V", "S1 = V*THETA(OCC+1)")], ON_FIRST),
    ("theta-order", [("S1 = V", "S1 = V\nIF (ICALL.EQ.3) X = THETAF(1)")], V),
    ("theta-order", [("$EST", "$TTDF 3\n$EST")], V),
    ("hidden-code", [("S1 = V", 'S1 = V\n" X = THETA(1)')], V),
    ("hidden-code", [("TRANS2", "TRANS2 CCONTR=mine.f90")], V),
    (
        "no-effect",
        [("$PROBLEM", "$PROBLEM No code\n$THETA 1\n$OMEGA 1\n$SIGMA 1\n$PROBLEM")],
        prior(omega=1, df=3),
    ),
    (
        "no-safe-place",
        [(CL_LINE, "CL = &\n;Sim_start\nLOG( &\n;(1+ &\n;Sim_end\nTHETA(1))")],
        ON_FIRST,
    ),
    ("saved-parameters", [("$EST", "$CHAIN FILE=old.chn ISAMPLE=1\n$EST")], V),
]


@pytest.mark.parametrize(("reason", "changes", "edit"), REFUSALS)
def test_refusals(reason, changes, edit):
    with pytest.raises(nmgen.Refusal) as caught:
        emit(changed(PLAIN, *changes), edit)
    assert caught.value.reason == reason


def test_bounds_may_cut_a_prior_if_that_is_accepted():
    asked = prior(param="CL", median=4, gsd=2, truncate=True)
    text = emit(changed(PLAIN, ("(0,3)", "(0,3,8)")), asked).text
    (note,) = read_priors(nmgen.parse(text)).notes
    assert "cut off 15.9%, which leaves a median of 3.482" in note


def test_a_stream_with_an_undefined_name_is_not_edited():
    for edit in (V, nmgen.transform("boxcox", param="V")):
        with pytest.raises(nmgen.InputError, match=r"8:6: error: .*VC"):
            emit(changed(PLAIN, ("S1 = V", "S1 = VC")), edit)


def test_an_include_file_is_never_left_behind(tmp_path):
    (tmp_path / "cl.inc").write_text(CL_LINE + "\n")
    stream = nmgen.parse(changed(PLAIN, (CL_LINE, "INCLUDE cl.inc")), tmp_path / "run1.mod")
    with pytest.raises(nmgen.Refusal, match="hidden-code"):
        nmgen.emit(stream, V)
    assert "$THETAP 4 FIX" in nmgen.emit(stream, prior("normal", param="CL", mean=4, sd=1)).text


def test_a_theta_per_kilogram_is_not_taken_for_the_parameter():
    text = changed(PLAIN, ("THETA(1)", "THETA(1)*WT"), ("(0,3)", "(0,0.05)"))
    with pytest.raises(nmgen.InputError, match="per unit of WT"):
        emit(text, CL)
    assert "covariate factor is 1" in "".join(
        emit(text, prior(param="CL", median=0.06, gsd=2)).remarks
    )


def test_a_stated_scale_settles_doubt():
    text = changed(PLAIN, (CL_LINE, "CL = EXP(OCC*THETA(1)+(1-OCC)+ETA(1))"))
    emitted = emit(text, prior(theta=1, median=4, gsd=2, scale="log")).text
    assert "OCC*THETA(1)+" in emitted
    assert read_priors(nmgen.parse(emitted)).thetas[0].summary.median == pytest.approx(4)


def test_a_refusal_after_a_transform_points_into_the_original():
    with pytest.raises(nmgen.Refusal) as caught:
        emit(changed(PLAIN, ("(0,3)", "3 FIX")), nmgen.transform("boxcox", param="V"), CL)
    assert caught.value.diagnostic.line == 11


@pytest.mark.parametrize(
    ("module", "name", "fault"),
    [
        (apply, "follow_thetas", lambda real: lambda draft, order, _: real(draft, order, ())),
        (apply, "follow_thetas", lambda real: lambda *_: None),
        (apply, "rewrite_thetas", lambda real: lambda *_: None),
        (records, "written", lambda real: lambda x: real(abs(x) ** 0.5)),
    ],
)
def test_the_check_catches_a_wrong_edit(monkeypatch, module, name, fault):
    monkeypatch.setattr(module, name, fault(getattr(module, name)))
    with pytest.raises(nmgen.CheckError):
        emit(PLAIN, V)


@needs_shared
@pytest.mark.parametrize("path", shared_files("twists/*.mod"))
def test_twists(path):
    stream = nmgen.read(path)
    if stream.problems[0].has("MSFI"):
        with pytest.raises(nmgen.Refusal):
            nmgen.emit(stream, prior(theta=2, median=20, gsd=2))
        return
    text = nmgen.emit(stream, prior(theta=2, median=20, gsd=2)).text
    assert read_priors(nmgen.parse(text)).thetas[-1].summary.median == pytest.approx(20)


def test_a_theta_is_not_named_after_a_function_of_it():
    text = changed(PLAIN, ("S1 = V", "X = LOG(THETA(3))\nS1 = V*X"), ("; TVV", "\n$THETA (1,3)"))
    emitted = nmgen.emit(nmgen.parse(text), nmgen.prior(theta=3, median=3, gsd=1.2))
    assert "; IN_X: lognormal" in emitted.text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (("(0,3)", "(1,1)"), "strictly between its bounds"),
        (("$THETA (0,25) ; TVV", ";Sim_start\n$THETA (0,25)\n;Sim_end"), "fewer THETAs"),
        (("$THETA (0,3)", ";Sim_start\n$THETA (0,3)"), "fewer THETAs"),
        (("$PROBLEM", ";Sim_start\n$PROBLEM"), "fewer THETAs"),
    ],
)
def test_thetas_that_cannot_be_rewritten(change, words):
    with pytest.raises(nmgen.Refusal, match=words):
        nmgen.emit(nmgen.parse(changed(PLAIN, change)), nmgen.prior(param="CL", median=4, gsd=2))


def test_a_theta_line_that_ends_in_an_ampersand():
    text = changed(PLAIN, ("(0,3) ; TVCL\n$THETA", "(0,3) &\n"))
    emitted = nmgen.emit(nmgen.parse(text), nmgen.prior(param="V", median=20, gsd=2))
    assert "$THETA 3.218875825 ; LOG_TVV\n (0,3)\n" in emitted.text
