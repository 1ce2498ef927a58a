"""Where `eval` gets its data, its estimates and its ETAs."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nmgen.errors import InputError
from nmgen.estimate.keys import resolve
from nmgen.estimate.method import last_step
from nmgen.evaluate.engine import Engine
from nmgen.evaluate.events import Events
from nmgen.evaluate.jets import Array, plain
from nmgen.evaluate.plan import Plan, is_kinetic_output
from nmgen.evaluate.values import ParameterValues, initial_values
from nmgen.files.estimates import Estimates, read_estimates
from nmgen.files.individuals import read_individuals
from nmgen.model.model import Model
from nmgen.model.names import INPUT_VARIABLES
from nmgen.syntax.diagnostics import did_you_mean

if TYPE_CHECKING:
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = "PathLike | pd.DataFrame | None"
Remark: TypeAlias = Callable[[str], None]


def read_events(model: Model, data: Data = None) -> Events:
    from nmgen.files.data import read_data  # pandas is slow to import

    return read_data(model, Path(data) if isinstance(data, str | os.PathLike) else data)


@dataclass
class Sources:
    """Each source is read when it is first needed, and `remark` is told of it."""

    model: Model
    data: Data = None
    ext: PathLike | None = None
    phi: PathLike | None = None
    initial: bool = False
    values: Mapping[str, float] = field(default_factory=dict)
    remark: Remark | None = None

    def __post_init__(self) -> None:
        if self.initial and self.ext is not None:
            raise InputError("give either an .ext file or the initial estimates, not both")
        self.settings = {self._settable(name): float(x) for name, x in self.values.items()}
        for key, value in self.settings.items():
            if not np.isfinite(value):
                raise InputError(f"{key} must be set to a finite number")

    def say(self, message: str) -> None:
        if self.remark:
            self.remark(message)

    def warn(self, message: str) -> None:
        if self.remark:
            return self.remark(f"warning: {message}")
        return warnings.warn(message, stacklevel=2)

    def _settable(self, name: str) -> str:
        model, key = self.model, resolve(self.model, name)
        if key in model.data_items or is_kinetic_output(model, key):
            return key
        if key in model.flow.assignments:
            raise InputError(
                f"the code computes {key}; set the THETAs or data items that it is from"
            )
        if key in model.flow.uses or key.partition("(")[0] in INPUT_VARIABLES:
            return key
        hint = did_you_mean(key, model.data_items)
        raise InputError(f"cannot set {name}: it is neither a data item nor a parameter{hint}")

    # Data

    @cached_property
    def _recorded(self) -> Events:
        events = read_events(self.model, self.data)
        for note in events.notes:
            self.warn(note)
        return events

    @cached_property
    def events(self) -> Events:
        changes = {key: x for key, x in self.settings.items() if key in self.model.data_items}
        return self._recorded.with_items(changes) if changes else self._recorded

    @cached_property
    def given(self) -> dict[str, float]:
        """The settings other than data items and parameters."""
        return {
            key: np.float64(value)
            for key, value in self.settings.items()
            if key not in self.model.data_items
            and not key.startswith(("THETA(", "OMEGA(", "SIGMA("))
        }

    # Estimates

    @cached_property
    def ext_path(self) -> Path | None:
        if self.ext is not None:
            return Path(self.ext)
        return None if self.initial else _beside(self.model.stream.path, ".ext")

    @cached_property
    def estimates(self) -> Estimates | None:
        if self.ext_path is None:
            self.say("using the initial estimates")
            return None
        if self.model.problem.has("THETAR"):
            raise InputError(
                f"$THETAR has rescaled the THETAs in {self.ext_path}; nmgen cannot undo it"
            )
        estimates = read_estimates(self.ext_path, self.model)
        self.say(f"using the final estimates in {self.ext_path}")
        steps = [step for step in self.model.estimation_steps if step.method != "CHAIN"]
        if 0 < estimates.steps < len(steps):
            counts = f"{estimates.steps} of the stream's {len(steps)} estimation steps"
            self.warn(f"{self.ext_path} holds only {counts}, so it may be cut short")
        return estimates

    @cached_property
    def _estimated(self) -> ParameterValues:
        if self.estimates is None:
            return initial_values(self.model)
        theta, *matrices = self.estimates[:3]
        omega, sigma = (np.array(m, float).reshape(len(m), len(m)) for m in matrices)
        return ParameterValues(np.array(theta, float), _unrounded(omega), sigma)

    @cached_property
    def parameters(self) -> ParameterValues:
        theta, omega, sigma = (array.copy() for array in self._estimated)
        arrays = {"THETA": theta, "ETA": omega, "EPS": sigma, "OMEGA": omega, "SIGMA": sigma}
        for key, value in self.settings.items():
            name, _, subscripts = key.rstrip(")").partition("(")
            if name not in arrays:
                continue
            at = [int(index) - 1 if index.isdecimal() else -1 for index in subscripts.split(",")]
            size = len(arrays[name])
            if len(at) != 1 + (name in ("OMEGA", "SIGMA")) or not 0 <= min(at) <= max(at) < size:
                raise InputError(f"cannot set {key}: the model has no such parameter")
            if name not in ("ETA", "EPS"):
                arrays[name][tuple(at)] = arrays[name][tuple(at[::-1])] = value
        return ParameterValues(theta, omega, sigma)

    # ETAs

    @cached_property
    def phi_path(self) -> Path | None:
        """A .phi that was not asked for is taken only with its own run's estimates and data."""
        if self.phi is not None:
            return Path(self.phi)
        path = _beside(self.ext_path, ".phi")
        if path is None or not self.model.is_population:
            return None
        if self.data is not None and not self._is_own_data():
            self.say(f"{path} is left out, since these are not the stream's data")
            return None
        return path

    def _is_own_data(self) -> bool:
        try:
            own = read_events(self.model).items
        except InputError:
            return isinstance(self.data, str | os.PathLike)  # it has moved; the IDs must agree
        items = self._recorded.items
        return all(label in items and np.array_equal(own[label], items[label]) for label in own)

    def recorded_etas(self) -> Array | None:
        """The ETAs in the .phi file, if there is one."""
        if self.phi_path is None:
            return None
        parameters, events = self._estimated, self._recorded
        found = read_individuals(self.phi_path, events.ids, len(parameters.omega))
        ours = self.estimates.method if self.estimates else ""
        if self.phi is None and ours and found.method and found.method != ours:
            methods = f"it ends with {found.method}, and {self.ext_path} with {ours}"
            raise InputError(f"{self.phi_path} is cut short or belongs to another run: {methods}")
        step = last_step(self.model)
        if self.phi is None and step and "POSTHOC" in step.options and not found.values.any():
            return None  # under FO the file holds zeros, though the tables have the ETAs
        self.say(f"using the ETAs in {self.phi_path}")
        etas = found.values.copy()
        if found.has_mu:
            keys = {f"MU_{index + 1}": index for index in range(etas.shape[1])}
            plan = Plan(self.model, keys.keys() & self.model.flow.assignments)
            for key, mu in Engine(plan, events).run(parameters).values.items():
                etas[:, keys[key]] -= np.broadcast_to(plain(mu), events.size)[events.firsts]
        return etas


def _unrounded(omega: Array) -> Array:
    """Printing six digits can push a correlation past 1. This takes it back inside."""
    varies = np.ix_(*[np.diag(omega) > 0] * 2)
    deviations = np.sqrt(np.diag(omega[varies]))
    least = np.linalg.eigvalsh(omega[varies] / np.outer(deviations, deviations)).min(initial=1.0)
    if not -1e-4 < least < 1e-9:
        return omega
    return omega + np.diag(np.diag(omega)) * (1e-8 - float(least))


def _beside(path: Path | None, suffix: str) -> Path | None:
    return path.with_suffix(suffix) if path and path.with_suffix(suffix).is_file() else None
