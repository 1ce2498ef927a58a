"""Volumes: the scale of the prediction, and the rate constants."""

import re

from nmgen.linting.analysis import Analysis, rewrite
from nmgen.linting.registry import BROKEN, Findings, rule
from nmgen.linting.terms import Term, read_of, target_of, value_of
from nmgen.model.names import index_of

_VOLUME = re.compile(r"V[0-9CPD]?|VOL")
_DEPOTS = ("DEPOT", "GUT", "ABS")


def _volumes(term: Term) -> list[str]:
    return [factor.key for factor, _ in term.factors() if _VOLUME.fullmatch(factor.key)]


def _observed_quotients(a: Analysis) -> list[Term]:
    return a.terms("/", where=lambda step: step.block == "ERROR" and step in a.live)


def _central(a: Analysis) -> tuple[int, str | None]:
    """The observed compartment, and its volume if the TRANS names one."""
    assert a.model.structure
    volume = next((name for name in a.basic_parameters if _VOLUME.fullmatch(name)), None)
    return a.model.structure.default_observation, volume


@rule("warning", unless=BROKEN)
def missing_scale(a: Analysis) -> Findings:
    """The model has a volume and uses F, but the observed compartment has no scale.

    PREDPP never takes the scale from V, so F is an amount and not a concentration. Set `Sn`, where
    n is the observed compartment: 1 in ADVAN1, 3 and 11, and 2 in ADVAN2, 4 and 12.

    Bad:
        $SUBROUTINES ADVAN2 TRANS2
        $PK
        CL = THETA(1)*EXP(ETA(1))
        V = THETA(2)*EXP(ETA(2))
        KA = 1.2
        S1 = V
    Good:
        $SUBROUTINES ADVAN1 TRANS2
        $PK
        CL = THETA(1)*EXP(ETA(1))
        V = THETA(2)*EXP(ETA(2))
        S1 = V
    """
    structure, assigned = a.model.structure, a.set_in_pk
    uses = [step for step in a.flow.uses.get("F", ()) if step in a.live and step.block == "ERROR"]
    if not (structure and uses and a.sees_all_code):
        return
    number, _ = _central(a)
    scales = [
        name for name in assigned if re.fullmatch("S[0-9]+", name) and name not in a.flow.uses
    ]
    is_general = structure.is_general
    if {"SC", f"S{number}"} & {*assigned, *a.model.data_items}:
        return
    if is_general and scales and "CMT" in a.model.data_items:
        return  # the data say which compartment is observed
    if any(
        a.sources.of(term.child(0)) & a.sources.predictions and _volumes(term.child(1))
        for term in _observed_quotients(a)
    ):
        return
    if scales:
        target = target_of(assigned[scales[0]])
        message = f"{scales[0]} is set, but compartment {number} is the one observed"
        fix = rewrite(target.span, f"S{number}") if len(scales) == 1 and not is_general else None
        yield a.finding(target, message, fix)
    elif any(_VOLUME.fullmatch(name) for name in assigned):
        term = read_of(uses[0], "F")
        yield a.finding(term, f"S{number} is not set, so F is an amount")


@rule("warning", unless=(*BROKEN, "unknown-compartment"))
def wrong_volume(a: Analysis) -> Findings:
    """A concentration pairs the central compartment with another's volume or amount.

    The prediction is on the wrong scale, or is not that of the plasma. Divide the central amount by
    the central volume: `S1 = V1` in ADVAN3, and `S2 = V2` in ADVAN4.

    Bad:
        $SUBROUTINES ADVAN3 TRANS4
        $PK
        CL = THETA(1)*EXP(ETA(1))
        V1 = THETA(2)*EXP(ETA(2))
        Q = 2
        V2 = 80
        S1 = V2
    Good:
        S1 = V
    """
    structure = a.model.structure
    if not structure:
        return
    if structure.is_general:
        depots = {f"A({n})" for n, name in enumerate(structure.compartments, 1) if name in _DEPOTS}
        for term in _observed_quotients(a):
            if term.child(0).key in depots and _volumes(term.child(1)):
                yield a.finding(term, f"{term.child(0).key} is the amount in the depot")
        return
    number, volume = _central(a)
    for name, step in a.set_in_pk.items():
        if volume and name in ("SC", f"S{number}"):
            for factor, power in value_of(step).factors():
                is_other = factor.key in a.basic_parameters and factor.key != volume
                is_typical = factor.key == f"TV{volume}" and a.set_in_pk.get(volume, step).random
                if (is_other or is_typical) and volume not in _volumes(value_of(step)):
                    message = f"{name} is set from {factor.key}, but the central volume is {volume}"
                    yield a.finding(factor, message, rewrite(factor.span, volume))
                elif factor.key == volume and power < 0:
                    yield a.finding(
                        factor, f"{name} divides the amount, so it must grow with {volume}"
                    )
    predictions = a.sources.predictions
    for term in a.terms("/", where=lambda s: s in a.live and a.sources.of(s) & predictions):
        amount, divisor = term.child(0).followed().key, term.child(1).key
        index = index_of(amount, "A")
        if index and index != number and divisor in (volume, f"S{number}"):
            yield a.finding(term, f"{divisor} belongs to compartment {number}, not to {amount}")
        elif (
            amount == "F" and divisor == volume and {"SC", f"S{number}"} & a.flow.assignments.keys()
        ):
            yield a.finding(term, "F is divided by its scale already")
        elif index == number and divisor != volume and divisor in a.basic_parameters and volume:
            yield a.finding(term, f"the volume of {amount} is {volume}, not {divisor}")


@rule("warning", unless=BROKEN)
def wrong_rate_constant(a: Analysis) -> Findings:
    """A rate constant is a volume over a clearance, or has the volume of the receiving compartment.

    The kinetics are wrong, with no message. Divide the clearance by the volume that the drug
    leaves: `K = CL/V`, `K12 = Q/V1` and `K21 = Q/V2`.

    Bad:
        KEL = V/CL
    Good:
        KEL = CL/V
    """
    quotients = {
        name: (value, value.child(0).key, value.child(1).key)
        for name, step in a.set_in_pk.items()
        if re.fullmatch("K(EL?|[0-9]*)", name) and (value := value_of(step)).operator == "/"
    }
    for name, (value, top, bottom) in quotients.items():
        back = quotients.get(f"K{name[:0:-1]}") if len(name) == 3 and name[1] != name[2] else None
        is_shifted = back and bottom == f"V{name[2]}" and back[2] in (bottom, f"V{name[1]}")
        if _VOLUME.fullmatch(top) and re.fullmatch("(CL|Q)[0-9]?", bottom):
            yield a.finding(value, f"{name} is upside down", rewrite(value.span, f"{bottom}/{top}"))
        elif is_shifted and f"V{name[1]}" in a.flow.assignments:
            yield a.finding(value.child(1), f"{name} leaves V{name[1]}, not {bottom}")
