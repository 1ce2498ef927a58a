"""Where the transform's lines go, and which text changes."""

import pytest

import nmgen

from support import HEAVY_THETA, PLAIN, changed, heavy_block

CL = "CL = THETA(1)*EXP(ETA(1))\n"
NEW_CL = "CL = THETA(1)*EXP(ETATR)\n"
BLOCK = heavy_block(3)
WITH_THETA = ("$OMEGA 0.09", HEAVY_THETA + "$OMEGA 0.09")
TRUNCATION = "IF (ICALL.EQ.4) THEN\nDO WHILE (ETA(1).GT.1)\nCALL SIMETA(ETA)\nENDDO\nENDIF\n"


def emit(text, kind="heavy-tail", eta=1):
    return nmgen.emit(nmgen.parse(text), nmgen.transform(kind, eta=eta))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (CL, BLOCK + NEW_CL),
        ("; about CL\n" + CL, BLOCK + "; about CL\n" + NEW_CL),
        (
            "\t cl = 2*eta( 1 ) ; ETA(1)\n",
            heavy_block(3, indent="\t ") + "\t cl = 2*ETATR ; ETA(1)\n",
        ),
        ("CL = THETA(1)* &\n  ETA(1)\n", BLOCK + "CL = THETA(1)* &\n  ETATR\n"),
        ("CALLFL=1\n" + CL, "CALLFL=1\n" + BLOCK + NEW_CL),
        ('"FIRST\n" USE SIZES\n' + CL, '"FIRST\n" USE SIZES\n' + BLOCK + NEW_CL),
        (
            "INCLUDE nonmem_reserved_general\n" + CL,
            "INCLUDE nonmem_reserved_general\n" + BLOCK + NEW_CL,
        ),
        (
            f"IF (ETA(1)>0) THEN\n{CL}ELSE\nCL = 1\nENDIF\n",
            f"{BLOCK}IF (ETATR>0) THEN\n{NEW_CL}ELSE\nCL = 1\nENDIF\n",
        ),
        (TRUNCATION + CL, TRUNCATION + BLOCK + NEW_CL),
        (
            "IF (ICALL==3) WRITE (50,*) ETA(1)\n" + CL,
            "IF (ICALL==3) WRITE (50,*) ETA(1)\n" + BLOCK + NEW_CL,
        ),
        (
            f";Sim_start\n{CL};CL = 2*EXP(ETA(1))\n;Sim_end\n",
            f"{BLOCK};Sim_start\n{NEW_CL};CL = 2*EXP(ETATR)\n;Sim_end\n",
        ),
        (
            ";Sim_start\n; some words\n;Sim_end\n" + CL,
            ";Sim_start\n; some words\n;Sim_end\n" + BLOCK + NEW_CL,
        ),
    ],
)
def test_the_block_goes_above_the_first_use(code, expected):
    assert emit(changed(PLAIN, (CL, code))).text == changed(PLAIN, (CL, expected), WITH_THETA)


@pytest.mark.parametrize(
    "code",
    [
        "CL = EXP(ETA(1))* &\n;Sim_start\n THETA(1)\n;2*THETA(1)\n;Sim_end\n",
        "CL = &\n;Sim_start\nEXP(ETA(1))* &\n;EXP(ETA(1))*2* &\n;Sim_end\nTHETA(1)\n",
    ],
)
def test_a_statement_that_runs_into_a_simulation_section(code):
    assert BLOCK + code.replace("(ETA(1))", "(ETATR)") in emit(changed(PLAIN, (CL, code))).text


def test_an_alias_that_a_simulation_section_turns_to_the_eta():
    section = ";Sim_start\n$ABBR REPLACE X=ETA(2)\n;$ABBR REPLACE X=ETA(1)\n;Sim_end\n$PK"
    with pytest.raises(nmgen.Refusal, match="no-safe-place"):
        emit(changed(PLAIN, ("$PK", section), ("ETA(2))", "X)")))


def test_code_on_the_records_own_line():
    found = emit(changed(PLAIN, ("$PK\n", "$PK "))).text
    assert found == changed(PLAIN, ("$PK\n" + CL, "$PK \n" + BLOCK + NEW_CL), WITH_THETA)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("TVCL", "TVCL \udcb5g"),  # a Latin-1 byte
        lambda text: text.rstrip("\n"),
        lambda text: text + "\x1a",
    ],
)
def test_the_way_a_file_was_saved_is_kept(save):
    assert emit(save(PLAIN)).text == save(emit(PLAIN).text)


def test_the_transform_is_repeated_when_a_loop_redraws_a_parameter():
    def loop(after_call, clearance):
        body = f"CALL SIMETA(ETA)\n{after_call}{clearance}"
        return f"IF (ICALL==4) THEN\nDO WHILE (CL>5)\n{body}ENDDO\nENDIF\n"

    again = BLOCK.partition("\n")[2]
    assert emit(changed(PLAIN, (CL, CL + loop("", CL)))).text == changed(
        PLAIN, (CL, BLOCK + NEW_CL + loop(again, NEW_CL)), WITH_THETA
    )


