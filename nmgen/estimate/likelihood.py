"""Each subject's deviance (-2 log likelihood, without the constant) at given ETAs."""

from collections.abc import Mapping
from functools import reduce
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from nmgen.errors import InputError
from nmgen.estimate.method import LIKELIHOOD, PREDICTION, Method
from nmgen.estimate.pooling import COUNT, SCATTER
from nmgen.evaluate.engine import Engine, Outcome
from nmgen.evaluate.events import Events, Index
from nmgen.evaluate.functions import log
from nmgen.evaluate.jets import Array, Jet, Mask, Plain, Value, plain, where
from nmgen.evaluate.lanes import take
from nmgen.evaluate.plan import Plan, refusal
from nmgen.evaluate.records import slope_key
from nmgen.evaluate.values import ParameterValues
from nmgen.model.model import Model
from nmgen.model.names import index_of


class Deviance(NamedTuple):
    """A row for each subject. `value` is infinite where the model cannot be computed."""

    value: Array
    gradient: Array  # in ETA
    expected: Array  # the Hessian, averaged over the residuals
    hessian: Array | None  # None without second derivatives


class Observed(NamedTuple):
    """The model at the observations."""

    y: Value
    variance: Value
    y_is: Plain
    outcome: Outcome


def likelihood_plan(model: Model) -> Plan:
    if "Y" not in model.flow.assignments:
        raise InputError("the code does not set Y")
    return Plan(model, [key for key in ("Y", "F_FLAG") if key in model.flow.assignments])


