"""What the rules share about one stream. Each part is worked out once, when it is first asked."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, wraps
from typing import Any, TypeVar

from nmgen.files.data_options import DataOptions
from nmgen.linting.conditions import Gaps
from nmgen.linting.data_file import DataFile, open_data
from nmgen.linting.sampling import Samples
from nmgen.linting.sources import Sources
from nmgen.linting.terms import Term, nodes_by_kind
from nmgen.model.advan import ADVANS, GENERAL_LINEAR
from nmgen.model.columns import Column, read_columns
from nmgen.model.estimation import MU_METHODS
from nmgen.model.model import Model
from nmgen.model.names import OUTPUT_VARIABLES
from nmgen.model.parameters import Parameters
from nmgen.model.reach import Reach, unseen_steps
from nmgen.model.steps import Step, expressions_read
from nmgen.syntax.diagnostics import Diagnostic, Fix, Severity
from nmgen.syntax.edits import Edit
from nmgen.syntax.expressions import Expression
from nmgen.syntax.problem import Problem
from nmgen.syntax.source import Span, upper
from nmgen.syntax.statements import Command, Verbatim

WORD = re.compile(r"[A-Z][A-Z0-9_]*")
COMPARTMENT_PARAMETER = re.compile(r"(S|F|R|D|ALAG)([0-9]{1,3})")
RATE_CONSTANT = re.compile(r"K[0-9]{2,}|K[0-9]+T[0-9]+")
_ADDITIONAL_PK_PARAMETER = re.compile(
    rf"{COMPARTMENT_PARAMETER.pattern}|SC|FO|[TX]SCALE|TAU[0-9]+|AP_[0-9]+_[0-9]+"
)
_CODE_IN_FORTRAN = ("PRED", "PK", "ERROR", "DES", "AES", "MIX", "INFN", "CCONTR", "CRIT")

Item = TypeVar("Item")


def rewrite(span: Span, text: str, safe: bool = False) -> Fix:
    return Fix(f"write {text.strip()}", (Edit(span, text),), safe)


def listed(words: Iterable[str], most: int = 6) -> str:
    """Words as a message lists them: "A, B and C"."""
    items = list(words)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


class Analysis:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.stream = model.stream
        self.problem = model.problem
        self.flow = model.flow
        self.kept: dict[object, list[Any]] = {}  # by `shared`

    def finding(
        self, where: Span | Term, message: str, fix: Fix | None = None, at_most: Severity = "error"
    ) -> Diagnostic:
        """A finding, to which the engine adds the rule's name, severity and advice."""
        source, span = self.stream.origin(where.span if isinstance(where, Term) else where)
        return Diagnostic(source, span, message, "", at_most, fix=fix and self._in_file(fix))

    def _in_file(self, fix: Fix) -> Fix | None:
        if any(self.stream.is_included(edit.span) for edit in fix.edits):
            return None
        edits = (Edit(self.stream.origin(span)[1], text) for span, text in fix.edits)
        return fix._replace(edits=tuple(edits))

    def line_of(self, span: Span) -> int:
        return self.stream.diagnostic(span, "").line

    def is_plain(self, term: Term) -> bool:
        """Whether the stream has a term as it is parsed, so that a fix may quote it."""
        return upper(term.span.of(self.stream.text)) == term.text

    @cached_property
    def assignments(self) -> list[Step]:
        return [step for step in self.flow.steps if step.target]

    @cached_property
    def set_in_pk(self) -> dict[str, Step]:
        """The last assignment of each variable of $PK."""
        return {step.target or "": step for step in self.assignments if step.block == "PK"}

    @cached_property
    def _nodes(self) -> dict[str, list[tuple[Step, list[Expression]]]]:
        index: dict[str, list[tuple[Step, list[Expression]]]] = {}
        for step in self.flow.steps:
            for whole in expressions_read(step.statement):
                for kind, nodes in nodes_by_kind(whole).items():
                    index.setdefault(kind, []).append((step, nodes))
        return index

    def terms(self, *kinds: str, where: Callable[[Step], object] | None = None) -> list[Term]:
        """Every use of these operators and functions, in the steps that `where` accepts."""
        return [
            Term(step, node)
            for uses in filter(None, map(self._nodes.get, kinds))
            for step, nodes in uses
            if where is None or where(step)
            for node in nodes
        ]

    @cached_property
    def has_unread_code(self) -> bool:
        """Whether an include file that could hold anything is missing."""
        return any(include.hides_code for include in self.stream.includes)

    @cached_property
    def has_unread_names(self) -> bool:
        """Whether any include file is missing: even NONMEM's own declare further names."""
        return any(include.source is None for include in self.stream.includes)

    @cached_property
    def has_fortran_model(self) -> bool:
        """Whether a user's routine stands in for a block of code."""
        return any(self.problem.option("SUBROUTINES", name) for name in _CODE_IN_FORTRAN)

    @property
    def sees_all_code(self) -> bool:
        return not (self.has_unread_code or self.has_fortran_model)

    @cached_property
    def verbatim_words(self) -> set[str]:
        return {word for line in self.model.verbatim for word in WORD.findall(line.fortran)}

    @cached_property
    def verbatim_blocks(self) -> set[str]:
        """The blocks in which NM-TRAN does not check that names are defined."""
        blocks = self.model.statements.items()
        return {name for name, code in blocks if any(isinstance(s, Verbatim) for s in code)}

    def is_read_whole(self, *records: str) -> bool:
        """Whether the records of these names are there in full, so that they can be counted."""
        return self._faulty_records.isdisjoint(records) and not self.has_unread_code

    @cached_property
    def _faulty_records(self) -> set[str]:
        return {record.name for record in self.stream.records if record.errors}

    @cached_property
    def parameters(self) -> dict[Problem, Parameters]:
        """Those of every problem."""
        later = {problem: Parameters(problem) for problem in self.stream.problems[1:]}
        return {self.problem: self.model.parameters} | later

    @cached_property
    def columns(self) -> dict[Problem, list[Column]]:
        """Those of every problem."""
        later = {problem: read_columns(problem) for problem in self.stream.problems[1:]}
        return {self.problem: self.model.columns} | later

    @cached_property
    def dropped_labels(self) -> set[str]:
        return {label for column in self.model.columns if column.dropped for label in column.labels}

    @cached_property
    def output_words(self) -> set[str]:
        """The names in $TABLE and $SCATTERPLOT, and in verbatim code."""
        return self.verbatim_words | {
            word
            for problem in self.stream.problems
            for record in problem.named("TABLE") + problem.named("SCATTERPLOT")
            for word in WORD.findall(re.sub(";.*", "", upper(record.body.of(self.stream.text))))
        }

    @cached_property
    def basic_parameters(self) -> tuple[str, ...]:
        """What the ADVAN and TRANS require; nothing if that is not known."""
        structure = self.model.structure
        if structure is None or structure.advan not in ADVANS:
            return ()
        return ADVANS[structure.advan].parameters.get(structure.trans or 0, ())

    def is_pk_parameter(self, key: str) -> bool:
        """Whether PREDPP takes this variable from $PK."""
        structure = self.model.structure
        if structure and structure.advan not in ADVANS:  # it may take any
            return True
        if structure and structure.advan in GENERAL_LINEAR and RATE_CONSTANT.fullmatch(key):
            return True
        return key in self.basic_parameters or bool(_ADDITIONAL_PK_PARAMETER.fullmatch(key))

    def is_result(self, block: str, key: str) -> bool:
        """Whether NONMEM itself reads what this block leaves in a variable."""
        array, bracket, _ = key.partition("(")
        if array in ("E", "P", "A"):
            return bool(bracket)
        return (
            array in OUTPUT_VARIABLES
            or array in ("ETA", "EPS", "THETA")
            or key in self.model.data_items
            or (block == "PK" and self.is_pk_parameter(key))
            or (block == "ERROR" and key == "F")
        )

    @cached_property
    def results(self) -> list[Step]:
        """The assignments whose values NONMEM takes."""
        return [
            step
            for block, final in self.flow.final.items()
            for key, reach in final.items()
            if self.is_result(block, key)
            for step in reach.steps
        ]

    @cached_property
    def live(self) -> set[Step]:
        """The steps that can change the prediction or the course of the run."""
        hidden = self.verbatim_words
        roots = [
            step
            for step in self.flow.steps
            if (step.target or "").partition("(")[0] in hidden
            or (isinstance(step.statement, Command) and step.statement.keyword != "WRITE")
        ]
        return self.flow.upstream([*self.results, *roots], through_tests=True)

    @cached_property
    def read_steps(self) -> set[Step]:
        """The assignments whose values some statement may read."""
        seen: set[Step | Reach] = set()
        reaches = set(self.flow.reaches(read for step in self.flow.steps for read in step.reads))
        return {step for reach in reaches for step in unseen_steps(reach, seen)}

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.flow)

    @cached_property
    def varying_etas(self) -> int:
        """The ETAs of `sources` but those whose variance is 0."""
        idle = (f"ETA({eta.index})" for eta in self.model.parameters.etas if eta.variance == 0)
        return self.sources.etas & ~self.sources.mask(idle)

    @cached_property
    def gaps(self) -> Gaps:
        return Gaps(self.flow)

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.model, self.sources)

    @cached_property
    def estimates(self) -> bool:
        return any(problem.has("ESTIMATION") for problem in self.stream.problems)

    @property
    def has_likelihood(self) -> bool:
        """Whether Y may be a likelihood in place of a prediction."""
        steps = self.model.estimation_steps
        return "F_FLAG" in self.flow.assignments or any(step.is_likelihood for step in steps)

    @cached_property
    def mu_severity(self) -> Severity:
        uses_mus = any(step.method in MU_METHODS for step in self.model.estimation_steps)
        return "warning" if uses_mus else "note"

    @cached_property
    def data_options(self) -> DataOptions:
        return DataOptions(self.stream)

    @cached_property
    def data(self) -> DataFile | None:
        """The first problem's data file, if it is there and can be matched to $INPUT."""
        options = self.data_options
        if options.errors or options.format or not self.is_read_whole("INPUT", "DATA"):
            return None
        return open_data(options, self.model.columns) if self.stream.path else None


def shared(search: Callable[[Analysis], Iterable[Item]]) -> Callable[[Analysis], list[Item]]:
    """Make a search that several rules need run once for each stream."""

    @wraps(search)
    def kept(a: Analysis) -> list[Item]:
        if search not in a.kept:
            a.kept[search] = list(search(a))
        return a.kept[search]

    return kept
