"""The errors under which a stream must not be edited."""

from nmgen.linting.engine import Run
from nmgen.linting.registry import all_rules
from nmgen.model.model import Model
from nmgen.syntax.diagnostics import Diagnostic


def blocking_errors(model: Model) -> list[Diagnostic]:
    """Errors after which an edit or its check cannot be trusted. `; noqa` does not hide them."""
    rules = {name: rule for name, rule in all_rules().items() if rule.blocks_edits}
    return [d for d in Run(model).findings(rules) if d.severity == rules[d.rule].severity]
