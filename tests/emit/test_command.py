import json
import os
from pathlib import Path

import pytest

import nmgen

from support import PLAIN, changed

CL = ("emit", "boxcox", "run1.mod", "--param", "CL")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("run1.mod").write_bytes(PLAIN.encode())


def files():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_result_goes_to_stdout_and_the_check_to_stderr(cli):
    Path("run1.mod").write_bytes(PLAIN.replace("\n", " ; \xb5\r\n").encode("latin-1"))
    done = cli(*CL)
    assert done.code == 0
    assert done.raw == bytes(nmgen.emit("run1.mod", nmgen.transform("boxcox", eta=1)))
    assert "check passed: 4 variables compared at 400 points, worst relative error" in done.err


def test_the_block_alone(cli):
    assert "LGPAR1 = THETA(2)\n" in cli("emit", "logit").out
    done = cli("emit", "logit", "--init", "0.3", "--init", "2", "--upper", "w=9", "--fix-only", "p")
    assert done.out.endswith("$THETA 0.3 FIX ; LGPAR1\n$THETA (0,2,9) ; LGPAR2\n")
    assert "$THETA 0 FIX" in cli("emit", "boxcox", "--init", "0", "--fix").out
    assert "$THETA (-3,-1,10)" in cli("emit", "boxcox", "--init", "-1", "--lower", "-3").out


def test_no_file_is_replaced_unasked(cli):
    assert cli(*CL, "-o", "run2.mod").code == 0
    before = files()
    for target in ("run2.mod", "run1.mod"):
        done = cli("emit", "logit", "run1.mod", "--eta", 1, "-o", target)
        assert (done.code, done.err) == (2, f"nmgen: {target} exists; give --force to replace it\n")
    assert files() == before
    assert cli("emit", "logit", "run1.mod", "--eta", 1, "-o", "run2.mod", "--force").code == 0
    assert b"LGPAR1" in files()["run2.mod"]


def test_in_place(cli):
    expected = cli(*CL).raw
    Path("run1.mod").chmod(0o640)
    mode = Path("run1.mod").stat().st_mode
    assert cli(*CL, "--in-place").out == ""
    assert files() == {"run1.mod": expected}
    assert Path("run1.mod").stat().st_mode == mode