@pytest.mark.parametrize(
    ("declaration", "use", "expected"),
    [
        ("$ABBR REPLACE ETA(CL)=ETA(1)", "EXP(ETA(CL))", "EXP(ETATR)"),
        ("$ABBR REPLACE ETA_CL=ETA(1)", "EXP(eta_cl)", "EXP(ETATR)"),
        ("$ABBR REPLACE K=1", "EXP(ETA(K))", "EXP(ETATR)"),
        ("$ABBR REPLACE BOTH='ETA(1)+ETA(2)*ETA(1)'", "EXP(BOTH)", "EXP(ETATR+ETA(2)*ETATR)"),
    ],
)
def test_aliases(declaration, use, expected):
    text = changed(PLAIN, ("$PK", f"{declaration}\n$PK"), ("EXP(ETA(1))", use))
    assert emit(text).text == changed(
        text, (f"CL = THETA(1)*{use}", f"{BLOCK}CL = THETA(1)*{expected}"), WITH_THETA
    )


def test_the_error_block_reads_the_variable_of_pk():
    text = emit(changed(PLAIN, ("EPS(1))", "EPS(1)*EXP(ETA(1)))"))).text
    assert text.count("ETATR =") == 1
    assert "$ERROR\nY = F*(1+EPS(1)*EXP(ETATR))" in text


@pytest.mark.parametrize("first", ["COMRES=-1\n", "IF (WT<1) RETURN\n"])
def test_the_error_block_gets_its_own_copy_if_pk_cannot_serve(first):
    text = emit(changed(PLAIN, ("EPS(1))", "EPS(1)*EXP(ETA(1)))"), (CL, first + CL))).text
    assert f"$ERROR\n{heavy_block(3, suffix='1')}Y = F*(1+EPS(1)*EXP(ETATR1))" in text
    assert text.count("$THETA") == 3


def with_occasions(omega):
    return changed(
        PLAIN,
        ("$PK", "$ABBR REPLACE ETA(OCC_CL)=ETA(3,4)\n$PK"),
        ("EXP(ETA(1))", "EXP(ETA(1)+ETA(OCC_CL))"),
        ("$SIGMA", f"{omega}\n$SIGMA"),
    )


@pytest.mark.parametrize("kind", ["heavy-tail", "logit"])
def test_a_selection_of_tied_etas_is_transformed_whole(kind):
    text = emit(with_occasions("$OMEGA BLOCK(1) 0.1\n$OMEGA BLOCK(1) SAME"), kind, eta=4).text
    assert "transform of ETA(OCC_CL)\n" in text
    assert "EXP(ETA(1)+ETATR)" in text


def test_a_selection_of_separate_etas_is_transformed_in_part():
    text = emit(with_occasions("$OMEGA 0.1 0.2"), eta=[4, 3]).text
    assert (
        heavy_block(3, eta=4, suffix="4")
        + "ETASEL = ETA(OCC_CL)\nIF (OCC.GE.2.AND.OCC.LT.3) ETASEL = ETATR4\n"
        + heavy_block(4, eta=3, suffix="3")
        + "IF (OCC.GE.1.AND.OCC.LT.2) ETASEL = ETATR3\nCL = THETA(1)*EXP(ETA(1)+ETASEL)\n"
    ) in text


def test_tied_etas_share_one_shape():
    text = changed(
        PLAIN,
        ("0.09 0.04", "BLOCK(1) 0.09\n$OMEGA BLOCK(1) SAME"),
    )
    emitted = emit(text, "boxcox", eta=[1, 2])
    assert [theta["label"] for theta in nmgen.inspect(nmgen.parse(emitted.text))["thetas"]][2:] == [
        "BXPAR"
    ]
    assert "EXP(ETATR1)\nV = THETA(2)*EXP(ETATR2)" in emitted.text


@pytest.mark.parametrize("place", ["$INPUT ID etatr", '$PK\n" ETATR = 1', "$ERROR\nETATR = 1"])
def test_a_name_in_use_anywhere_is_avoided(place):
    record = place.split()[0] + " ID" * place.startswith("$INPUT")
    assert "EXP(ETATR1)" in emit(changed(PLAIN, (record, place))).text


def test_a_second_emit_works_on_the_first():
    twice = emit(emit(PLAIN).text, eta=2).text
    assert heavy_block(4, eta=2, suffix="2") + "V = THETA(2)*EXP(ETATR2)" in twice
    assert HEAVY_THETA + HEAVY_THETA.replace("HTPAR", "HTPAR2") in twice


def test_only_the_broken_mu_becomes_an_ordinary_variable():
    text = changed(
        PLAIN,
        (CL, "mu_1 = LOG(THETA(1))\nMU_2 = LOG(THETA(2))\nCL = EXP(MU_1+ETA(1))\n"),
        ("METHOD=1 INTER\n", "METHOD=SAEM\n$TABLE MU_1 MU_2 ETA1\n"),
    )
    emitted = emit(text)
    assert emitted.text == changed(
        text,
        ("mu_1 =", "MU1 ="),
        ("CL = EXP(MU_1+ETA(1))", BLOCK + "CL = EXP(MU1+ETATR)"),
        ("$TABLE MU_1", "$TABLE MU1"),
        WITH_THETA,
    )
    assert any("EM methods (here SAEM) must now move THETA(1)" in line for line in emitted.remarks)


def test_fo_is_said_to_be_blind_to_shapes():
    assert any(
        "FO sees only" in line for line in emit(changed(PLAIN, ("METHOD=1 INTER", ""))).remarks
    )
    assert not any("FO sees only" in line for line in emit(PLAIN).remarks)
