"""What depends on the number of THETAs: it is kept right, or the edit is refused."""

import re
from collections.abc import Iterator

from nmgen.editing.draft import Draft
from nmgen.editing.hidden_code import verbatim_use
from nmgen.editing.refusal import Reason
from nmgen.editing.theta_options import follow_in_options
from nmgen.model.names import index_of
from nmgen.syntax.problem import Problem
from nmgen.syntax.records import OptionRecord
from nmgen.syntax.source import Span, line_start, upper
from nmgen.syntax.vocabulary import THETA_RECORDS, VARIANCE_RECORDS

_DEFAULT_SIZES = {"LTH": 100, "LVR": 30}  # the most THETAs, and ETAs plus EPSs, without $SIZES


def require_own_parameters(draft: Draft) -> None:
    """Refuse a stream that reads parameters from a file laid out for the present ones."""
    written: set[str | None] = set()  # the files that this run makes before it reads them
    for problem in draft.stream.problems:
        for record in problem.records:
            if not isinstance(record, OptionRecord):
                continue
            file, method = record.find("FILE"), record.find("METHOD")
            is_chain = "CHAIN" in (record.name, upper(method.value or "") if method else "")
            samples = record.find("NSAMPLE")
            reads = record.name in ("MSFI", "RCOV", "RCOVI") or (
                is_chain and not (samples and samples.integer)
            )
            if reads and (file is None or file.value not in written):
                message = (
                    "this record reads parameters from a file made for the old model; "
                    "write them as $THETA, $OMEGA and $SIGMA instead"
                )
                raise draft.refusal(Reason.SAVED_PARAMETERS, message, record.name_span)
            written |= {option.value for option in (file, record.find("MSFO")) if option}


def make_room(draft: Draft, added: int) -> None:
    """Allow for `added` new THETAs straight after the model's last."""
    known = len(draft.model.thetas)
    require_own_parameters(draft)
    _follow_prior_values(draft, known, added)
    counts: set[Span] = set()
    for view in draft.all_views:
        for problem in view.stream.problems:
            _require_indexed_mapping(draft, view.stream.text, problem, known)
            counts.update(_ntheta(draft, problem))
    for span in counts:
        draft.replace(span, str(known + added))
    follow_in_options(draft, {index: index for index in range(1, known + 1)}, added)
    raise_size_limits(draft, added)


def _follow_prior_values(draft: Draft, known: int, added: int) -> None:
    """Code may read the prior values that follow the model's THETAs, and they are about to move."""
    declared = len(draft.model.parameters.all_thetas)
    unclear = []
    for view in draft.views:
        for step in view.flow.steps:
            if (index_of(step.target or "", "THETA") or 0) > known:
                unclear.append(step.line.span)
            for read in step.reads:
                index = index_of(read.key, "THETA") or 0
                if known < index <= declared and read.reference.index:
                    draft.rewrite(step.line, read.reference, f"THETA({index + added})")
                    draft.remark(
                        f"the code reads the prior value THETA({index}), now THETA({index + added})"
                    )
                elif index > known or (read.key == "THETA(*)" and declared > known):
                    unclear.append(step.line.locate(read.reference))
    if declared > known and (
        line := verbatim_use(draft, "THETA", set(range(known + 1, declared + 1)))
    ):
        unclear.append(line.span)
    if unclear:
        message = f"this may reach past the model's {known} THETAs, where the new ones would go"
        raise draft.refusal(Reason.THETA_ORDER, message, unclear[0])


def _require_indexed_mapping(draft: Draft, text: str, problem: Problem, known: int) -> None:
    """$THETAI and $THETAR may map old THETAs one by one, but must not catch a new one."""
    labels = {name for _, item in problem.numbered_thetas() for name in item.names}
    for record in problem.named("THETAI") + problem.named("THETAR"):
        code = re.sub("[;!].*", lambda found: " " * len(found[0]), record.body.of(text))
        for found in re.finditer(r"\bTHETA[IR]?\b(?: *\(([^()]*)\))?", upper(code)):
            subscript = (found[1] or "").replace(" ", "")
            numbers = re.fullmatch(r"(?:[0-9]*:)?([0-9]{1,9})", subscript)
            if subscript not in labels and not (numbers and int(numbers[1]) <= known):
                message = (
                    f"${record.name} would also rescale the new THETAs; "
                    f"limit it to THETA(1:{known})"
                )
                span = Span(*found.span()).shifted(record.body.start)
                raise draft.refusal(Reason.THETA_ORDER, message, span)


def _ntheta(draft: Draft, problem: Problem) -> Iterator[Span]:
    """Where $PRIOR counts the estimated THETAs, if it does."""
    ntheta, means = problem.option("PRIOR", "NTHETA"), problem.option("PRIOR", "NTHP")
    if ntheta and ntheta.value_span and ntheta.integer == len(draft.model.thetas):
        yield ntheta.value_span
    elif unclear := ntheta or (
        means if means and means.integer and not problem.has("THETAP") else None
    ):
        message = "NTHETA must say how many of the $THETA values are estimated, and does not"
        raise draft.refusal(Reason.THETA_ORDER, message, unclear.span)


def raise_size_limits(draft: Draft, thetas: int, variances: int = 0) -> None:
    """Keep `$SIZES` large enough for so many more values of each kind. Prior values count."""
    problems = draft.stream.problems
    needed = {
        "LTH": thetas
        + max(
            sum(item.count for name in THETA_RECORDS for _, item in problem.numbered_thetas(name))
            for problem in problems
        )
    }
    if variances:
        needed["LVR"] = variances + max(
            sum(block.size for name in VARIANCE_RECORDS for block in problem.numbered_blocks(name))
            for problem in problems
        )
    missing = []
    for name, size in needed.items():
        limits = [option for option in draft.model.problem.options("SIZES") if option.word == name]
        for limit in limits:
            if limit.value_span and limit.integer and abs(limit.integer) < size:
                draft.replace(limit.value_span, f"{'-' * (limit.integer < 0)}{size}")
        if not limits and size > _DEFAULT_SIZES[name]:
            missing.append(f"{name}={size}")
    if missing:
        first = draft.stream.records[0].span.start
        offset = line_start(draft.stream.text, first) or first  # a BOM stays first
        draft.insert(offset, f"$SIZES {' '.join(missing)}\n")
