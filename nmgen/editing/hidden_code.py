"""Code that nmgen cannot see or change: missing include files, user Fortran, verbatim lines."""

import re

from nmgen.editing.draft import Draft
from nmgen.editing.refusal import Reason
from nmgen.syntax.statements import Verbatim

# A user's routine of these kinds receives the ETAs, or is written for a given number of THETAs.
_MODEL_ROUTINES = ("PRED", "PK", "ERROR", "PRIOR", "THETAI", "THETAR")


def require_visible_model(draft: Draft) -> None:
    for include in draft.stream.includes:
        if include.hides_code:
            message = f"cannot read {include.file}, which may use or declare any parameter"
            raise draft.refusal(Reason.HIDDEN_CODE, message, include.file_span)
    for option in draft.model.problem.options("SUBROUTINES"):
        if option.name in _MODEL_ROUTINES:
            message = f"the {option.name} routine is in Fortran, which nmgen cannot edit or check"
            raise draft.refusal(Reason.HIDDEN_CODE, message, option.span)


def verbatim_use(draft: Draft, name: str, indices: set[int] | None = None) -> Verbatim | None:
    """The first verbatim line that uses a name, or that may use these elements of an array."""
    mention = re.compile(rf"\b{name}\b(?: *\( *([0-9]{{1,9}}) *\))?")
    for view in draft.views:
        for statement in view.verbatim:
            for found in mention.finditer(re.sub("'[^']*'", "", statement.fortran)):
                if indices is None or found[1] is None or int(found[1]) in indices:
                    return statement
    return None
