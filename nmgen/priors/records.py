"""Writing $PRIOR and its values, in the style that the stream has, or else with named records."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nmgen.editing.draft import Draft
from nmgen.editing.refusal import Reason
from nmgen.editing.splicing import Splice, below_record, insert_records
from nmgen.editing.theta_order import raise_size_limits
from nmgen.evaluate.jets import Array
from nmgen.model.parameters import Theta, VarianceBlock, read_blocks, read_thetas
from nmgen.priors.layout import COUNTS, NAMED_RECORDS, MatrixPrior, PriorLayout, Study, read_layout
from nmgen.priors.plan import Plan, Wishart, written
from nmgen.syntax.problem import Problem
from nmgen.syntax.records import OptionRecord
from nmgen.syntax.source import Span
from nmgen.templating import render_lines

PLEV = "PLEV=0.999"
NEGLIGIBLE_CORRELATION = 1e-9  # NM-TRAN takes zeros in a block only if they leave a band
_POSITIONAL = {
    "THETAP": "THETA",
    "THETAPV": "OMEGA",
    "OMEGAP": "OMEGA",
    "OMEGAPD": "THETA",
    "SIGMAP": "SIGMA",
    "SIGMAPD": "THETA",
}


class _Block(NamedTuple):
    rows: list[tuple[list[str], str]]  # the lower triangle, with a comment for each row
    is_block: bool
    same: int = 0  # the size of a SAME block


class _Segment(NamedTuple):
    """What becomes of one kind of prior value."""

    old: list[Span]
    is_replaced: bool  # else the new values follow the old
    values: Sequence[tuple[str, str]] = ()
    blocks: Sequence[_Block] = ()


def _block(matrix: Array, comments: list[str], is_block: bool) -> _Block:
    deviations = np.sqrt(np.diag(matrix))
    if np.count_nonzero(matrix) > len(matrix):
        matrix = np.where(
            matrix == 0, NEGLIGIBLE_CORRELATION * np.outer(deviations, deviations), matrix
        )
    cells = [[written(x) for x in row[: i + 1]] for i, row in enumerate(matrix)]
    return _Block(list(zip(cells, comments, strict=True)), is_block)


def _spans(values: Sequence[Theta | VarianceBlock | None]) -> list[Span]:
    return [value.item.span for value in values if value]


class RecordWriter:
    """`plan` has every prior, old and new; `groups` are the THETAs' blocks, in their new order."""

    def __init__(self, draft: Draft, plan: Plan, groups: list[list[int]], appends: bool) -> None:
        self._draft = draft
        self._plan = plan
        self._groups = groups  # if `appends`, only those that follow the old ones
        self._appends = appends
        self._counts = {"NTHP": len(plan.thetas)}

    def write(self, problems: list[Problem]) -> None:
        draft = self._draft
        layout = read_layout(draft.model)
        steps = (p.has("SIMULATION") for view in draft.all_views for p in view.stream.problems)
        plev = PLEV if any(steps) else ""
        for problem in problems:
            opens = layout is None and problem is draft.model.problem
            self._write_problem(problem, render_lines("prior.j2", plev=plev) if opens else [])
        old = layout.counts if layout else dict.fromkeys(COUNTS, 0)
        added = {name: count - old[name] for name, count in self._counts.items()}
        raise_size_limits(draft, sum(added.values()), sum(added.values()))
        if layout:
            self._update_options(layout, plev)

    def _write_problem(self, problem: Problem, lines: list[str]) -> None:
        layout = read_layout(self._draft.model, problem)
        study = layout.studies[0] if layout else Study()
        segments = self._theta_segments(study)
        segments |= self._matrix_segments("OMEGA", "NETP", study.omega)
        segments |= self._matrix_segments("SIGMA", "NEPP", study.sigma)
        is_positional = layout is not None and not layout.is_named and study != Study()
        last = self._last_estimated(problem, layout) if layout and is_positional else {}
        splice = Splice(self._draft, problem)
        for name in NAMED_RECORDS:
            segment = segments[name]
            record = _POSITIONAL[name] if is_positional else name
            if segment.old:
                if segment.old[0] == last.get(record):
                    message = "this repeat count runs across two kinds of values; write them out"
                    raise self._draft.refusal(Reason.EXISTING_PRIOR, message, segment.old[0])
                last[record] = segment.old[-1]
            new = render_lines("prior-values.j2", record=record, values=segment.values)
            new += render_lines("prior-blocks.j2", record=record, blocks=segment.blocks)
            splice.remove(segment.old if segment.is_replaced else ())
            if new and record in last:
                splice.add_after(last[record], new)
            else:
                lines += new
        splice.finish()
        if lines:
            # NM-TRAN wants $PRIOR below $SUBROUTINES or $PRED. The values may stand anywhere.
            earlier = ("SUBROUTINES", "PRED", "THETA", "OMEGA", "SIGMA", "PRIOR", *NAMED_RECORDS)
            after = [record for record in problem.records if record.name in earlier][-1]
            start = below_record(self._draft.stream.text, after)
            insert_records(self._draft, Span(start, problem.records[-1].span.end), lines)

    @staticmethod
    def _last_estimated(problem: Problem, layout: PriorLayout) -> dict[str, Span]:
        last = {"THETA": read_thetas(problem)[layout.counts["NTHETA"] - 1].item.span}
        for record, count in (("OMEGA", "NETA"), ("SIGMA", "NEPS")):
            for block in read_blocks(problem, record):
                if block.first <= layout.counts[count]:
                    last[record] = block.item.span
        return last

    def _theta_segments(self, study: Study) -> dict[str, _Segment]:
        thetas = self._plan.thetas
        means = [(written(thetas[i].mean), thetas[i].comment) for g in self._groups for i in g]
        blocks = [
            _block(self._plan.covariance(group), [self._spread(i) for i in group], len(group) > 1)
            for group in self._groups
        ]
        return {
            "THETAP": _Segment(_spans(study.means), not self._appends, values=means),
            "THETAPV": _Segment(_spans(study.covariance), not self._appends, blocks=blocks),
        }

    def _spread(self, index: int) -> str:
        marginal = self._plan.thetas[index]
        is_log = marginal.asked and marginal.asked.name == "lognormal"
        return f"prior variance of {'log ' if is_log else ''}{marginal.name}"

    def _matrix_segments(
        self, name: str, count: str, old: list[MatrixPrior]
    ) -> dict[str, _Segment]:
        priors, model = self._plan.matrices[name], self._draft.model
        effects = model.etas if name == "OMEGA" else model.parameters.epsilons
        covered = [e for e in effects if e.block and e.block.leader.first in priors]
        self._counts[count] = len(covered)
        known = sum(prior.block.size for prior in old)
        is_replaced = any(first <= known and not p.is_old for first, p in priors.items())
        degrees, blocks = [], []
        for effect in covered[0 if is_replaced else known :]:
            if (block := effect.block) is None or block.first != effect.index:
                continue
            if block.is_same:
                blocks.append(_Block([], True, block.size))
                continue
            prior: Wishart = priors[block.first]
            labels = [effects[i - 1].label or f"{name}({i},{i})" for i in block.indices]
            comments = [f"prior for {label}" for label in labels]
            blocks.append(_block(prior.matrix, comments, block.item.is_block))
            degrees.append((written(prior.degrees), prior.comment))
        return {
            f"{name}P": _Segment(_spans([p.block for p in old]), is_replaced, blocks=blocks),
            f"{name}PD": _Segment(_spans([p.degrees for p in old]), is_replaced, values=degrees),
        }

    def _update_options(self, layout: PriorLayout, plev: str) -> None:
        """Counts that are written override the records, and one that is left out may be 0."""
        draft, problem = self._draft, self._draft.model.problem
        counts = layout.counts | self._counts
        needed = ["NTHETA", "NETA", *["NEPS"] * bool(counts["NEPP"]), *self._counts]
        has_counts = any(problem.option("PRIOR", name) for name in needed)
        missing = [plev] if plev and not problem.option("PRIOR", "PLEV") else []
        for name in needed if has_counts else ():
            option = problem.option("PRIOR", name)
            if option is None and counts[name]:
                missing.append(f"{name}={counts[name]}")
            elif option and option.value_span and option.integer != counts[name]:
                draft.replace(option.value_span, str(counts[name]))
        if missing:
            last = problem.find("PRIOR", OptionRecord)[-1].items[-1]
            draft.insert(last.span.end, f" {' '.join(missing)}")
