"""The differential equations of `$DES`."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

from nmgen.linting.analysis import Analysis, listed, rewrite
from nmgen.linting.registry import BROKEN, UNREADABLE, Findings, rule
from nmgen.linting.terms import Term, flattened, read_of, value_of
from nmgen.model.advan import DIFFERENTIAL, WITH_EQUILIBRIA
from nmgen.model.names import index_of
from nmgen.model.steps import Step
from nmgen.syntax.diagnostics import Diagnostic
from nmgen.syntax.expressions import Expression, Reference

_MOST_PRODUCTS = 20
_ELIMINATION = re.compile(r"CL|K|KA|KEL?|KOUT|KDEG|KTR|K[0-9]+0")

_Factors = list[tuple[Expression, int]]  # with -1 for a divisor


class _Transfer(NamedTuple):
    """A first-order term of an equation, such as `-KA*A(1)`."""

    equation: int
    compartment: int
    sign: int
    rate: frozenset[tuple[str, int]]  # the factors but the amount, with -1 for a divisor
    term: Term


def _multiplied_out(node: Expression) -> Iterator[tuple[_Factors, int]]:
    """The factors and the sign of each product in a term such as `-(K10+K12)*A(1)`."""
    choices = [
        [(part, power, sign) for part, sign in flattened(factor, "+", "-")]
        if power > 0
        else [(factor, -1, 1)]
        for factor, power in flattened(node, "*", "/")
    ]
    has_difference = any(len({sign for _, _, sign in parts}) > 1 for parts in choices)
    if prod(map(len, choices)) <= _MOST_PRODUCTS and not has_difference:
        for choice in product(*choices):
            factors = [
                (f, p * power) for part, power, _ in choice for f, p in flattened(part, "*", "/")
            ]
            yield factors, prod(sign for _, _, sign in choice)


@lru_cache(maxsize=2_000)
def _linear_products(value: Expression) -> list[tuple[Expression, int, int, _Factors]]:
    """Each product of names with one A(n): its term, its sign, that n and the other factors."""
    found = []
    for node, outer in flattened(value, "+", "-"):
        for factors, sign in _multiplied_out(node):
            names = [(f, p) for f, p in factors if isinstance(f, Reference)]
            amounts = [f for f, p in names if f.name == "A" and p > 0]
            if len(names) == len(factors) > 1 and len(amounts) == 1 and amounts[0].index:
                others = [(f, p) for f, p in factors if f is not amounts[0]]
                found.append((node, outer * sign, amounts[0].index, others))
    return found


def _equations(a: Analysis) -> Iterator[tuple[int, Step]]:
    for step in a.assignments:
        if step.block == "DES" and (equation := index_of(step.target or "", "DADT")):
            yield equation, step


def _gained_twice(a: Analysis) -> Iterator[tuple[int, Term]]:
    """Each flow, of any form, that one amount drives and that is added there and elsewhere too."""
    gains: dict[str, dict[int, Term]] = {}
    for equation, step in _equations(a):
        for term, sign in value_of(step).addends():
            if sign > 0:
                gains.setdefault(term.text.replace(" ", ""), {})[equation] = term
    for terms in (terms for terms in gains.values() if len(terms) > 1):
        for equation, term in terms.items():
            if a.sources.keys(a.sources.of(term) & a.sources.predictions) == [f"A({equation})"]:
                yield equation, term


def _transfers(a: Analysis) -> Iterator[_Transfer]:
    for equation, step in _equations(a):
        for node, sign, source, others in _linear_products(value_of(step).node):
            factors = [(Term(step, factor), power) for factor, power in others]
            if all(f.key and not a.sources.of(f) & a.sources.predictions for f, _ in factors):
                rate = frozenset((factor.key, power) for factor, power in factors)
                yield _Transfer(equation, source, sign, rate, Term(step, node))


@rule(
    "warning",
    unless=(*UNREADABLE, "missing-record", "unknown-compartment", "overwritten-before-read"),
)
def missing_equation(a: Analysis) -> Findings:
    """A compartment of `$MODEL` has no DADT.

    Its amount never changes (NM-TRAN's warning 45). Add the equation, or remove the compartment.

    Bad:
        $SUBROUTINES ADVAN13 TOL=6
        $MODEL COMP=(CENTRAL) COMP=(EFFECT)
        $DES DADT(1) = -CL/V*A(1)
    Good:
        $SUBROUTINES ADVAN13 TOL=6
        $MODEL COMP=(CENTRAL)
        $DES DADT(1) = -CL/V*A(1)
    """
    structure = a.model.structure
    if not structure or structure.advan not in set(DIFFERENTIAL) - set(WITH_EQUILIBRIA):
        return
    if a.sees_all_code and "DADT" not in a.verbatim_words and "DADT(*)" not in a.flow.assignments:
        wanted = (f"DADT({number})" for number in range(1, len(structure.compartments) + 1))
        if missing := [key for key in wanted if key not in a.flow.assignments]:
            for record in a.problem.named("DES")[:1]:
                yield a.finding(record.name_span, f"$DES does not set {listed(missing)}")


@rule("warning", unless=(*BROKEN, "unknown-compartment", "overwritten-before-read"))
def unbalanced_transfer(a: Analysis) -> Findings:
    """A transfer has the wrong sign, or drains the wrong compartment.

    Drug is made or lost on the way. `K*A(n)` is subtracted in `DADT(n)`, and added where it goes.

    Bad:
        $SUBROUTINES ADVAN13 TOL=6
        $MODEL COMP=(CENTRAL) COMP=(URINE)
        $DES
        DADT(1) = CL/V*A(1)
        DADT(2) = CL/V*A(1)
    Good:
        $SUBROUTINES ADVAN13 TOL=6
        $MODEL COMP=(CENTRAL) COMP=(URINE)
        $DES
        DADT(1) = -CL/V*A(1)
        DADT(2) = CL/V*A(1)
    """
    transfers = list(_transfers(a))
    moves = {
        (t.rate, t.compartment) for t in transfers if t.sign > 0 and t.equation != t.compartment
    }
    losses = {(t.rate, t.compartment) for t in transfers if t.sign < 0}
    unreceived = dict(sorted(losses - moves, key=lambda loss: loss[1]))
    faults: dict[Step, Diagnostic] = {}
    for equation, source, sign, rate, term in transfers:
        is_loss = (rate, source) in moves or any(_ELIMINATION.fullmatch(key) for key, _ in rate)
        if sign < 0 and equation != source:
            message = f"DADT({equation}) loses in proportion to A({source})"
        elif sign > 0 and equation == source and is_loss:
            message = f"this adds to A({source}) in proportion to itself, and should take away"
        elif (
            sign > 0 and (rate, source) not in losses and unreceived.get(rate, equation) != equation
        ):
            message = f"this rate takes from A({unreceived[rate]}), but here it has A({source})"
        else:
            continue
        faults.setdefault(term.step, a.finding(term, message))
    for equation, term in _gained_twice(a):
        message = f"this flows out of A({equation}), but is added to it"
        faults.setdefault(term.step, a.finding(term, message))
    yield from faults.values()


@rule("warning", unless=BROKEN)
def time_in_des(a: Analysis) -> Findings:
    """`$DES` computes with TIME in the place of T.

    TIME is that of the next record, so it changes in steps. Write `T`, the continuous time.

    Bad:
        $SUBROUTINES ADVAN13 TOL=6
        $MODEL COMP=(CENTRAL)
        $DES DADT(1) = -CL/V*EXP(-0.01*TIME)*A(1)
    Good:
        $SUBROUTINES ADVAN13 TOL=6
        $MODEL COMP=(CENTRAL)
        $DES DADT(1) = -CL/V*EXP(-0.01*T)*A(1)
    """
    steps = [
        s for s in a.flow.uses.get("TIME", ()) if s.block == "DES" and s.target and s in a.live
    ]
    for step in (step for step in steps if not a.sources.of(step) & a.sources.mask(["T"])):
        term = read_of(step, "TIME")
        yield a.finding(term, "TIME is constant between records", rewrite(term.span, "T"))
