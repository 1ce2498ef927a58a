"""A transform breaks `MU_n+ETA(n)`, so that MU becomes an ordinary variable."""

from nmgen.editing.draft import Draft
from nmgen.editing.hidden_code import verbatim_use
from nmgen.editing.refusal import Reason
from nmgen.model.estimation import MU_METHODS
from nmgen.syntax.lines import Line
from nmgen.syntax.statements import Assignment


def release_mu(draft: Draft, index: int) -> dict[str, str]:
    """Rename MU_index wherever it is used. Gives the old name and the new, if there is one."""
    old = f"MU_{index}"
    if not any(old in view.flow.assignments for view in draft.views):
        return {}
    if verbatim := verbatim_use(draft, old):
        message = f"{old} must be renamed, but verbatim code uses it"
        raise draft.refusal(Reason.HIDDEN_CODE, message, verbatim.span)
    for record in draft.model.problem.named("PHIS"):
        message = f"$PHIS reads {old}+ETA({index}), and {old} must go; use $ETAS instead"
        raise draft.refusal(Reason.SAVED_PARAMETERS, message, record.name_span)
    new = draft.fresh_name(f"MU{index}")
    for view in draft.views:
        for step in view.flow.steps:
            if isinstance(step.statement, Assignment) and step.target == old:
                draft.rewrite(step.line, step.statement.target, new)
            for read in step.reads:
                if read.key == old:
                    draft.rewrite(step.line, read.reference, new)
    _rename_output_items(draft, old, new)
    draft.remark(f"{old} is now the ordinary variable {new}: {_consequence(draft, index)}")
    return {old: new}


def _rename_output_items(draft: Draft, old: str, new: str) -> None:
    items = {
        option.word_span
        for view in draft.all_views
        for problem in view.stream.problems
        for option in problem.options("TABLE") + problem.options("SCATTERPLOT")
        if view.abbreviations.apply(Line(option.word, option.word_span)).text == old
    }
    for span in items:
        draft.replace(span, new)


def _consequence(draft: Draft, index: int) -> str:
    model = draft.model
    methods = [method for method in draft.methods if method in MU_METHODS]
    inputs = model.flow.inputs(model.flow.assignments.get(f"MU_{index}", ()))
    thetas = ", ".join(sorted(key for key in inputs if key.startswith("THETA("))) or "its THETAs"
    cause = f"the model no longer depends on MU_{index}+ETA({index}) alone"
    if not methods:
        return f"{cause}. FO, FOCE and Laplace ignore MUs; EM methods would converge more slowly"
    return (
        f"{cause}. EM methods (here {', '.join(methods)}) must now move {thetas} and the shape "
        "without a MU, which is slower: allow more iterations and check convergence"
    )
