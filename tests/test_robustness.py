"""Hostile surroundings and hostile text, met as a user meets them: through whole commands."""

import csv
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from nmgen.syntax.diagnostics import printable

from support import EXAMPLES, PLAIN, changed

needs_posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX limits or signals")
RUN1 = (EXAMPLES / "run1.mod").read_text()
NMGEN = [sys.executable, "-m", "nmgen"]
EMIT = "emit boxcox run1.mod --eta 1"
WRITERS = [f"{EMIT} --in-place", f"{EMIT} -o run2.mod", "lint run1.mod --fix"]
NASTY = '\x1b[2J\x1b]0;title\x07 \u202e "\\ %0A ::error::x =1+1,é😀'


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    shutil.copy(EXAMPLES / "oral.csv", "oral.csv")
    save(RUN1)


def save(text, name="run1.mod"):
    Path(name).write_bytes(text.encode())


def files():
    return {path: path.read_bytes() for path in Path().iterdir()}


def run(command, before=(), **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.run([*before, *NMGEN, *command.split()], timeout=300, **pipes | options)


def capped(**limits):
    """Options for a process with limits such as FSIZE=100."""
    import resource

    def apply():
        for name, limit in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (limit, limit))

    return {"preexec_fn": apply}


def with_a_fix_to_make(command):
    if "lint" in command:
        save(changed(RUN1, ("$INPUT", "stray words\n$INPUT")))
    return files()


DOUBLING = "".join(f'$ABBR REPLACE X{n}="X{n + 1}+X{n + 1}"\n' for n in range(60))
ENDLESS = "X = 0\nDO WHILE (X.GE.0)\nX = X+1\nENDDO\nS2 = V*(X+1)/X"
PAST_THE_LIMITS = {
    "an include file cannot include": [("S2 = V", "$INCLUDE run1.mod")],
    "larger than 2,000,000 bytes": [("S2 = V", "$INCLUDE oral.csv 999999999")],
    "67,000": [("$PK", f"{DOUBLING}$PK"), ("S2 = V", "S2 = X0")],
    "nested more than 50": [("= V\n", f"= {'(' * 30_000}V{')' * 30_000}\n")],
    "300": [("= V\n", f"= V{'+1' * 30_000}\n")],
    "more than 50": [("S2 = V\n", "IF (V>0) THEN\n" * 9999 + "ENDIF\n" * 9999)],
    "limit of 10,000": [("(0,1.2)", "(0,1.2)x999999999")],
    "limit of 500": [("$OMEGA 0.05", "$OMEGA BLOCK(99999) VALUES(1,0)")],
}


@pytest.mark.parametrize("command", ["lint run1.mod", "inspect run1.mod", EMIT, "eval run1.mod"])
@pytest.mark.parametrize("words", PAST_THE_LIMITS)
def test_input_past_a_limit_is_refused(cli, command, words):
    save(changed(RUN1, *PAST_THE_LIMITS[words]))
    done = cli(*command.split())
    assert done.code
    assert words in done.out + done.err


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's cap on memory")
@pytest.mark.parametrize(
    ("command", "words"),
    [("lint /dev/zero", b"larger than"), ("eval run1.mod --initial", b"DO WHILE")],
)
def test_what_never_ends_is_refused_under_caps(command, words):
    save(changed(RUN1, ("S2 = V", ENDLESS)))
    done = run(command, **capped(AS=2**30, CPU=120))
    assert (done.returncode, words in done.stderr) == (2, True)


def test_emit_refuses_a_loop_that_cannot_end(cli):
    save(changed(RUN1, ("S2 = V", ENDLESS.replace("X = X+1", "Z = X+1"))))
    done = cli(*EMIT.split())
    assert (done.code, done.out) == (2, "")
    assert "nothing in this loop changes its condition" in done.err


def test_emit_refuses_a_count_that_never_ends(cli):
    save(changed(RUN1, ("S2 = V", ENDLESS)))
    done = cli(*EMIT.split())
    assert (done.code, done.out) == (2, "")
    assert "run1.mod:16:1: error: this DO WHILE has not ended after 10,000 rounds" in done.err


