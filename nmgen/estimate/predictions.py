"""What a model gives for its data: `nmgen.predict`."""

from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np
import pandas as pd

from nmgen.errors import InputError
from nmgen.estimate.keys import resolve, split_names
from nmgen.estimate.method import Method, last_step, method_for_etas
from nmgen.estimate.objective_value import solve_subjects
from nmgen.estimate.sources import Data, PathLike, Remark, Sources
from nmgen.evaluate.engine import Engine
from nmgen.evaluate.events import Events
from nmgen.evaluate.jets import Array, plain
from nmgen.evaluate.kinetics.rates import is_linear
from nmgen.evaluate.plan import Plan, is_kinetic_output
from nmgen.files.data_options import DataOptions
from nmgen.model.estimation import MU_METHODS
from nmgen.model.model import Model, StreamOrPath
from nmgen.model.names import TABLE_ITEMS
from nmgen.syntax.diagnostics import did_you_mean

EtaChoice = Literal["auto", "search", "zero"]

# NONMEM's own table items, unless the code has a variable of the name.
_AT_ZERO = ("PRED", "PREDI", "NPRED", "RES", "RESI", "NRES")
_AT_ETAS = ("IPRED", "CIPRED", "CIPREDI", "CIRES", "CIRESI")
_ARRAYS = ("THETA(", "ETA(", "OMEGA(", "SIGMA(")


def predict(
    stream: StreamOrPath,
    columns: str | Iterable[str] | None = None,
    *,
    data: Data = None,
    ext: PathLike | None = None,
    phi: PathLike | None = None,
    initial: bool = False,
    etas: EtaChoice = "auto",
    values: Mapping[str, float] | None = None,
    remark: Remark | None = None,
) -> pd.DataFrame:
    """Columns as NONMEM would table them, with a row for each kept data record.

    The estimates and ETAs come from the .ext and .phi files beside the stream, if they are there.
    `values` sets data items and parameters; if it gives all that the columns need, there is one
    row and no data are read. `remark` is told which files are used.
    """
    if etas not in ("auto", "search", "zero") or (phi is not None and etas != "auto"):
        raise InputError("the ETAs come from one of: a .phi file, 'auto', 'search' and 'zero'")
    model = Model.load(stream)
    sources = Sources(model, data, ext, phi, initial, values or {}, remark)
    if columns is None:
        columns = [
            *(item for item in ("ID", "TIME", "DV") if item in model.data_items),
            "IPRED",
            "PRED",
        ]
    names = split_names(columns) if isinstance(columns, str) else list(columns)
    if not names:
        raise InputError("name at least one column")
    keys = {name: resolve(model, name) for name in names}
    found = _Columns(sources, list(keys.values()), etas).compute()
    return pd.DataFrame({name: found[key] for name, key in keys.items()})


def as_csv(table: pd.DataFrame) -> str:
    """Fifteen digits keep every data value as it was written, and whole numbers whole."""
    header = table.iloc[:0].to_csv(index=False, lineterminator="\n")
    table = table + 0.0  # turns -0 into 0
    row = ",".join(["%.15g"] * table.shape[1]) + "\n"
    return header + "".join(row % values for values in table.itertuples(index=False, name=None))


