"""Find what NM-TRAN would reject, and the mistakes that it accepts.

examples:
  nmgen lint run1.mod
  nmgen lint models --ignore note --format concise
  nmgen lint run1.mod --unsafe-fixes --diff

exit status: 0 with no error or warning, 1 with any, 2 on bad usage or an unreadable file
"""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from nmgen.cli import console
from nmgen.errors import InputError
from nmgen.limits import MAX_STREAM_BYTES

if TYPE_CHECKING:
    from nmgen.linting.running import Fixes, Report


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number, 1 or more")
    return int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", metavar="PATH", help="files, folders, or - for stdin (default: .)")
    rules = "rules, topics or severities, divided by commas"
    add("--select", action="append", metavar="RULES", help=f"report only these {rules}")
    add("--ignore", action="append", default=[], metavar="RULES", help="do not report these")
    formats = ("text", "concise", "json", "github", "sarif")
    add("--format", choices=formats, default="text", help="default: text")
    add("--statistics", action="store_true", help="count the findings of each rule")
    add("--fix", action="store_true", help="apply the fixes that keep the meaning")
    add("--unsafe-fixes", action="store_true", help="apply those and all other fixes")
    add("--diff", action="store_true", help="show the fixes as a diff, and change no file")
    add("--config", type=Path, metavar="FILE", help="use this file in place of nmgen.toml")
    add("--isolated", action="store_true", help="read no nmgen.toml")
    add("--stdin-filename", type=Path, metavar="PATH", help="the file that stdin stands for")
    add("--jobs", type=_positive, metavar="N", help="processes to use (default: one for each core)")


def run(arguments: argparse.Namespace) -> int:
    from nmgen.linting.formats import counted, summary
    from nmgen.linting.running import lint_all
    from nmgen.linting.settings import Settings
    from nmgen.syntax.stream import parse

    settings = Settings(arguments.select, arguments.ignore, arguments.config, arguments.isolated)
    fixes: Fixes = "safe" if arguments.fix or arguments.diff else "none"
    fixes = "unsafe" if arguments.unsafe_fixes else fixes
    paths, piped = arguments.paths or ["."], None
    if "-" in paths:
        if len(paths) > 1:
            raise InputError("- cannot be given with other paths")
        data = sys.stdin.buffer.read(MAX_STREAM_BYTES + 1)
        piped = parse(data, arguments.stdin_filename)
        piped.source.name = str(arguments.stdin_filename or "-")
    sources = [piped] if piped else [Path(path) for path in paths]
    reports = lint_all(sources, settings, fixes, not arguments.diff, arguments.jobs)
    findings = [found for report in reports for found in report.findings]
    failures = [report.failure for report in reports if report.failure]
    fixed = sum(report.fixed for report in reports)

    if arguments.diff:
        console.file_text("".join(map(_diff, reports)))
    elif piped and fixes != "none":  # stdout is the fixed stream
        console.file_text((reports[0].after or piped.source).text)
        sys.stderr.write(_formatted(reports, arguments, colour=False))
    else:
        console.result(_formatted(reports, arguments, console.has_colour()))
    for failure in failures:
        console.remark(failure)
    made = f"{counted(fixed, 'fix')} {'would leave' if arguments.diff else 'made, leaving'}: "
    console.remark(made * bool(fixed) + summary(findings, len(reports) - len(failures)))
    is_faulty = any(found.severity != "note" for found in findings) or (arguments.diff and fixed)
    return 2 if failures else int(bool(is_faulty))


def _formatted(reports: list["Report"], arguments: argparse.Namespace, colour: bool) -> str:
    from nmgen.linting.formats import FORMATS, statistics

    findings = [found for report in reports for found in report.findings]
    if arguments.statistics:
        return statistics(findings, arguments.format == "json")
    return FORMATS[arguments.format](findings, colour)


def _diff(report: "Report") -> str:
    from nmgen.cli.diffs import unified_diff

    before, after = report.before, report.after
    if before is None or after is None:
        return ""
    return unified_diff(before.text, after.text, before.name, before.name)
