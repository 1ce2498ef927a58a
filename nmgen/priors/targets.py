"""Which THETA a prior is for."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile
from typing import NamedTuple

import numpy as np

from nmgen.checking.grid import Grid
from nmgen.checking.probe import Formula, Probe
from nmgen.editing.theta_values import SHARED
from nmgen.errors import InputError
from nmgen.evaluate.jets import Array, plain
from nmgen.model.model import Model
from nmgen.model.names import MU, PK_PARAMETERS, index_of
from nmgen.model.steps import Step, references
from nmgen.priors.scales import Scale, function_name
from nmgen.syntax.diagnostics import did_you_mean, printable
from nmgen.syntax.expressions import Reference
from nmgen.syntax.source import line_start, upper

_NUDGES = (0.9, 0.7)  # factors on a THETA; downwards, so that a fraction stays below 1
_AT_ONCE = 40  # THETAs, which leaves each ten points or more
_SAME = 1e-7
_NO_NAME = re.compile(r"(?i)(TH|THETA)_?[0-9]*|LOG|LN")
_MOST_WORDS = 3


class Target(NamedTuple):
    theta: int
    name: str
    scale: Scale | None = None  # that the THETA has for the parameter that was named
    covariates: tuple[str, ...] = ()  # the data items that also scale that parameter


def theta_name(model: Model, index: int) -> str:
    """A short name that does not depend on the THETA's number."""
    theta = model.thetas[index - 1]
    if theta.item.names or not _shares_comment(model, index):
        label = (theta.label or "").partition(";")[0]
        # Brackets hold a unit, unless they hold the whole label.
        for text in (re.sub(r"\[.*?\]|\(.*?\)|\S*/\S*", " ", label), label):
            words = [w for w in re.findall(r"\b[A-Za-z]\w*", text) if not _NO_NAME.fullmatch(w)]
            if words:
                return "_".join(words[:_MOST_WORDS]).removeprefix("LOG_")
    key = f"THETA({index})"
    steps = [step for step in model.flow.uses.get(key, ()) if step.target]
    targets = (step.target or "" for step in (*steps, *model.flow.downstream(steps)))
    name = next((name for name in targets if not MU.fullmatch(name)), "THETA").partition("(")[0]
    # In TVCL = THETA(1)*WT**THETA(3), only the first can be taken for TVCL.
    reads = takewhile(lambda read: read.key != key, steps[0].reads if steps else ())
    before = {k for read in reads for k in (read.key, *model.flow.inputs(read.definitions))}
    is_part = any(k.startswith("THETA(") for k in before) or (
        steps and steps[0].target == name and _is_argument(model, steps[0], key)
    )
    return f"IN_{name}" if is_part else name


def _is_argument(model: Model, step: Step, key: str) -> bool:
    """Whether a THETA is inside a function other than EXP, as in X = LOG(THETA(1)/(1-THETA(1)))."""
    calls = (r for r in references(step.statement) if model.is_function(r))
    inside = (node for call in calls if function_name(call) != "EXP" for node in call.walk())
    return any(isinstance(node, Reference) and node.key == key for node in inside)


def _shares_comment(model: Model, index: int) -> bool:
    """Whether a THETA's comment is, or once was, on a line with other THETAs."""
    item = model.thetas[index - 1].item
    start = line_start(model.stream.text, item.span.start)
    has_neighbour = index > 1 and model.thetas[index - 2].item.span.end > start
    return item.count > 1 or has_neighbour or (item.comment or "").endswith(SHARED)


def choices(model: Model, indices: list[int]) -> str:
    lines = []
    for index in indices:
        theta, steps = model.thetas[index - 1], model.flow.uses.get(f"THETA({index})", [])
        label = f" ({printable(theta.label)})" if theta.label else ""
        use = steps[0].line.text if steps else "not used"
        lines.append(f"\n  --theta {index}  THETA({index}){label}{' FIX' * theta.fixed}: {use}")
    return "".join(lines)


def find_target(model: Model, param: str | None, theta: int | None) -> Target:
    name, count = model.stream.source.name, len(model.thetas)
    if not count:
        raise InputError(f"{name} has no THETA to put a prior on")
    if theta is not None and theta > count:
        raise InputError(f"theta: {name} has no THETA({theta}); it has {count}")
    if param is None and theta is None:
        listed = choices(model, list(range(1, count + 1)))
        raise InputError(f"say what the prior is for, with --param or --theta:{listed}")
    if param is None:
        return Target(theta or 0, theta_name(model, theta or 0))
    variable = upper(param)
    is_variable = variable in model.flow.assignments
    reaching = _reaching(model, variable) if is_variable else _labelled(model, variable)
    listed = choices(model, reaching)
    if not reaching:
        raise InputError(f"param: no THETA reaches {variable} in {name}")
    if theta is not None and theta not in reaching:
        raise InputError(f"theta: THETA({theta}) does not reach {variable}; these do:{listed}")
    if theta is not None or (not is_variable and len(reaching) == 1):
        return find_target(model, None, theta or reaching[0])
    if is_variable and (target := _TypicalValue(model, variable, reaching).target()):
        return target
    raise InputError(
        f"param: no one THETA is the typical value of {variable} in {name}, or its logarithm; "
        f"choose one, and state the prior for that THETA:{listed}"
    )