class _Columns:
    def __init__(self, sources: Sources, keys: list[str], choice: EtaChoice) -> None:
        self._sources = sources
        self._choice = choice
        self._model = model = sources.model
        own = [key for key in keys if self._is_own(key)]
        self._derived = [key for key in keys if key not in own]
        for key in self._derived:
            self._require_known(key)
        flag = ["F_FLAG"] if "F_FLAG" in model.flow.assignments else []
        for_y = ["Y", *flag] if any("RES" in key for key in self._derived) else ["Y"]
        at_etas = own + for_y * any(key in _AT_ETAS for key in self._derived)
        at_zero = for_y * any(key in _AT_ZERO for key in self._derived)
        self._individual = Plan(model, at_etas, sources.given)
        self._typical = Plan(model, at_zero, sources.given)

    def _is_own(self, key: str) -> bool:
        model = self._model
        if key in ("EVID", "MDV") and model.structure is not None:
            return True
        is_stored = key in model.data_items or key in model.flow.assignments
        return is_stored or is_kinetic_output(model, key) or key.startswith(_ARRAYS)

    def _require_known(self, key: str) -> None:
        model = self._model
        if key in _AT_ZERO + _AT_ETAS:
            if "Y" not in model.flow.assignments:
                raise InputError(f"{key} needs Y, which the code does not set")
            return
        if any(key in column.labels for column in model.columns):
            raise InputError(f"$INPUT drops {key}, so it is not kept")
        if key in TABLE_ITEMS or key.startswith("CI"):
            raise InputError(f"nmgen does not compute NONMEM's table item {key}")
        hint = did_you_mean(key, [*model.data_items, *model.flow.assignments, "PRED"])
        raise InputError(f"{key} is neither a data item nor a variable of the model{hint}")

    def compute(self) -> dict[str, Array]:
        sources = self._sources
        events, etas = self._made_up_record(), None
        if events is None:
            events, etas = sources.events, self._etas()
        given = sources.given
        individual = self._run(self._individual, events, etas, given)
        at_zero = {key: x for key, x in given.items() if not key.startswith(("ETA(", "EPS("))}
        typical = self._run(self._typical, events, None, at_zero)
        found = dict(individual)
        for key in self._derived:
            values = typical if key in _AT_ZERO else individual
            found[key] = _residuals(events, values) if "RES" in key else values["Y"]
        for key, values_of_key in found.items():
            if len(broken := np.flatnonzero(~np.isfinite(values_of_key))):
                cause = f"{key} is not finite on {len(broken)} records, of which this is the first"
                sources.warn(str(events.failure(broken[0], cause)))
        return found

    def _run(
        self, plan: Plan, events: Events, etas: Array | None, given: Mapping[str, float]
    ) -> dict[str, Array]:
        outcome = Engine(plan, events, given=given).run(self._sources.parameters, etas)
        outcome.require_success(events)
        return {k: np.broadcast_to(plain(v), events.size) for k, v in outcome.values.items()}

    def _made_up_record(self) -> Events | None:
        """One record of the values that were set, if those are all that the columns need."""
        sources, model = self._sources, self._model
        if not sources.settings or sources.data is not None or sources.phi is not None:
            return None
        items = {
            key: np.array([x]) for key, x in sources.settings.items() if key in model.data_items
        }
        events = Events(model, items or {"ID": np.ones(1)}, "<values>")
        plans = (self._individual, self._typical)
        needed = {key for plan in plans for key in plan.inputs if key in model.data_items}
        lacking = sorted(
            needed - {label for key in items for label in model.data_items[key].labels}
        )
        if any(plan.needs_kinetics for plan in plans) or self._choice == "search":
            return None
        if not lacking and not any("RES" in key for key in self._derived):
            return events
        path = DataOptions(model.stream).path
        if path is None or not path.exists():
            raise InputError(f"there is no data file, so set {', '.join(lacking) or 'DV'} as well")
        return None

    def _etas(self) -> Array | None:
        sources, model = self._sources, self._model
        read = {key for key in self._individual.inputs if key.startswith("ETA(")}
        if self._choice == "zero" or not read - sources.given.keys():
            return None
        if self._choice == "auto" and (recorded := sources.recorded_etas()) is not None:
            return recorded
        if self._choice == "auto" and model.structure and not is_linear(model.structure):
            sources.warn("the ETAs are 0, since there is no .phi file and nmgen cannot solve $DES")
            return None
        try:
            return self._searched_etas()
        except InputError as error:
            hint = "the search for the ETAs failed, which a .phi file or --etas zero would avoid"
            raise InputError(f"{hint}:\n{error}") from error

    def _searched_etas(self) -> Array | None:
        sources, model = self._sources, self._model
        method, step = method_for_etas(model), last_step(model)
        if self._choice == "search":
            method = method or Method(interaction=True)
        elif (
            method is None
            or "DV" not in sources.events.items
            or not len(sources.events.observations)
        ):
            sources.say("the ETAs are 0, as there is no conditional estimation to do")
            return None
        etas = solve_subjects(sources, method, None).etas
        is_em = step is not None and step.method in MU_METHODS
        sources.say(
            "estimated each subject's ETAs from the data"
            + "; these are modes, not EM's means" * is_em
        )
        return etas


def _residuals(events: Events, values: Mapping[str, Array]) -> Array:
    is_counted = (events.item("MDV") == 0) & (values.get("F_FLAG", 0) == 0)
    return np.where(is_counted, events.item("DV") - values["Y"], 0.0)
