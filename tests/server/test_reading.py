"""Hover, definitions, references and the outline."""

import pytest
from lsprotocol import types as lsp
from pygls.uris import from_fs_path

import nmgen

from support import PLAIN, changed

SPELT = """\
$PROBLEM Größe 😀
$INPUT ID TIME AMT DV=CONC WT OCC
$DATA pk.csv IGNORE=@
$ABBR REPLACE TVV=THETA(2)
$ABBR REPLACE ETA(OCC)=ETA(3,4)
$SUBROUTINES ADVAN1 TRANS2
$PK
cl = theta( 1 )*EXP(ETA(CL)+ETA(OCC))
V = TVV*WT &
   *EXP(eta(02))
IF (WT.GT.90) V = V*2
S1 = V
$ERROR
Y = F*(1+ERR(1)) + 0*THETA(CL) + 0*OMEGA(2,2)
$THETA CL=(0,3,50)
$THETA 25 FIX ; Volumen µ
$OMEGA BLOCK(2) CL=0.09
 0.01 0.04 ; on V
$OMEGA BLOCK(1) 0.25
$OMEGA BLOCK(1) SAME
$SIGMA 0.1 SD
$TABLE ID CONC V ETA2 ETA(CL) FILE=V
""".replace("\n", "\r\n")


@pytest.fixture
def buffer(editor):
    return editor.open(SPELT)


@pytest.mark.parametrize("place", ["th|eta( 1 )", "theta( |1 )", "THETA(C|L)", "(0,|3,50)"])
def test_hover_on_a_theta(buffer, place):
    assert buffer.hover(place).splitlines() == [
        "`THETA(1)`",
        "",
        "- Label: `CL`",
        "- Also written: `THETA(CL)`",
        "- Initial value: `3`",
        "- Bounds: `0 to 50`",
        "- Goes to: `CL, Y`",
    ]


@pytest.mark.parametrize(
    ("place", "facts"),
    [
        ("= T|VV", ["`THETA(2)`", "Volumen µ", "Fixed at: `25`", "Goes to: `V, S1`"]),
        ("e|ta(02)", ["`ETA(2)`", "`on V`", "0.04 (SD 0.2)", "block with: `ETA(1)`"]),
        ("0.0|4", ["`ETA(2)`\n"]),
        ("ETA|2", ["`ETA(2)`\n"]),
        ("OMEGA(2|,2)", ["`ETA(2)`\n"]),
        ("+ETA(O|CC)", ["`ETA(3)`\n", "`ETA(4)`\n", "SAME as: `ETA(3)`"]),
        ("E|RR(1)", ["`EPS(1)`", "0.01 (SD 0.1)", "Goes to: `Y`"]),
        ("S1 = |V", ["V = V*2 (line 11)", "Depends on: `ETA(2), THETA(2), WT`"]),
        ("TVV*W|T", ["column 5 of $INPUT", "Tested on: `line 11`"]),
    ],
)
def test_hover_in_other_spellings(buffer, place, facts):
    shown = buffer.hover(place)
    assert [fact for fact in facts if fact not in shown] == []


@pytest.mark.parametrize("place", ["E|XP", "; on |V", "FILE=|V", "Gr|öße"])
def test_no_hover_on_other_text(buffer, place):
    assert buffer.hover(place) is None


def test_a_label_stays_text(editor, bare_editor):
    label = "`` [a](b) <b>*c*</b> \x1b `"
    text = changed(PLAIN, ("TVCL", label))
    inert = "`` [a](b) <b>*c*</b> `"
    assert f"- Label: ``` {inert} ```\n" in editor.open(text).hover("|THETA(1)")
    assert f"- Label: {inert}\n" in bare_editor.open(text).hover("|THETA(1)")


