"""Diagnostics after one edit of a 500-line model, beside a first lint of it. Prints Markdown.

usage: python benchmarks/after_an_edit.py
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from large_inputs import with_lines
from processes import NMGEN, duration, median, print_heading, print_row, run
from side_by_side import CORPUS, line_count

EDITS = 20
ROUNDS = 5
BETWEEN_KEYS = 0.1  # seconds


def versions(path: Path) -> Iterator[str]:
    """The text, and then edits of it. Each gives another assignment a text that was never seen."""
    text = path.read_text("latin-1")
    places = [found.end() for found in re.finditer(r"(?m)^ *[A-Z]\w* *= *(?=[A-Z(0-9])", text)]
    yield text
    for n in range(EDITS):
        at = places[n * len(places) // EDITS]
        yield f"{text[:at]}1.{n:02}*{text[at:]}"


def first_and_edit(path: Path, check: Callable[[int, str], object]) -> tuple[float, float]:
    seconds = []
    for number, text in enumerate(versions(path)):
        time.sleep(BETWEEN_KEYS)
        start = time.perf_counter()
        check(number, text)
        seconds.append(time.perf_counter() - start)
    return seconds[0], statistics.median(seconds[1:])


def in_this_process(path: Path) -> tuple[float, float]:
    from nmgen import lint, parse

    return first_and_edit(path, lambda _, text: lint(parse(text, path)))


def in_python(path: Path) -> tuple[float, float]:
    first, edit = map(float, run(sys.executable, __file__, path).output.split())
    return first, edit


def in_the_server(path: Path) -> tuple[float, float]:
    """From the message that has the text to the one that has its diagnostics."""
    pipe = subprocess.PIPE
    with subprocess.Popen([*NMGEN, "server"], stdin=pipe, stdout=pipe, bufsize=0) as server:

        def exchange(method: str, params: dict, **more: int) -> dict:
            body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more})
            server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            header = b"".join(iter(answers.readline, b"\r\n"))
            return json.loads(answers.read(int(re.search(rb"Length: (\d+)", header)[1])))

        def check(number: int, text: str) -> None:
            buffer = {"uri": path.resolve().as_uri(), "version": number}
            opened = {"textDocument": buffer | {"languageId": "nmtran", "text": text}}
            changed = {"textDocument": buffer, "contentChanges": [{"text": text}]}
            method, params = ("didChange", changed) if number else ("didOpen", opened)
            assert exchange(f"textDocument/{method}", params)["params"]["version"] == number

        with open(server.stdout.fileno(), "rb", closefd=False) as answers:
            exchange("initialize", {"processId": None, "rootUri": None, "capabilities": {}}, id=1)
            return first_and_edit(path, check)


def print_model(name: str, path: Path) -> None:
    processes, calls, servers = [], [], []
    for _ in range(ROUNDS):
        processes.append(run(*NMGEN, "lint", path, worst_status=1))
        calls.append(in_python(path))
        servers.append(in_the_server(path))
    process = median(processes).seconds
    for where, trials in (("Python", calls), ("Server", servers)):
        first, edit = map(statistics.median, zip(*trials, strict=True))
        firsts = (f"{duration(one)} ({one / edit:.1f} edits)" for one in (process, first))
        print_row(f"{name}, {line_count(path)} lines", where, duration(edit), *firsts)


def main() -> None:
    print_heading("Model", "Where", "After one edit", "`nmgen lint`", "First check there")
    if streams := sorted(CORPUS.glob("*")):
        print_model("Public", min(streams, key=lambda path: abs(line_count(path) - 500)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "long.mod")
        path.write_text(with_lines(500))
        print_model("Generated, nearly all code", path)


if __name__ == "__main__":
    print(*in_this_process(Path(sys.argv[1]))) if sys.argv[1:] else main()
