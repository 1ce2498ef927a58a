"""The check must reject wrong code, wherever the fault comes from."""

import pytest
from jinja2 import DictLoader

import nmgen
from nmgen import templating
from nmgen.checking import grid
from nmgen.editing.draft import Draft

from support import PLAIN, ROOT, changed

# Appendix II of Petersson et al. (2009) sets LGPAR1 twice, and reads TVTH and LGPAR2 unset.
PRINTED_LOGIT = """\
LGPAR1 = {{ theta.p }}
LGPAR1 = {{ theta.w }}
PHI = LOG(LGPAR1/(1-LGPAR1))
PAR1 = EXP(PHI+ETA(1))
ETATR = (PAR1/(1+PAR1)-TVTH)*LGPAR2
"""


def template(kind):
    return (ROOT / "templates" / f"{kind}.j2").read_text()


@pytest.fixture
def use_template(monkeypatch):
    def use(kind, text):
        overlay = templating.environment().overlay(loader=DictLoader({f"{kind}.j2": text}))
        monkeypatch.setattr(templating, "environment", lambda: overlay)

    return use


def emit(text=PLAIN, kind="boxcox"):
    return nmgen.emit(nmgen.parse(text), nmgen.transform(kind, eta=1))


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("logit", PRINTED_LOGIT),
        ("logit", changed(template("logit"), ("-{{ p }})*{{ w }}", "-0.5)*{{ w }}"))),
        ("logit", changed(template("logit"), ("{{ theta.w }}", "{{ theta.p }}"))),
        ("boxcox", "B = THETA(3)\nETATR = (EXP(ETA(1))**B-1)/B"),  # 0/0 at 0
        ("boxcox", changed(template("boxcox"), ("1E-4) THEN", "1E-13) THEN"))),  # loses digits
        ("boxcox", changed(template("boxcox"), ("/2*(1+", "/3*(1+"))),  # wrong only near 0
        ("boxcox", changed(template("boxcox"), ("ENDIF", ""))),
        ("heavy-tail", "ETATR = ETA(1)*SQRT(ETA(1)*ETA(1))**THETA(3)"),  # as printed
        ("heavy-tail", template("heavy-tail") + "ETATR = ETATR+0*SQRT(ETA(1)**2)"),  # no slope at 0
        ("heavy-tail", template("heavy-tail") + "IF (ETA(1)>1) EXIT"),
        ("heavy-tail", template("heavy-tail") + "WT = 1"),
        ("tdist", changed(template("tdist"), ("-15)", "+15)"))),
        ("john-draper", changed(template("john-draper"), ("= -1", "= 1"))),
    ],
)
def test_broken_templates_are_rejected(kind, text, use_template):
    use_template(kind, text)
    with pytest.raises(nmgen.CheckError, match="check failed"):
        emit(changed(PLAIN, ("S1 = V", "S1 = V*WT")), kind)


def test_a_failed_check_writes_nothing(use_template, cli, tmp_path):
    use_template("logit", PRINTED_LOGIT)
    (tmp_path / "run1.mod").write_text(PLAIN)
    done = cli("emit", "logit", tmp_path / "run1.mod", "--eta", 1, "-o", tmp_path / "run2.mod")
    assert (done.code, done.out) == (1, "")
    assert "check failed: CL in $PK is" in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["run1.mod"]


@pytest.mark.parametrize(
    "rare",
    [
        "IF (WT.EQ.73.5.AND.OCC.EQ.7.AND.TIME.GT.900) V = ETA(1)",
        "IF (1.EQ.2) V = ETA(1)",
        "IF (ETA(1).GT.0.3) V = 1",
    ],
)
def test_a_use_left_behind_is_found(rare, monkeypatch):
    rewrite = Draft.rewrite
    monkeypatch.setattr(
        Draft,
        "rewrite",
        lambda self, line, *rest: line.text[0] == "I" or rewrite(self, line, *rest),
    )
    with pytest.raises(nmgen.CheckError, match="V "):
        emit(changed(PLAIN, ("S1 = V", f"{rare}\nS1 = V")))


def test_the_grid_reaches_narrow_branches():
    code = """W = WT
        IF (W.EQ.73.5) THEN
          IF (OCC.EQ.7.AND.900.LT.TIME) X = 1
        ELSEIF (ID==-99) THEN
          X = 2
        ENDIF"""
    (check,) = emit(changed(PLAIN, ("S1 = V", f"S1 = V\n{code}"))).checks
    assert check.not_evaluated == ()
    assert check.points > 400
    assert 0 < check.worst_error < 1e-9


def test_what_was_not_evaluated_is_said():
    code = 'IF (1.EQ.2) X = 1\nZ = FUNCA(V)\nN = LOG(-V)\n" CALL MINE'
    (check,) = emit(changed(PLAIN, ("S1 = V", f"S1 = V\n{code}"))).checks
    assert str(check).endswith(
        "not evaluated: the branch at line 9; never finite: N; the function FUNCA; verbatim code"
    )


def test_an_ill_conditioned_model_raises_no_false_alarm():
    code = "D = (1E9+ETA(1))-1E9\nE = EXP(EXP(EXP(ETA(1))))\nI = INT(1000*ETA(1))\nR1 = 1/ETA(1)"
    code += "\nNOISE = 1/(1E7*CL-SQRT(1E7*CL*1E7*CL-1))"
    for kind in ("logit", "boxcox", "john-draper"):
        assert emit(changed(PLAIN, ("S1 = V", f"S1 = V\n{code}")), kind).checks[0].variables == 9


def test_the_check_is_repeatable():
    first = emit().checks
    for samples in (grid._random_effect, grid._near_initial):
        samples.cache_clear()
    assert emit().checks == first