def _reaching(model: Model, variable: str) -> list[int]:
    finals = (final[variable] for final in model.flow.final.values() if variable in final)
    inputs = model.flow.inputs(step for reach in finals for step in reach.steps)
    indices = (index_of(key, "THETA") or 0 for key in inputs)
    return sorted(index for index in indices if 0 < index <= len(model.thetas))


def _labelled(model: Model, word: str) -> list[int]:
    names = {t.index: upper(theta_name(model, t.index)) for t in model.thetas if t.label}
    if found := [index for index, name in names.items() if name == word]:
        return found
    hint = did_you_mean(word, [*model.flow.assignments, *names.values()])
    raise InputError(f"param: {model.stream.source.name} has no parameter called {word}{hint}")


def _constant(value: float | Array) -> Formula:
    return lambda _: np.array(value)


def _is_alike(ratios: Array, expected: Array, slack: float = 1) -> bool:
    return np.allclose(ratios - 1, expected - 1, rtol=1e-5 * slack, atol=1e-13 * slack)


class _TypicalValue:
    """Runs the code at ETA = 0, over many covariates, to see how a variable follows each THETA.

    The typical-value THETA is the one that the variable is proportional to, itself or through EXP,
    provided that all else that scales the variable is a covariate effect.
    """

    def __init__(self, model: Model, variable: str, reaching: list[int]) -> None:
        self._model = model
        self._variable = variable
        self._grid = Grid(model)
        self._start = {t.index: t.init or (0.0 if t.fixed else 0.5) for t in model.thetas}
        # A factor that is fixed to 1 changes nothing.
        effective = [i for i in reaching if not (model.thetas[i - 1].fixed and self._start[i] == 1)]
        self._candidates = effective or reaching
        self._base = self._values({})

    def _values(self, changes: Mapping[int, float | Array]) -> Array:
        random = (key for key in self._model.flow.uses if key.startswith(("ETA(", "EPS(")))
        formulas = dict.fromkeys(random, _constant(0.0))
        formulas |= {f"THETA({i})": _constant(x) for i, x in {**self._start, **changes}.items()}
        results = Probe(self._model, self._grid, formulas).results()
        found = [value for (_, key), value in results.items() if key == self._variable]
        return np.broadcast_to(plain(found[-1]) if found else np.nan, self._grid.size)

    def _ratios(self, indices: list[int], nudge: float) -> Iterator[Array]:
        """What a nudge of each THETA does to the variable, at its share of the points."""
        turn = np.resize(indices, self._grid.size)
        changes = {i: np.where(turn == i, nudge, 1) * self._start[i] for i in indices}
        ratios = self._values(changes) / self._base
        usable = np.isfinite(ratios) & (np.abs(self._base) > 1e-200)
        return (ratios[usable & (turn == index)] for index in indices)

    def _shortlist(self) -> Iterator[int]:
        """Without those whose effect plainly depends on covariates. One run tries many."""
        for first in range(0, len(self._candidates), _AT_ONCE):
            batch = self._candidates[first : first + _AT_ONCE]
            for index, ratios in zip(batch, self._ratios(batch, _NUDGES[0]), strict=True):
                if _is_alike(ratios, ratios[:1], slack=100):
                    yield index

    def _scale(self, index: int) -> Scale | None:
        """UNCLEAR if the THETA scales the variable alike for everyone, but in some other way."""
        ratios = [next(self._ratios([index], nudge)) for nudge in _NUDGES]
        if not all(r.size and _is_alike(r, r[0]) for r in ratios):
            return None
        found, nudges = np.array([r[0] for r in ratios]), np.array(_NUDGES)
        for scale, expected in (
            (None, np.ones(2)),
            (Scale.NATURAL, nudges),
            (Scale.LOG, np.exp((nudges - 1) * self._start[index])),
        ):
            if _is_alike(found, expected):
                return scale
        return Scale.UNCLEAR

    def target(self) -> Target | None:
        with np.errstate(all="ignore"):
            scaling = ((i, scale) for i in self._shortlist() if (scale := self._scale(i)))
            scales = dict(islice(scaling, 2))
            if len(scales) != 1 or Scale.UNCLEAR in scales.values():
                return None
            ((index, scale),) = scales.items()
            own = np.exp(self._start[index]) if scale is Scale.LOG else self._start[index]
            factors = self._base[np.isfinite(self._base) & (self._base != 0)] / own
        if np.allclose(factors, 1, rtol=_SAME):
            return Target(index, self._variable, scale)
        if np.allclose(factors, factors[0], rtol=_SAME, atol=0) or self._has_other_parameter(index):
            return None  # such as THETA(1)/1000: the THETA is in another unit
        steps = self._model.flow.assignments[self._variable]
        inputs = self._model.flow.inputs(steps, through_tests=True)
        items = tuple(sorted(key for key in inputs if "(" not in key))
        return Target(index, self._variable, scale, items)

    def _has_other_parameter(self, index: int) -> bool:
        """Whether the variable is derived from another PK parameter too, as K = CL/V is."""
        flow, others = self._model.flow, {f"THETA({i})" for i in self._candidates if i != index}
        return any(
            f"THETA({index})" not in (inputs := flow.inputs([step])) and inputs & others
            for step in flow.upstream(flow.assignments[self._variable])
            if step.target in PK_PARAMETERS - {self._variable, "GAMMA", "ALPHA", "BETA"}
        )
