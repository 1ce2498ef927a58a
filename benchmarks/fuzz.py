"""Fuzz every reader, through the command line and the language server's handlers.

    python benchmarks/fuzz.py SCRATCH_FOLDER --minutes 20 [--seed N] [--atheris]

A fault is a traceback, a slow answer, a lost byte, a failed cross-check, a fix or an edit that adds
an error, a fix that is not final, a result that CRLF changes, or a control character in a report.
Each new kind is printed once, its files are kept in SCRATCH_FOLDER/faults, and fuzzing goes on.
With --atheris, coverage chooses the inputs, at a fraction of the speed. Linux and macOS only.
"""

import argparse
import contextlib
import io
import json
import os
import random
import re
import shutil
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

from fuzz_inputs import Mutator, clean_files
from lsprotocol import converters
from lsprotocol import types as lsp
from pygls.workspace import PositionCodec

import nmgen
from nmgen.cli import main
from nmgen.server import navigation
from nmgen.server.actions import Actions
from nmgen.server.diagnostics import diagnostics
from nmgen.server.document import Document
from nmgen.server.hover import hover
from nmgen.syntax.diagnostics import printable
from nmgen.syntax.source import Span, decode, encode

SECONDS = 20
# The file to damage, and the commands that read it.
READERS = {
    "m.mod": [
        "lint m.mod --format sarif",
        "lint m.mod --format github",
        "lint m.mod",
        "inspect m.mod",
        "inspect m.mod --format json",
        "prior show m.mod",
        "prior show m.mod --format json",
        "shape m.mod",
        "eval m.mod",
        "eval m.mod --ofv",
    ],
    "oral.csv": ["eval run1.mod --initial", "eval run1.mod --initial --ofv", "lint run1.mod"],
    "run1.ext": [
        "eval run1.mod",
        "emit logit run1.mod --eta 1 --inits run1.ext",
        "emit prior run1.mod --from run1.ext",
        "compare run1.ext run2.ext",
    ],
    "run1.phi": ["eval run1.mod --ofv"],
    "run1.cov": ["emit prior run1.mod --from run1.ext --only theta"],
    "run1.lst": ["compare run1.lst run2.ext"],
    "edits.toml": ["emit --spec edits.toml run1.mod"],
    "nmgen.toml": ["lint run1.mod"],
}
EDITS = [
    "boxcox m.mod --eta 1 -o new/n.mod --diff",
    "boxcox m.mod --eta 1",
    "logit m.mod --eta 2",
    "tdist m.mod --param CL",
    "john-draper m.mod --eta 1 --eta 2",
    "heavy-tail m.mod --eta 1 --inits run1.ext",
    "prior m.mod --theta 2 --median 20 --gsd 2 --truncate",
    "prior m.mod --theta 3 --kind normal --mean 1 --sd 0.1 --truncate",
    "prior m.mod --param CL --median 4 --gsd 2",
    "prior m.mod --omega 2 --df 9",
    "prior m.mod --sigma 1 --df 9",
    "prior m.mod --from run1.ext",
]
COUNTS, CONVERTER = Counter(), converters.get_converter()


class Fault(Exception):
    pass


def require(condition, fault):
    if not condition:
        raise Fault(fault)


def run(command):
    """The exit code and stdout."""
    output, errors = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        code = main(command.split())
    out, err = decode(output.buffer.getvalue()), errors.getvalue()
    COUNTS["commands"] += 1
    require(not err.startswith("nmgen: check failed"), err)
    shown = err if command.startswith("emit") else out + err
    require(printable(shown) == shown, "a control character is shown")
    if out and re.search("json|sarif", command):
        json.loads(out, parse_constant=lambda word: require(False, f"{word} is not JSON"))
    return code, out


def errors_of(text):
    found = nmgen.lint(nmgen.parse(text, "m.mod"))
    return Counter(one.rule for one in found if one.severity == "error")


def try_fixes(text, option):
    run(f"lint m.mod {option}")
    if (fixed := decode(Path("m.mod").read_bytes())) != text:
        COUNTS["fixed"] += 1
        before, after = errors_of(text), errors_of(fixed)
        # Mending one error may bring others to light.
        require(after <= before or before - after, f"the fix adds {sorted(after - before)}")
        run(f"lint m.mod {option}")
        require(decode(Path("m.mod").read_bytes()) == fixed, "a second run fixes more")


def try_edit(text, edit):
    code, edited = run(f"emit {edit}")
    if code or "--diff" in edit:
        return
    COUNTS["emitted"] += 1
    new = errors_of(edited).keys() - errors_of(text).keys()
    require(not new, f"the edit adds {sorted(new)}")
    EMITTED.append(edited)
    if "\r" not in text:
        Path("m.mod").write_bytes(encode(text.replace("\n", "\r\n")))
        require(run(f"emit {edit}")[1] == edited.replace("\n", "\r\n"), "CRLF changes the edit")