@pytest.mark.parametrize(
    ("old", "new", "is_left"),
    [
        ("X.GE.0", "X.LT.500", False),
        ("X.GE.0", "X.LT.1E6*WT", True),
        ("X = X+1", "X = X+1\nIF (X.GT.1E6*WT) X = -1", True),
        ("X = X+1", "X = X+1\nIF (X.GT.1E6*WT) EXIT 1", True),
    ],
)
def test_the_check_leaves_only_a_loop_whose_end_depends_on_inputs(cli, old, new, is_left):
    save(changed(RUN1, ("S2 = V", ENDLESS.replace(old, new))))
    done = cli(*EMIT.split())
    assert (done.code, "the loop at line 16 past 60 rounds" in done.err) == (0, is_left)


@pytest.mark.parametrize("command", [EMIT, "rule --all", "--help"])
def test_a_closed_pipe(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = run(command, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@needs_posix
def test_remarks_never_end_up_in_the_result():
    expected = run(EMIT).stdout
    reader, writer = os.pipe()
    os.close(reader)
    for options in ({"preexec_fn": lambda: os.close(2)}, {"stderr": writer}):
        assert run(EMIT, **options).stdout == expected
    os.close(writer)


@needs_posix
@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk_loses_nothing(command):
    before = with_a_fix_to_make(command)
    done = run(command, **capped(FSIZE=100))
    assert (done.returncode, files()) == (2, before)
    assert done.stderr.startswith(b"nmgen: cannot write run")


@needs_posix
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_result_that_is_cut_short_is_an_error(unbuffered):
    with Path("out.mod").open("wb") as file:
        environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        done = run(EMIT, stdout=file, env=environment, **capped(FSIZE=100))
    assert done.returncode == 2
    assert done.stderr.startswith(b"nmgen: cannot write the output")


@needs_posix
@pytest.mark.parametrize("command", WRITERS)
def test_a_read_only_folder(command):
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("root may write anywhere")
    before = with_a_fix_to_make(command)
    Path().chmod(0o555)
    done = run(command, as_a_user)
    Path().chmod(0o755)
    assert (done.returncode, files()) == (2, before)
    assert done.stderr.startswith(b"nmgen: cannot write run")


@needs_posix
def test_a_loop_of_links_is_no_folder(cli):
    Path("loop").symlink_to("loop")
    done = cli(*EMIT.split(), "-o", "loop/run2.mod")
    assert (done.code, "cannot write loop/run2.mod" in done.err) == (2, True)


def interruptible(*words):
    def heed():  # a shell has its background jobs ignore the signal
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*NMGEN, *words], preexec_fn=heed, start_new_session=True, **pipes)


@needs_posix
def test_ctrl_c_stops_the_server():
    pytest.importorskip("pygls")
    request = b'{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"capabilities":{}}}'
    with interruptible("server") as process:
        os.write(process.stdin.fileno(), b"Content-Length: %d\r\n\r\n%s" % (len(request), request))
        assert process.stdout.readline().startswith(b"Content-Length")
        process.send_signal(signal.SIGINT)
        assert (process.wait(120), process.stderr.read()) == (-signal.SIGINT, b"")


@needs_posix
@pytest.mark.parametrize("command", ["inspect", "lint --jobs 2 ."])
def test_ctrl_c(command):
    for number in range(48):  # enough for two workers, of which one has nothing left to do
        save(RUN1, f"copy{number}.mod")
    os.mkfifo("slow.mod")
    with interruptible(*command.split(), "slow.mod") as process:
        with Path("slow.mod").open("wb"):  # returns once nmgen is reading
            os.killpg(process.pid, signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"nmgen: interrupted\n", 130)


@needs_posix
def test_ctrl_c_stops_workers_with_no_other_program(monkeypatch):
    monkeypatch.setenv("PATH", "")  # without psutil, joblib needs pgrep, and hangs if that fails
    command = "calibrate --subjects 25 --replicates 20000 --jobs 2 -o c.json"
    with interruptible(*command.split()) as process:
        try:
            while process.poll() is None and not any(Path().glob("*/*.json")):  # a finished part
                time.sleep(0.05)
            os.killpg(process.pid, signal.SIGINT)
            errors = process.communicate(timeout=60)[1]
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert (process.returncode, b"Traceback" in errors) == (130, False)
    assert not Path("c.json").exists()