def test_hover_shows_a_prior_on_both_scales(editor):
    logged = changed(PLAIN, ("THETA(1)*EXP(", "EXP(THETA(1)+"), ("(0,3)", "1"))
    priors = nmgen.prior("lognormal", theta=1, median=4, gsd=2, unit="L/h")
    text = nmgen.emit(nmgen.parse(logged), priors).text + "$OMEGAP 0.2 FIX\n$OMEGAPD 7 FIX\n"
    buffer = editor.open(text)
    shown = buffer.hover("EXP(|THETA(1)")
    assert "THETA is normal, mean 1.38629, variance 0.480453" in shown
    assert "EXP(THETA) has median 4 L/h, 95% from 1.028 to 15.56" in shown
    assert "variance 0.2, 7 degrees of freedom" in buffer.hover("+|ETA(1)")
    assert "Prior" not in buffer.hover("|THETA(2)")


def test_hover_works_in_a_half_typed_statement(editor):
    buffer = editor.open(changed(PLAIN, ("EXP(ETA(2))", "EXP(ETA(2)*")))
    assert "TVV" in buffer.hover("|THETA(2)")
    assert "0.04" in buffer.hover("(E|TA(2)")


@pytest.mark.parametrize("broken", ["$THETA (0,3", "$THEAT (0,3)", "$INCLUDE absent.inc"])
def test_no_value_is_shown_under_a_doubtful_number(editor, broken):
    buffer = editor.open(changed(PLAIN, ("$THETA (0,3)", broken)))
    shown = buffer.hover("|THETA(1)")
    assert "unknown until line 11 can be read" in shown
    assert "25" not in shown
    assert not buffer.definitions("|THETA(1)")


@pytest.mark.parametrize(
    ("place", "found"),
    [
        ("|theta( 1 )", [(15, "CL=(0,3,50)")]),
        ("|eta(02)", [(18, "0.04")]),
        ("S1 = |V", [(9, "V"), (11, "V")]),
        ("V = |V*2", [(9, "V")]),
        ("ID |CONC", [(2, "DV=CONC")]),
    ],
)
def test_definitions(buffer, place, found):
    assert buffer.shown(buffer.definitions(place)) == found


def test_references(buffer):
    uses = [(10, "eta(02)"), (14, "OMEGA(2,2)"), (22, "ETA2")]
    assert buffer.shown(buffer.references("|eta(02)", False)) == uses
    assert buffer.shown(buffer.references("|ETA2")) == sorted([*uses, (18, "0.04")])
    assert [line for line, _ in buffer.shown(buffer.references("S1 = |V"))] == [9, 11, 11, 12, 22]


def test_places_in_and_after_an_include_file(editor, tmp_path):
    part = tmp_path / "cl.inc"
    part.write_text("; clearance\nCL = THETA(1)*EXP(ETA(1))\n")
    text = changed(PLAIN, ("CL = THETA(1)*EXP(ETA(1))", "$INCLUDE cl.inc"), ("= V", "= V+0*CL"))
    buffer = editor.open(text, tmp_path / "run.mod")
    place = lsp.Range(lsp.Position(1, 0), lsp.Position(1, 2))
    assert list(buffer.definitions("0*|CL")) == [lsp.Location(from_fs_path(str(part)), place)]
    assert buffer.definitions("cl|.inc")[0].uri == from_fs_path(str(part))
    assert "(cl.inc, line 2)" in buffer.hover("0*|CL")
    assert buffer.shown(buffer.definitions("|THETA(2)")) == [(12, "(0,25)")]
    assert [child.name for child in buffer.outline()[4].children] == ["V", "S1"]


def test_outline(buffer, bare_editor):
    records = buffer.outline()
    assert (records[0].name, records[0].detail) == ("$PROBLEM", "Größe 😀")
    assert [child.name for child in records[6].children] == ["CL", "V", "S1"]
    (theta,) = records[9].children
    assert (theta.name, theta.detail) == ("THETA(2)", "Volumen µ")
    assert buffer.within(records[9].range) == "$THETA 25 FIX ; Volumen µ"
    flat = bare_editor.open(SPELT).outline()
    assert ("ETA(4)", "$OMEGA") in [(one.name, one.container_name) for one in flat]
