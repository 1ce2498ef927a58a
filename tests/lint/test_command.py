import gzip
import io
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

import nmgen
from nmgen.cli import with_wildcards_expanded
from nmgen.linting.running import lint

from support import PLAIN, changed

CL = "CL = THETA(1)*EXP(ETA(1))"
FAULTY = changed(PLAIN, (CL, f"{CL}*WGT"), ("(0,25)", "(0,25 FIX)"))
UNSCALED = changed(PLAIN, ("S1 = V\n", ""))
PRINTED_LOGIT = """\
LGPAR1 = THETA(3)
LGPAR1 = THETA(4)
PHI = LOG(LGPAR1/(1-LGPAR1))
PAR1 = EXP(PHI+ETA(1))
ETATR = (PAR1/(1+PAR1)-TVTH)*LGPAR2
CL = THETA(1)*EXP(ETATR)"""
VARIANTS = {
    "lower case": lambda text: text.lower().encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "Latin-1": lambda text: text.replace("TVCL", "TVCL, \xb5g").encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pk.csv").write_text("1,0,100,.,70,1\n")


def save(name, text):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def rules(outcome):
    return [entry["rule"] for entry in json.loads(outcome.out)]


def test_exit_codes(cli):
    with_note = changed(PLAIN, ("S1 = V", "S1 = V\nX = 1"))
    assert cli("lint", save("note.mod", with_note)).code == 0
    assert cli("lint", save("warning.mod", UNSCALED)).code == 1
    unknown = cli("lint", "note.mod", "--select", "missing-els")
    assert (unknown.code, "did you mean missing-else?" in unknown.err) == (2, True)


def test_text_shows_the_span_the_advice_and_the_fix(cli):
    out = cli("lint", save("run.mod", FAULTY)).out
    assert out.startswith(
        "run.mod:6:27: error[undefined-name]: WGT is never defined; did you mean WT?\n"
        f"  6 | {CL}*WGT\n"
        "    |                           ^^^\n"
        "  help: NM-TRAN rejects it (error 208)."
    )
    assert "  unsafe fix: write WT\n" in out
    assert "\x1b" not in out


def test_formats_for_programs(cli):
    save("a,b.mod", FAULTY)
    first = json.loads(cli("lint", "--format", "json").out)[0]
    assert [first[key] for key in ("path", "line", "column", "end_column")] == [
        "a,b.mod",
        6,
        27,
        30,
    ]
    assert first["fix"]["edits"][0]["text"] == "WT"
    assert cli("lint", "--format", "github").out.startswith(
        "::error title=nmgen (undefined-name),file=a%2Cb.mod,line=6,col=27,endLine=6,endColumn=30::"
    )
    (run,) = json.loads(cli("lint", "--format", "sarif").out)["runs"]
    assert [result["ruleId"] for result in run["results"]] == ["undefined-name", "theta-bounds"]
    assert cli("lint", "--statistics").out.split()[:3] == ["1", "error", "undefined-name"]


def test_a_folder_gives_its_streams_once_and_an_unreadable_file_stops_nothing(cli):
    for name in ("a.MOD", "sub/b.ctl", "c.txt", ".git/d.mod"):
        save(name, UNSCALED)
    save("sizes.mod", gzip.compress(b"GFORTRAN module version '15'"))
    save("old.mod", "GFORTRAN module version '10' created from x.f90\n")
    outcome = cli("lint", "gone.mod", ".", "a.MOD", "--format", "json", "--ignore", "note")
    assert [Path(entry["path"]).name for entry in json.loads(outcome.out)] == ["a.MOD", "b.ctl"]
    assert (outcome.code, "cannot read gone.mod" in outcome.err) == (2, True)


def test_processes_give_the_same_result():
    for number in range(40):
        save(f"run{number}.mod", FAULTY if number % 2 else UNSCALED)
    command = [sys.executable, "-m", "nmgen", "lint", "--format", "json", "--jobs"]
    one, two = (subprocess.run([*command, jobs], capture_output=True).stdout for jobs in "12")
    assert one == two
    assert len(json.loads(one)) == 60


def end_abruptly(*_, **__):
    os._exit(9)


@pytest.mark.skipif(multiprocessing.get_start_method() != "fork", reason="the patch must carry")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_worker_that_is_killed_gives_a_message(cli, monkeypatch):
    for number in range(40):
        save(f"run{number}.mod", PLAIN)
    monkeypatch.setattr("nmgen.linting.running.check", end_abruptly)
    outcome = cli("lint", "--jobs", "2")
    assert (outcome.code, "a worker process was stopped" in outcome.err) == (2, True)


def test_stdin(cli, monkeypatch):
    def piped(*words):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FAULTY.encode())))
        return cli("lint", "-", *words)

    assert piped().out.startswith("-:6:27: error")
    assert piped("--stdin-filename", "new.mod").out.startswith("new.mod:6:27")
    assert piped("--fix", "--stdin-filename", "new.mod").out == FAULTY.replace(" FIX)", ") FIX")
    assert not Path("new.mod").exists()


