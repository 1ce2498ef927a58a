"""One reading of a stream, shared by every command."""

import os
from functools import cached_property

from nmgen.limits import MAX_PARAMETERS
from nmgen.model.advan import Structure, read_structure
from nmgen.model.columns import Column, read_columns
from nmgen.model.estimation import EstimationStep, read_steps
from nmgen.model.flow import Flow
from nmgen.model.names import FUNCTIONS, USER_FUNCTION, index_of
from nmgen.model.parameters import Parameters, RandomEffect, Theta
from nmgen.model.steps import references
from nmgen.syntax.abbreviations import Selection
from nmgen.syntax.expressions import Reference
from nmgen.syntax.records import CodeRecord
from nmgen.syntax.statements import Statement, Verbatim, walk
from nmgen.syntax.stream import Stream, read
from nmgen.syntax.vocabulary import CODE_RECORDS

StreamOrPath = Stream | str | os.PathLike[str]


class Model:
    """The code of a stream, with the data items and parameters of its first problem."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.problem = stream.problems[0]
        self.abbreviations = stream.abbreviations

    @classmethod
    def load(cls, stream: StreamOrPath) -> "Model":
        """The model of a stream or a file, which must be free of syntax errors."""
        stream = stream if isinstance(stream, Stream) else read(stream)
        stream.require_valid()
        return cls(stream)

    @cached_property
    def blocks(self) -> dict[str, list[Statement]]:
        """Each block of abbreviated code, its records joined, in running order."""
        return {
            name: [statement for record in records for statement in record.statements]
            for name in CODE_RECORDS
            if (records := self.problem.find(name, CodeRecord))
        }

    @cached_property
    def statements(self) -> dict[str, list[Statement]]:
        """`blocks`, with nested statements laid out in the order of the text."""
        return {name: list(walk(statements)) for name, statements in self.blocks.items()}

    @cached_property
    def verbatim(self) -> list[Verbatim]:
        return [s for block in self.statements.values() for s in block if isinstance(s, Verbatim)]

    @cached_property
    def flow(self) -> Flow:
        return Flow(self.blocks, self.keys_read)

    @cached_property
    def columns(self) -> list[Column]:
        return read_columns(self.problem)

    @cached_property
    def data_items(self) -> dict[str, Column]:
        """The columns that code can read, under each of their labels."""
        return {label: c for c in self.columns if not c.dropped for label in c.labels}

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters(self.problem)

    @cached_property
    def structure(self) -> Structure | None:
        return read_structure(self.problem)

    @cached_property
    def estimation_steps(self) -> list[EstimationStep]:
        return read_steps(self.problem)

    @property
    def thetas(self) -> list[Theta]:
        return self.parameters.thetas

    @cached_property
    def etas(self) -> list[RandomEffect]:
        """The ETAs of $OMEGA. If it has no values, those that the code reads."""
        if self.parameters.etas:
            return self.parameters.etas
        count = max((index_of(key, "ETA") or 0 for key in self.flow.uses), default=0)
        indices = range(1, min(count, MAX_PARAMETERS) + 1)
        return [RandomEffect(index, None, None, False, index, None) for index in indices]

    def tied_etas(self, index: int) -> list[int]:
        """An ETA and the others that SAME gives its variance."""
        leader = self.etas[index - 1].leader
        return [eta.index for eta in self.etas if eta.leader == leader]

    @cached_property
    def is_population(self) -> bool:
        """False for single-subject data, in which ETA and ERR are the residual error."""
        if self.problem.has("SIGMA") or any(s.is_likelihood for s in self.estimation_steps):
            return True
        if self.problem.option("SIMULATION", "NOPREDICTION"):
            return True
        arrays = {
            (block, reference.name)
            for block, statements in self.statements.items()
            for statement in statements
            for reference in references(statement)
            if reference.arguments
        }
        names = {name for _, name in arrays}
        return ("PK", "ETA") in arrays or "EPS" in names or {"ETA", "ERR"} <= names

    def is_function(self, reference: Reference) -> bool:
        name = reference.name
        return bool(reference.children) and (
            name in FUNCTIONS
            or name in self.abbreviations.functions
            or bool(USER_FUNCTION.fullmatch(name))
        )

    def selection(self, reference: Reference) -> Selection | None:
        """The `$ABBR REPLACE` selection that a reference such as ETA(OCC_CL) is."""
        subscript = reference.arguments[0] if len(reference.arguments) == 1 else None
        if not isinstance(subscript, Reference):
            return None
        return self.abbreviations.selections.get(f"{reference.name}({subscript.key})")

    def selector(self, subscript: str) -> str:
        """The data item in the subscript of a selection: OCC in OCC, OCC_CL or CL_OCC."""
        items = (
            item
            for item in self.data_items
            if subscript == item
            or subscript.startswith(f"{item}_")
            or subscript.endswith(f"_{item}")
        )
        return max(items, key=len, default=subscript)

    def key(self, reference: Reference) -> str:
        """A reference's key, with ERR(n) read as the EPS or ETA that it is."""
        if reference.name == "ERR" and reference.arguments:
            return reference.key.replace("ERR", "EPS" if self.is_population else "ETA")
        return reference.key

    def keys_read(self, reference: Reference) -> tuple[str, ...]:
        """The values that a reference may stand for; none if it is a function."""
        if not reference.children:
            in_selection = reference.name in self._selection_subscripts
            return (self.selector(reference.name) if in_selection else reference.key,)
        if self.is_function(reference):
            return ()
        if self._selection_subscripts and (selection := self.selection(reference)):
            return tuple(f"{selection.array}({index})" for index in selection.indices if index)
        return (self.key(reference),)

    @cached_property
    def _selection_subscripts(self) -> set[str]:
        return {selection.subscript for selection in self.abbreviations.selections.values()}

    def parameters_reached(self, eta: int) -> list[str]:
        """The variables but Y that are computed from an ETA, not counting the way through F."""
        steps = self.flow.downstream(self.flow.uses.get(f"ETA({eta})", ()))
        return list(dict.fromkeys(s.target for s in steps if s.target and s.target != "Y"))

    def etas_reaching(self, variable: str) -> list[int]:
        """The ETAs that a variable's last value is computed from."""
        steps = [
            s
            for final in self.flow.final.values()
            if variable in final
            for s in final[variable].steps
        ]
        return sorted(filter(None, (index_of(key, "ETA") for key in self.flow.inputs(steps))))