def try_server(text, rng):
    """What the handlers of `server/protocol.py` ask of a buffer."""
    text = encode(text).decode(errors="replace")
    document = Document(Path("m.mod").resolve().as_uri(), 1, text, PositionCodec())
    actions, whole = Actions(document, versioned=True), Span(0, len(text))
    answers = [*diagnostics(document, [document]), *navigation.outline(document)]
    answers += [*actions.quick_fixes(document.positions.range(whole)), *actions.fix_all()]
    for word in rng.choices(list(re.finditer(r"\w+|$", text)), k=30):
        place = document.positions.offset(document.positions.position(word.start()))
        answers += [hover(document, place, markdown=True), *navigation.definitions(document, place)]
        answers += navigation.references(document, place, with_declarations=True)
    if offered := list(actions.transforms(whole)):
        data = rng.choice(offered).data
        answers.append(actions.transformed(data["kind"], data["eta"]).edit)
    json.dumps(CONVERTER.unstructure(answers, list[lsp.LSPAny]), ensure_ascii=False).encode()


def try_input(name, text, rng):
    COUNTS["inputs"] += 1
    trials = [(run, command) for command in READERS[name]]
    if name == "m.mod":
        trials = [*rng.sample(trials, 4), (try_server, text, rng)]
        trials += [(try_fixes, text, rng.choice(["--fix", "--unsafe-fixes"]))]
        trials += [(try_edit, text, edit) for edit in rng.sample(EDITS, 4)]
        trials += [(require, bytes(nmgen.parse(encode(text))) == encode(text), "bytes are lost")]
    for trial, *arguments in trials:
        Path(name).write_bytes(encode(text))
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            trial(*arguments)
        except Exception as error:
            Path(name).write_bytes(encode(text))
            report(error, f"{trial.__name__} {arguments[-1]}")
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    Path(name).write_text(CLEAN[name])


def report(error, trial):
    frames = [f for f in traceback.extract_tb(error.__traceback__) if "/nmgen/" in f.filename]
    place = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    kind = place or " ".join(trial.split()[:2]) + re.sub(r"[A-Z0-9]\S*", "", str(error))[:50]
    if kind not in SEEN:
        SEEN.add(kind)
        folder = shutil.copytree(".", f"../faults/{os.getpid()}-{len(SEEN)}")
        print(f"FAULT in {Path(folder).resolve()}: {trial}\n  {error!r:.300} {place}", flush=True)


def too_slow(*_):
    raise Fault(f"no answer in {SECONDS} s of CPU time")


def at_random(seconds, rng):
    """Most inputs are streams, and some of those are what `emit` made of earlier ones."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        name = rng.choice([*READERS, *["m.mod"] * 10])
        del EMITTED[:-200]
        starts = rng.choice([MUTATOR.streams, MUTATOR.streams, EMITTED, [CLEAN[name]]])
        text = rng.choice(starts) if name == "m.mod" and starts else CLEAN[name]
        for _ in range(rng.randint(1, 3)):
            text = MUTATOR.changed(text, rng)
        try_input(name, text, rng)
    print(f"{len(SEEN)} kinds of fault;", ", ".join(f"{n} {what}" for what, n in COUNTS.items()))


def by_coverage(seconds):
    """The first byte of an input says which file the rest is."""
    import atheris

    def mutate(data, max_size, seed):
        return (data[:1] + encode(MUTATOR.changed(decode(data[1:]), random.Random(seed))))[
            :max_size
        ]

    def try_bytes(data):
        name = list(READERS)[sum(data[:1]) % len(READERS)]
        try_input(name, decode(data[1:]), random.Random(data))

    seeds = [*enumerate(CLEAN[name] for name in READERS), *((0, t) for t in MUTATOR.streams[:20])]
    for number, (reader, text) in enumerate(seeds):
        Path(f"../corpus/seed{number}").write_bytes(bytes([reader]) + encode(text))
    at_random(10, random.Random(0))  # imports the readers
    atheris.instrument_all()
    options = ["../corpus", "-max_len=4000", f"-max_total_time={seconds}"]
    atheris.Setup([sys.argv[0], *options], try_bytes, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--atheris", action="store_true")
    given = parser.parse_args()
    CLEAN, MUTATOR, EMITTED, SEEN = clean_files(), Mutator(), [], set()
    for folder in ("work", "corpus"):
        (given.scratch / folder).mkdir(parents=True, exist_ok=True)
    os.chdir(given.scratch / "work")
    for file, content in CLEAN.items():
        Path(file).write_text(content)
    warnings.simplefilter("error", RuntimeWarning)
    signal.signal(signal.SIGVTALRM, too_slow)
    if given.atheris:
        by_coverage(60 * given.minutes)
    else:
        at_random(60 * given.minutes, random.Random(given.seed))
