"""A model fitted with and without a transform, to one data set or to many at once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nmgen.editing.refusal import Refusal
from nmgen.emitting import emit, transform
from nmgen.errors import InputError
from nmgen.estimate.estimator import Estimator, Minimum
from nmgen.estimate.method import Method, method_for_shapes
from nmgen.evaluate.events import Events, Flags, Index
from nmgen.evaluate.jets import Array
from nmgen.evaluate.values import ParameterValues
from nmgen.model.model import Model
from nmgen.shapes.work import digest
from nmgen.syntax.stream import parse
from nmgen.transforms.kinds import kind_named, paper_kinds
from nmgen.transforms.targets import Group, choose_groups, eta_groups

METHODS = ("auto", "stream", "quadrature")

_ROUNDING = 0.05  # how far above the base model's OFV a model that contains it may end
_WORTH_CHECKING = 3.0  # a drop in OFV
_LOGIT_START = 0.1  # a variance at which the logit transform is close to a straight line


class Candidate(NamedTuple):
    """A transform on an ETA, or on those that SAME ties, and the stream that was emitted for it."""

    kind: str
    etas: Group
    text: str
    integrated: int | None  # the ETA for quadrature


class Drops(NamedTuple):
    """For each data set. A drop means nothing unless it `is_valid`."""

    drop: Array
    is_valid: Flags
    base: Minimum
    shaped: Minimum


@dataclass(frozen=True)
class Setting:
    """A model, its method and its records, in a form that can be sent to another process."""

    text: str
    path: Path | None
    method: Method
    reference: ParameterValues
    items: dict[str, Array]
    is_first: Flags

    @classmethod
    def of(
        cls, model: Model, events: Events, reference: ParameterValues, say: Callable[[str], None]
    ) -> "Setting":
        method, stream = method_for_shapes(model, say), model.stream
        events = events.for_estimation()
        return cls(str(stream), stream.path, method, reference, events.items, events.is_first)

    @property
    def key(self) -> str:
        """It covers include files too."""
        text = self.model().stream.text
        return digest(text, self.method, self.reference, self.items, self.is_first)

    def model(self, text: str | None = None) -> Model:
        return Model.load(parse(text or self.text, self.path))

    def events(self, model: Model) -> Events:
        return Events(model, self.items, is_first=self.is_first)


def candidates(
    model: Model,
    kinds: Iterable[str],
    etas: Iterable[int],
    method: str,
    say: Callable[[str], None],
) -> list[Candidate]:
    """By default, each of the paper's transforms on each ETA that can take one."""
    if method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not '{method}'")
    names = [kind_named(name).kind for name in dict.fromkeys(kinds)]
    names, etas = names or [kind.kind for kind in paper_kinds()], list(etas)
    groups = eta_groups(model, range(1, len(model.etas) + 1))
    found: list[Candidate] = []
    for group in choose_groups(model, transform(names[0], eta=etas)) if etas else groups:
        try:
            for name in names:
                text = emit(model.stream, transform(name, eta=group[0])).text
                integrates = method == "quadrature" or (
                    method == "auto" and not kind_named(name).suits_foce
                )
                integrated = group[0] if integrates and len(group) == 1 else None
                found.append(Candidate(name, group, text, integrated))
        except Refusal as refusal:
            if etas:
                raise
            say(str(refusal))
    if not found:
        raise InputError(f"{model.stream.source.name} has no ETA that can take a transform")
    return found


class Trials:
    """Some data sets of one design, and the base model's fits to them, by each method in use."""

    def __init__(self, setting: Setting, base: Estimator, events: Events, starts: ParameterValues):
        self._setting, self._base, self._events = setting, base, events
        self._sets = len(starts.theta)
        self._starts = starts
        self._base_fits: dict[int | None, Minimum] = {}

    def _fit_base(self, integrated: int | None) -> Minimum:
        if integrated not in self._base_fits:
            start = self._starts if integrated is None else self._fit_base(None).values
            self._base_fits[integrated] = self._base.fit(self._events, start, integrated)
        return self._base_fits[integrated]

    def drops(self, candidate: Candidate) -> Drops:
        """Both models are fitted by the same method, so that its error largely cancels."""
        base = self._fit_base(candidate.integrated)
        estimator = self.estimator(candidate)
        starts = _shaped_starts(estimator, candidate, base.values)
        shaped = estimator.fit(self._events, starts, candidate.integrated)
        with np.errstate(invalid="ignore"):
            drop = self._least_ofv(candidate, base, shaped) - shaped.ofv
        is_valid = base.converged & shaped.converged
        if kind_named(candidate.kind).contains_base(self._base.model, candidate.etas):
            is_valid &= drop > -_ROUNDING
            drop = np.maximum(drop, 0.0)
        return Drops(drop, is_valid, base, shaped)

    def estimator(self, candidate: Candidate) -> Estimator:
        model, reference = self._setting.model(candidate.text), self._setting.reference
        shapes = [theta.init for theta in model.thetas[len(reference.theta) :]]
        theta = np.concatenate([reference.theta, np.array(shapes, float)])
        return Estimator(model, self._setting.method, reference._replace(theta=theta))

    def _least_ofv(self, candidate: Candidate, base: Minimum, shaped: Minimum) -> Array:
        """A drop may be no more than the way out of a local optimum, so the base model follows."""
        ofv = base.ofv.copy()
        sets = np.flatnonzero(shaped.converged & (base.ofv - shaped.ofv > _WORTH_CHECKING))
        if len(sets):
            theta, omega, sigma = shaped.values.of_subjects(sets)
            eta = candidate.etas[0] - 1
            omega = _with_variance(omega, candidate.etas, base.values.omega[sets, eta, eta])
            starts = ParameterValues(theta[:, : base.values.theta.shape[1]], omega, sigma)
            again = self._base.fit(self._of_sets(sets), starts, candidate.integrated)
            ofv[sets] = np.fmin(ofv[sets], np.where(again.converged, again.ofv, np.nan))
        return ofv

    def _of_sets(self, sets: Index) -> Events:
        subjects = np.arange(self._events.subject_count).reshape(self._sets, -1)
        return self._events.of_subjects(subjects[sets].ravel())


def _shaped_starts(
    estimator: Estimator, candidate: Candidate, base: ParameterValues
) -> ParameterValues:
    """The base model's estimates, with shapes that change next to nothing."""
    theta, omega, sigma = base
    shapes = np.tile(estimator.reference.theta[theta.shape[1] :], (len(theta), 1))
    deviation = np.sqrt(omega[:, candidate.etas[0] - 1, candidate.etas[0] - 1])
    coordinates, first_shape = estimator.coordinates, f"THETA({theta.shape[1] + 1})"
    if any(coordinates.names[chart.places[0]] == first_shape for chart in coordinates.charts):
        shapes[:, 1] *= deviation / np.sqrt(_LOGIT_START)
        omega = _with_variance(omega, candidate.etas, np.full(len(theta), _LOGIT_START))
    elif kind_named(candidate.kind).is_rate:
        shapes /= np.maximum(deviation, 1.0)[:, None]
    return ParameterValues(np.hstack([theta, shapes]), omega, sigma)


def _with_variance(omega: Array, etas: Group, variance: Array) -> Array:
    """The correlations stay."""
    factor, places = np.ones(omega.shape[:2]), [index - 1 for index in etas]
    factor[:, places] = np.sqrt(variance / omega[:, places[0], places[0]])[:, None]
    return np.asarray(omega * factor[:, :, None] * factor[:, None, :])


def method_name(method: Method, integrated: int | None) -> str:
    return method.name if integrated is None else "quadrature"
