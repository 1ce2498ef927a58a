"""What a rule is, and the list of them.

A rule is a function under `rules/` with the `rule` decorator. Its docstring is its manual: a
summary, a paragraph on why it matters and what to write (shown with each finding), any further
paragraphs, and the examples `Bad:` and `Good:`.
"""

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from nmgen.linting import rules
from nmgen.linting.analysis import Analysis
from nmgen.syntax.diagnostics import Diagnostic, Severity

Findings = Iterator[Diagnostic]
Check = Callable[[Analysis], Iterable[Diagnostic]]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

# Causes whose consequences other rules would report again. Each list takes in the one before.
LOST_RECORD = ("unknown-record", "limit", "nested-include", "unfinished-code")
UNREADABLE = (*LOST_RECORD, "syntax", "brackets", "unmatched-block")
BROKEN = (
    *UNREADABLE,
    "missing-record",
    "missing-y",
    "missing-pk-parameter",
    "undefined-name",
    "read-too-early",
    "out-of-scope",
    "undeclared-parameter",
    "invalid-subroutine",
    "conflicting-records",
)


class Rule(NamedTuple):
    name: str
    topic: str
    severity: Severity  # the highest that it gives
    check: Check
    unless: tuple[str, ...]  # it is quiet if one of these rules fires at its full severity
    blocks_edits: bool  # after it fires at full severity, no edit or check can be trusted

    @property
    def summary(self) -> str:
        return _paragraph(self.check, 0)

    @property
    def advice(self) -> str:
        return _paragraph(self.check, 1)

    def signed(self, found: Diagnostic) -> Diagnostic:
        """One of its findings, with its name and advice, and no more than its severity."""
        severity = max(found.severity, self.severity, key=SEVERITIES.index)
        return Diagnostic(
            found.source, found.span, found.message, self.name, severity, self.advice, found.fix
        )


@cache
def _paragraph(check: Check, number: int) -> str:
    paragraphs = (check.__doc__ or "\n\n").split("\n\n")
    return " ".join(paragraphs[number].split())


_RULES: dict[str, Rule] = {}


def rule(
    severity: Severity, unless: tuple[str, ...] = (), blocks_edits: bool = False
) -> Callable[[Check], Check]:
    """Register a function as the rule of its name, in the topic of its module's name."""

    def register(check: Check) -> Check:
        name, topic = check.__name__, check.__module__.rpartition(".")[2]
        name, topic = name.replace("_", "-"), topic.replace("_", "-")
        _RULES[name] = Rule(name, topic, severity, check, unless, blocks_edits)
        return check

    return register


@cache
def all_rules() -> dict[str, Rule]:
    """Every rule by its name, ordered by topic."""
    for module in pkgutil.iter_modules(rules.__path__):
        import_module(f"{rules.__name__}.{module.name}")
    return dict(sorted(_RULES.items(), key=lambda entry: entry[1].topic))