def test_settings(cli):
    for name in ("run.mod", "old/run.mod", "sub/run.mod"):
        save(name, FAULTY)
    save(
        "nmgen.toml",
        '[lint]\nignore = ["estimates", "note"]\nexclude = ["old"]\n'
        '[lint.per-file-ignores]\n"sub/*" = ["undefined-name"]\n',
    )
    assert rules(cli("lint", "--format", "json")) == ["undefined-name"]
    assert rules(cli("lint", "run.mod", "--format", "json", "--select", "theta-bounds")) == [
        "theta-bounds"
    ]
    assert len(rules(cli("lint", "run.mod", "--format", "json", "--isolated"))) == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[lint]\nignor = []", "did you mean ignore?"),
        ('[lint]\nignore = "syntax"', "must be a list"),
        ('ignore = ["syntax"]', "under the heading [lint]"),
        ("[lint", "line 1"),
    ],
)
def test_bad_settings(cli, text, words):
    save("nmgen.toml", text + "\n")
    outcome = cli("lint", save("run.mod", PLAIN))
    assert (outcome.code, "nmgen.toml" in outcome.err, words in outcome.err) == (2, True, True)


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_files_as_people_save_them(cli, variant):
    def summary(data):
        return [(d.line, d.column, d.rule, d.message) for d in lint(nmgen.parse(data))]

    assert summary(variant(FAULTY)) == summary(FAULTY)
    path = save("run.mod", variant(FAULTY))
    assert "FIX" in cli("lint", path, "--diff").out
    assert path.read_bytes() == variant(FAULTY)
    for _ in range(2):
        cli("lint", path, "--fix")
        start, end = (
            variant(FAULTY).lower().index(b"(0,25") + 5,
            variant(FAULTY).lower().index(b"fix)") + 4,
        )
        assert path.read_bytes() == variant(FAULTY)[:start] + b") FIX" + variant(FAULTY)[end:]


@pytest.mark.parametrize(
    ("written", "fixed"),
    [
        ("X = WT^2*-3", "X = WT**2*(-3)"),
        ("X = WT**-2*3", "X = WT**-2*3"),
        ("X = 1 : one", "X = 1 ; one"),
        ("IF (WT=1 && OCC!=2) EXIT", "IF (WT==1 .AND. OCC/=2) EXIT"),
        ("IF ((WT>1).AND.(OCC>1)) EXIT", "IF (WT>1.AND.OCC>1) EXIT"),
        ("IF ((WT>1.OR.WT<0).AND.OCC>1) EXIT", "IF ((WT>1.OR.WT<0).AND.OCC>1) EXIT"),
    ],
)
def test_safe_fixes_keep_the_meaning(cli, written, fixed):
    path = save("run.mod", changed(PLAIN, (CL, f"{written}\n{CL}")))
    cli("lint", path, "--fix")
    assert path.read_text() == changed(PLAIN, (CL, f"{fixed}\n{CL}"))


def test_stray_prose_becomes_a_comment_but_a_record_without_its_dollar_does_not(cli):
    path = save("run.mod", changed(PLAIN, ("Plain\n", "Plain\n" + "more words\n" * 60)))
    assert cli("lint", path, "--fix").code == 0
    assert path.read_text().count("; more words\n") == 60
    save(path, text := changed(PLAIN, ("$INPUT", "input")))
    assert (cli("lint", path, "--fix").code, path.read_text()) == (1, text)


def test_unsafe_fixes_mend_the_logit_as_it_was_printed(cli):
    text = changed(PLAIN, (CL, PRINTED_LOGIT), ("; TVV", "; TVV\n$THETA (0,0.5,1) (0,4)"))
    path = save("run.mod", text)
    assert (cli("lint", path, "--fix").code, path.read_text()) == (1, text)
    assert cli("lint", path, "--unsafe-fixes").code == 0
    assert path.read_text() == changed(
        text, ("LGPAR1 = THETA(4)", "LGPAR2 = THETA(4)"), ("TVTH", "LGPAR1")
    )


def test_an_include_file_is_checked_and_never_changed(cli):
    save("code.txt", "X = WT^2\n")
    outcome = cli("lint", save("run.mod", changed(PLAIN, (CL, f"INCLUDE code.txt\n{CL}"))), "--fix")
    assert outcome.out.startswith("code.txt:1:7: error[syntax]")
    assert Path("code.txt").read_text() == "X = WT^2\n"


def test_rule(cli):
    assert "missing-else" in cli("rule").out
    page = cli("rule", "missing-else").out
    assert page.index("warning 3") < page.index("Bad:") < page.index("Good:")
    assert cli("rule", "missing-els").code == 2


def test_lint_imports_no_heavy_library():
    code = "import sys, nmgen.cli; nmgen.cli.main(['lint']); print(*sys.modules)"
    save("run.mod", FAULTY)
    words = (
        subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.decode().split()
    )
    assert "nmgen.linting.rules.priors" in words
    assert {"pydantic", "jinja2", "numpy", "scipy", "pandas"}.isdisjoint(words)


def test_wildcards_are_expanded_as_a_shell_would():
    for name in ("b[1].mod", "a.mod", "c.ctl"):
        Path(name).write_text("")
    words = ["lint", "?.ctl", "b[1]*", "none*", "--ignore=*"]
    assert with_wildcards_expanded(words) == ["lint", "c.ctl", "b[1].mod", "none*", "--ignore=*"]