@needs_posix
def test_workers_leave_ctrl_c_to_their_parent():
    script = """if True:
        from signal import SIG_IGN, SIGINT, default_int_handler, getsignal, signal
        from nmgen.shapes.work import Work
        signal(SIGINT, default_int_handler)
        assert Work(jobs=2).run([lambda: getsignal(SIGINT) == SIG_IGN] * 2, "") == [True, True]
        assert getsignal(SIGINT) is default_int_handler
    """
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("step", [(os, "fsync"), (Path, "replace")], ids=["writing", "renaming"])
def test_ctrl_c_while_saving_leaves_no_trace(cli, monkeypatch, command, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = with_a_fix_to_make(command)
    monkeypatch.setattr(*step, interrupt)
    assert (cli(*command.split()).code, files()) == (130, before)


@pytest.mark.parametrize(
    "command",
    [
        "lint run1.mod",
        "lint run1.mod --diff",
        "inspect run1.mod",
        "emit prior run1.mod --median 4 --gsd 2",
        f"{EMIT} --diff",
        EMIT,
    ],
)
def test_a_terminal_gets_no_control_characters(cli, monkeypatch, command):
    stray = [("$INPUT", f"{NASTY}\n$INPUT")] if "lint" in command else []
    save(changed(RUN1, ("; TVCL", f"; {NASTY}"), *stray).replace("\n", "\r\n"))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("NO_COLOR", "1")
    done = cli(*command.split())
    shown = done.out + done.err.replace(os.linesep, "\n")
    assert printable(shown) == shown
    assert "é😀" in shown


def test_text_stays_text_for_programs(cli):
    name = "a,b %0A é.mod"
    save(changed(RUN1, ("; TVCL", f"; {NASTY}"), ("oral.csv", "'%0A::error::é,x.csv'")), name)
    found = json.loads(cli("inspect", name, "--format", "json").out)
    assert found["thetas"][0]["label"].endswith('"\\ %0A ::error::x =1+1,é😀')

    (finding,) = json.loads(cli("lint", name, "--format", "json").out)
    assert (finding["path"], "%0A::error::é,x.csv" in finding["message"]) == (name, True)
    (result,) = json.loads(cli("lint", name, "--format", "sarif").out)["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
    assert (place, result["message"]["text"]) == ("a%2Cb%20%250A%20%C3%A9.mod", finding["message"])
    (annotation,) = cli("lint", name, "--format", "github").out.splitlines()
    assert "file=a%2Cb %250A é.mod," in annotation
    assert "%250A::error::é,x.csv" in annotation


def test_csv_holds_only_names_and_numbers(cli):
    table = csv.reader(io.StringIO(cli("eval", "run1.mod", "--columns", "ID,OMEGA(2,1)").out))
    assert [next(table), next(table)] == [["ID", "OMEGA(2,1)"], ["1", "0"]]
    save("ID\n1,0,100,.,1,70,=1+1\n1,1,0,3,0,70,=1+1\n", "oral.csv")
    for item in ("NOTE", "NOTE=DROP"):
        save(changed(RUN1, ("MDV WT", f"MDV WT {item}")))
        assert cli("eval", "run1.mod", "--columns", "NOTE")[:2] == (2, b"")


def test_a_legacy_code_page_changes_no_result():
    save(changed(PLAIN, ("TVCL", "Größe 模型")), "模型.mod")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = run("emit boxcox 模型.mod --eta 1 --diff", env=environment)
    assert "--- 模型.mod\n".encode() in done.stdout
    assert "Größe 模型".encode() in done.stdout
    done = run("emit boxcox 模型.mod", env=environment)
    assert (done.returncode, done.stderr.startswith(b"nmgen: say which ETA")) == (2, True)


@pytest.mark.skipif(os.name != "nt", reason="other systems' shells expand them")
def test_wildcards():
    save(RUN1, "run[2].mod")
    assert b"nothing found in 2 files" in run("lint *.mod").stderr
    assert b"nothing found in 1 file" in run("lint run[2].mo?").stderr