def test_a_failed_write_loses_nothing(cli, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", disk_full)
    for where in (["--in-place"], ["-o", "run2.mod"]):
        done = cli(*CL, *where)
        assert done.code == 2
        assert "No space left" in done.err
    assert files() == {"run1.mod": PLAIN.encode()}


def test_a_diff_writes_nothing(cli):
    out = cli(*CL, "--diff", "-o", "run2.mod").out
    assert out.startswith("--- run1.mod\n+++ run2.mod\n")
    assert "\n-CL = THETA(1)*EXP(ETA(1))\n" in out
    assert list(files()) == ["run1.mod"]


def test_all_writes_a_file_for_each_transform_of_each_eligible_eta(cli):
    Path("run1.mod").write_text(changed(PLAIN, ("0.04", "0 FIX"), ("INTER", "MSFO=run1.msf")))
    done = cli("emit", "all", "run1.mod", "-o", "new/")
    names = [f"run1_{kind}_eta1" for kind in ("boxcox", "heavy-tail", "logit")]
    assert [Path(line).stem for line in done.out.split()] == names
    assert "ETA(2) has a variance of 0" in done.err
    for name in names:
        text = Path(f"new/{name}.mod").read_text()
        assert "$DATA ../pk.csv" in text
        assert f"MSFO={name}.msf" in text


def test_all_writes_nothing_if_one_file_is_in_the_way(cli):
    Path("run1_logit_eta2.mod").write_text("mine")
    assert cli("emit", "all", "run1.mod", "-o", ".").code == 2
    assert len(files()) == 2


def test_a_spec(cli):
    Path("edits.toml").write_text(
        '\ufeff[[transform]]\nkind = "boxcox"\nparam = "CL"\nlambda = { init = -1, lower = -3 }\n'
        '[[transform]]\nkind = "logit"\neta = 2\np = 0.3\n',
        encoding="utf-8",
    )
    thetas = nmgen.inspect(nmgen.parse(cli("emit", "--spec", "edits.toml", "run1.mod").out))[
        "thetas"
    ]
    assert [(theta["label"], theta["init"]) for theta in thetas[2:]] == [
        ("BXPAR1", -1),
        ("LGPAR1_2", 0.3),
        ("LGPAR2_2", 4),
    ]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ('[[transform]]\nkind = "logit"\np = 2', "transform 1: p.init: p must be inside (0,1)"),
        ('[[transform]]\nkind = "logit"\npar = "CL"', "transform 1: par: no such key"),
        ('[[transform]]\nkind = "box-cox"', "did you mean boxcox?"),
        ("[[transform]]\neta = 1", "kind: missing"),
        ("[transform]", "double brackets"),
        ("[[transforms]]", "transforms: no such key"),
        ("kind = ", "not valid TOML"),
        ("", "has no [["),
    ],
)
def test_a_faulty_spec(cli, spec, words):
    Path("edits.toml").write_text(spec)
    done = cli("emit", "--spec", "edits.toml", "run1.mod")
    assert (done.code, done.out) == (2, "")
    assert words in done.err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "the file is empty"),
        (bytes(range(256)) * 9, "binary or UTF-16"),
        (PLAIN.encode("utf-16"), "binary or UTF-16"),
        (PLAIN.encode("utf-16-be"), "binary or UTF-16"),
        (PLAIN.replace("\n", "\r").encode(), "carriage return alone"),
        (b"ID,TIME\n1,0\n", "not a control stream"),
        (b";" * 2_000_001, "larger than 2,000,000 bytes"),
        (PLAIN.replace("= V", "= " + "(" * 999 + "V" + ")" * 999).encode(), "nested more than 50"),
        (None, "cannot read run1.mod"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_gets_one_message(cli, content, words):
    Path("run1.mod").unlink() if content is None else Path("run1.mod").write_bytes(content)
    done = cli(*CL, "-o", "run2.mod")
    assert (done.code, done.out, done.err.count("nmgen: ")) == (2, "", 1)
    assert words in done.err
    assert not Path("run2.mod").exists()


def test_the_deepest_allowed_input_is_checked(cli):
    deep = (
        "IF (WT>0) THEN\n" * 50
        + "X = "
        + "SIN(" * 50
        + "WT"
        + "+1" * 248
        + ")" * 50
        + "\nENDIF" * 50
    )
    long = "IF (WT>0" + ".AND.WT>0" * 295 + ") X = 1" + "+WT" * 295
    Path("run1.mod").write_text(changed(PLAIN, ("S1 = V", f"S1 = V\n{deep}\n{long}")))
    assert cli(*CL).code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("emit", "name a transform"),
        ("emit logti", "did you mean logit?"),
        ("emit logit --init 1.5", "p must be inside (0,1), not 1.5"),
        ("emit logit --init h=1", "shapes are p and w"),
        ("emit boxcox --init 0,5", "'0,5' is not a number"),
        ("emit boxcox --param EXP", "cannot be the name"),
        ("emit boxcox --eta 0", "from 1 to 999"),
        ("emit boxcox -o run2.mod", "need a model"),
        ("emit boxcox run1.mod --param KA -o run2.mod", "no parameter called KA"),
        ("emit boxcox run1.mod --eta 1 --in-place -o run2.mod", "either"),
        ("emit all run1.mod", "needs a model and -o"),
    ],
)
def test_bad_usage(cli, words, message):
    done = cli(*words.split())
    assert (done.code, done.out, list(files())) == (2, "", ["run1.mod"])
    assert message in done.err


def test_inspect_gives_json_for_a_variance_that_overflows(cli):
    Path("run1.mod").write_text(changed(PLAIN, ("0.09", "1E300 SD")))
    found = json.loads(cli("inspect", "run1.mod", "--format", "json").out)
    assert found["etas"][0]["variance"] is None


def test_inspect(cli):
    found = json.loads(cli("inspect", "run1.mod", "--format", "json").out)
    assert found["thetas"][1] == {
        "index": 2,
        "label": "TVV",
        "fixed": False,
        "lower": 0,
        "init": 25,
        "upper": None,
    }
    assert found["etas"] == [
        {"index": 1, "label": None, "variance": 0.09, "fixed": False, "parameters": ["CL"]},
        {"index": 2, "label": None, "variance": 0.04, "fixed": False, "parameters": ["V", "S1"]},
    ]
    assert cli("inspect", "run1.mod").out.splitlines()[-1].split() == ["2", "0.04", "V,", "S1"]
