"""What code reads and does not set: data items, parameters and NONMEM's own variables."""

from collections.abc import Set

import numpy as np

from nmgen.evaluate.events import Events
from nmgen.evaluate.jets import Array, Jet, Plain, Value, plain
from nmgen.evaluate.values import ParameterValues

POSITIONS = {"NEWIND", "NDREC", "LIREC", "A_0FLG"}  # inputs that depend on the other records

_CONSTANTS = {"ICALL": 2.0, "NPDE_MODE": 0.0, "NPROB": 1.0, "IPROB": 1.0, "IREP": 0.0, "NREP": 0.0}


class Inputs:
    """The values of the keys in `read` on each record. `inherit` and `held` are an `Engine`'s."""

    def __init__(self, events: Events, read: Set[str], inherit: bool, held: int | None) -> None:
        self._events, self._read, self._held = events, read, held
        self._whole_arrays = {key[:-3] for key in read if key.endswith("(*)")}
        self._matrices = {key[:5] for key in read} & {"OMEGA", "SIGMA"}
        self._fixed = inputs = dict[str, Value]({**_CONSTANTS, **events.items})
        if "NEWIND" in read:
            opening = np.minimum(events.subject, 1.0) if inherit else 0.0
            inputs["NEWIND"] = np.where(events.is_first, opening, 2.0)
        if "A_0FLG" in read:
            inputs["A_0FLG"] = np.where(events.is_first | (events.item("EVID") >= 3), 1.0, 0.0)
        if "NDREC" in read:
            inputs["NDREC"] = np.arange(1.0, events.size + 1) - events.firsts[events.subject]
        if "LIREC" in read:
            inputs["LIREC"] = np.diff(events.firsts, append=events.size)[events.subject] * 1.0
        if "NIREC" in read and inherit:
            inputs["NIREC"] = events.subject + 1.0

    def at(
        self, parameters: ParameterValues, etas: Array | None, order: int, epsilons: Array | None
    ) -> dict[str, Value]:
        """The arguments are those of `Engine.run`."""
        inputs = dict(self._fixed)

        def add(key: str, values: Array) -> None:
            is_read = key in self._read or key.partition("(")[0] in self._whole_arrays
            if is_read and (values.ndim or not np.isnan(values)):
                inputs[key] = self._on_records(values)

        for index in range(parameters.theta.shape[-1]):
            add(f"THETA({index + 1})", parameters.theta[..., index])
        for name, matrix in (("OMEGA", parameters.omega), ("SIGMA", parameters.sigma)):
            if name in self._matrices:
                for row, column in zip(*np.tril_indices(matrix.shape[-1]), strict=True):
                    key = f"{name}({row + 1},{column + 1})"
                    inputs[key] = self._on_records(matrix[..., row, column])
        for index in range(parameters.omega.shape[-1]):
            add(key := f"ETA({index + 1})", np.zeros(()) if etas is None else etas[..., index])
            is_free = order and key in inputs and index != self._held
            if is_free and parameters.omega[..., index, index].any():
                inputs[key] = Jet.variable(key, plain(inputs[key]), order)
        for index in range(parameters.sigma.shape[-1]):
            inputs[f"EPS({index + 1})"] = 0.0 if epsilons is None else epsilons[:, index]
        return inputs

    def _on_records(self, values: Array) -> Plain:
        """One value, or one for each subject, as lanes."""
        if not values.ndim:
            return values[()]
        events = self._events
        return values if events.size == events.subject_count else values.take(events.subject, -1)
