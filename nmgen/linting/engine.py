"""Running rules on one stream."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from nmgen.linting.analysis import Analysis
from nmgen.linting.registry import SEVERITIES, Rule, all_rules
from nmgen.model.model import Model
from nmgen.syntax.diagnostics import Diagnostic
from nmgen.syntax.stream import Stream

_RULE_LIST = r"noqa\b(?:[ \t]*:[ \t]*([\w-]+(?:[ \t]*,[ \t]*[\w-]+)*))?"
_LINE_NOQA = re.compile(rf";[ \t]*{_RULE_LIST}", re.IGNORECASE)
_FILE_NOQA = re.compile(rf";[ \t]*nmgen:[ \t]*{_RULE_LIST}", re.IGNORECASE)


class Run:
    """Runs each rule at most once, whether it was asked for or only quiets another."""

    def __init__(self, model: Model) -> None:
        self._analysis = Analysis(model)
        self._file_noqa = list(_FILE_NOQA.finditer(model.stream.source.text))
        self._may_have_noqa = "noqa" in model.stream.text.lower() or bool(model.stream.includes)
        self._rules = all_rules()
        self._results: dict[str, list[Diagnostic]] = {}
        self._harmless: set[str] = set()  # the rules that have run, and quiet no other

    def findings(self, names: Iterable[str]) -> list[Diagnostic]:
        """What these rules find, in the order of the text, the most severe first at each place."""
        source = self._analysis.stream.source
        if self._of("not-a-stream"):
            names = {"not-a-stream"}.intersection(names)
        return sorted(
            chain.from_iterable(map(self._of, names)),
            key=lambda d: (d.source is not source, d.path, d.span, SEVERITIES.index(d.severity)),
        )

    def _of(self, name: str) -> list[Diagnostic]:
        if name not in self._results:
            rule = self._rules[name]
            is_clear = self._harmless.issuperset(rule.unless) or not self._is_quieted(rule)
            found = list(map(rule.signed, rule.check(self._analysis))) if is_clear else []
            self._results[name] = found
            if not found or all(d.severity != rule.severity or self.is_hidden(d) for d in found):
                self._harmless.add(name)
        return self._results[name]

    def _is_quieted(self, rule: Rule) -> bool:
        """Whether one of its causes has a finding at full severity that no comment dismisses."""
        doubtful = (cause for cause in rule.unless if cause not in self._harmless)
        return any(self._of(cause) and cause not in self._harmless for cause in doubtful)

    def is_hidden(self, found: Diagnostic) -> bool:
        """Whether a `; noqa` comment on its line, or one for the whole file, covers a finding."""
        if not self._may_have_noqa:
            return False
        comments = [*self._file_noqa, *_LINE_NOQA.finditer(found.source.line(found.line))]
        return any(not c[1] or found.rule in re.split(r"[\s,]+", c[1].lower()) for c in comments)


def check(stream: Stream, names: Iterable[str]) -> list[Diagnostic]:
    """The findings of these rules that no `; noqa` comment hides, one for each span."""
    run = Run(Model(stream))
    by_place: dict[object, Diagnostic] = {}
    for found in (found for found in run.findings(names) if not run.is_hidden(found)):
        place = (found.path, found.span)
        first = by_place.setdefault(place, found)
        if found.fix and first is not found:  # the rule that knows more of the cause mends it
            by_place[place] = replace(first, fix=found.fix)
    return list(by_place.values())