class Likelihood:
    def __init__(
        self,
        plan: Plan,
        events: Events,
        method: Method,
        given: Mapping[str, float] | None = None,
        inherit: bool = False,
        held: int | None = None,
    ) -> None:
        if "DV" not in events.items:
            raise InputError("the likelihood needs a DV data item")
        self.events = events
        self.method = method
        self.held = held  # an ETA, counted from 0, that stays where it is put
        self._plan = plan
        self._given = given
        # With one subject's data, the ETAs are the residual errors.
        self.is_population = plan.model.is_population
        array = "EPS" if self.is_population else "ETA"
        self._noise = {key: i for key in sorted(plan.inputs) if (i := index_of(key, array))}
        if f"{array}(*)" in plan.inputs:
            raise InputError(f"nmgen cannot follow an {array} through a computed subscript")
        inputs = {"COMACT": 0.0, **(given or {})}
        self._engine = Engine(plan, events, inherit, inputs, list(self._noise), held)
        self._records = events.observations
        self._subject = events.subject[self._records]
        self._dv = events.items["DV"][self._records]
        self._pool = [events.items[k][self._records] for k in (COUNT, SCATTER) if k in events.items]
        self._is_one_each = len(self._records) == events.size == events.subject_count
        self._observed, self._firsts = np.unique(self._subject, return_index=True)

    def of_subjects(self, subjects: Index) -> "Likelihood":
        events = self.events.of_subjects(subjects)
        return Likelihood(self._plan, events, self.method, self._given, held=self.held)

    def observe(self, parameters: ParameterValues, etas: Array | None, order: int) -> Observed:
        if not self.is_population:
            etas, order = None, 0
        outcome = self._engine.run(parameters, etas, order)
        values = outcome.values
        if len(self._records) < self.events.size:
            values = {key: take(value, self._records) for key, value in values.items()}
        slopes = {index - 1: values[slope_key("Y", key)] for key, index in self._noise.items()}
        if not self.method.interaction:
            slopes = {index: plain(slope) for index, slope in slopes.items()}
        sigma = parameters.sigma if self.is_population else parameters.omega
        for key in (key for key, index in self._noise.items() if index > sigma.shape[-1]):
            span = self._plan.model.flow.uses[key][0].line.span
            raise refusal(self._plan.model, span, f"{key} is not declared, so it has no variance")
        variance: Value = np.float64(0)
        for i, j in combinations_with_replacement(slopes, 2):
            if (covariance := sigma[..., i, j][()]).any():
                weight = covariance if self._is_one_each else take(covariance, self._subject)
                variance = variance + slopes[i] * slopes[j] * (1.0 if i == j else 2.0) * weight
        y_is = plain(values.get("F_FLAG", self.method.y_is))
        if np.any(y_is) and not self.method.laplace and self.is_population:
            raise InputError("where Y is a likelihood, $ESTIMATION needs METHOD=1 LAPLACIAN")
        return Observed(values["Y"], variance, y_is, outcome)

    def typical_variance(self, parameters: ParameterValues) -> Plain | None:
        """The residual variances at ETA = 0, if the method takes them there."""
        if not self.method.conditional or self.method.interaction:
            return None
        return plain(self.observe(parameters, None, 0).variance)

    def values(self, parameters: ParameterValues, etas: Array, variance: Plain | None) -> Array:
        """The `value` of `deviance` at several points, which are the leading axis of `etas`."""
        seen, events = self.observe(parameters, etas, 0), self.events
        terms = self._terms(seen if variance is None else seen._replace(variance=variance))
        found = self.by_subject(np.broadcast_to(plain(terms), (len(etas), len(self._records))))
        is_computed = np.isfinite(found)
        for records, _ in seen.outcome.failures:
            stops = np.broadcast_to(records, (len(etas), events.size))
            is_computed &= ~np.logical_or.reduceat(stops, events.firsts, axis=1)
        return np.where(is_computed, found, np.inf)

    def deviance(
        self,
        parameters: ParameterValues,
        etas: Array | None,
        order: int,
        variance: Plain | None = None,
    ) -> Deviance:
        """With derivatives up to `order`. `variance` replaces the residual variances there."""
        seen = self.observe(parameters, etas, order)
        if variance is not None:
            seen = seen._replace(variance=variance)
        terms, count = self._terms(seen), parameters.omega.shape[-1]
        value = self.by_subject(plain(terms))
        gradient = np.zeros((count, len(value)))
        expected, hessian = np.zeros((2, count, count, len(value)))
        if isinstance(terms, Jet):
            column = {key: (index_of(key, "ETA") or 0) - 1 for key in terms.first}
            for key, slope in terms.first.items():
                gradient[column[key]] = self.by_subject(slope)
            for (a, b), bend in (terms.second or {}).items():
                i, j = column[a], column[b]
                hessian[i, j] = hessian[j, i] = self.by_subject(bend)
            self._fill_expected(expected, seen, terms, column)
        is_finite = np.isfinite(value + gradient.sum(0) + (expected + hessian).sum((0, 1)))
        failed = np.flatnonzero(~is_finite | seen.outcome.failed_subjects(self.events))
        value[failed] = np.inf
        gradient[:, failed] = expected[..., failed] = hessian[..., failed] = 0
        return Deviance(value, gradient.T, expected.T, hessian.T if order == 2 else None)

    def _fill_expected(
        self, expected: Array, seen: Observed, terms: Jet, column: dict[str, int]
    ) -> None:
        """A sum of outer products of slopes. Where Y is a likelihood, its term's stand in."""
        precision, count = 1.0 / plain(seen.variance), self._pool[0] if self._pool else 1.0
        is_normal = np.equal(seen.y_is, PREDICTION)
        places, products = np.array(list(column.values())), []
        for part, weight, applies in (
            (seen.y, 2.0 * precision * count, is_normal),
            (seen.variance, precision**2 * count, is_normal),
            (terms, 0.5, ~is_normal),
        ):
            if isinstance(part, Jet) and applies.any():
                slopes = np.zeros((len(column), len(self._records)))
                for slope, key in zip(slopes, column, strict=True):
                    np.copyto(slope, part.first.get(key, 0.0), where=applies)
                products.append((slopes, slopes * np.where(applies, weight, 0.0)))
        for row, i in enumerate(places):
            total = self.by_subject(reduce(np.add, (a[row] * b[row:] for a, b in products), 0.0))
            expected[i, places[row:]] = expected[places[row:], i] = total

    def by_subject(self, terms: Plain) -> Array:
        """The sum over each subject's observations, which are the last axis."""
        if not np.ndim(terms):
            terms = np.full(len(self._records), terms)
        if self._is_one_each:
            return np.array(terms)
        sums = np.zeros((*np.shape(terms)[:-1], self.events.subject_count))
        sums[..., self._observed] = np.add.reduceat(terms, self._firsts, -1)
        return sums

    def _terms(self, seen: Observed) -> Value:
        if not np.any(seen.y_is):
            return self._normal_terms(seen)
        given = where(np.equal(seen.y_is, LIKELIHOOD), log(seen.y) * -2.0, seen.y)
        return where(np.equal(seen.y_is, PREDICTION), self._normal_terms(seen), given)

    def _normal_terms(self, seen: Observed) -> Value:
        residual = seen.y - self._dv
        square = residual * residual + self._pool[1] if self._pool else residual * residual
        terms = log(seen.variance) + square / seen.variance
        if self.method.with_constant:
            terms = terms + np.log(2 * np.pi)
        return terms * self._pool[0] if self._pool else terms

    def explain_failure(self, parameters: ParameterValues, etas: Array | None) -> None:
        """Raise an error that names the first record at which the model cannot be computed."""
        seen = self.observe(parameters, etas, 1)
        seen.outcome.require_success(self.events)

        def reject(faulty: Mask, cause: str) -> None:
            for record in self._records[np.broadcast_to(faulty, len(self._records))][:1]:
                raise self.events.failure(record, cause)

        y, is_normal = plain(seen.y), np.equal(seen.y_is, PREDICTION)
        reject(~np.isfinite(y), "Y is not a finite number at this observation")
        reject(
            is_normal & ~np.greater(plain(seen.variance), 0),
            "the residual variance is not above 0 at this observation, as happens with a "
            "proportional error where the prediction is 0",
        )
        reject(
            np.equal(seen.y_is, LIKELIHOOD) & np.less_equal(y, 0), "the likelihood Y is not above 0"
        )
        if isinstance(terms := self._terms(seen), Jet):
            reject(~np.isfinite(sum(terms.first.values())), "an ETA derivative of Y is not finite")
