"""PREDPP's kinetic models: their compartments, and the parameters that each TRANS needs."""

from typing import NamedTuple

from nmgen.syntax.problem import Problem
from nmgen.syntax.vocabulary import Vocabulary


class Advan(NamedTuple):
    compartments: tuple[str, ...]  # without the output compartment; none if $MODEL gives them
    parameters: dict[int, tuple[str, ...]]  # the basic parameters for each TRANS


def _advan(compartments: str, by_trans: dict[int, str]) -> Advan:
    names = tuple(compartments.split())
    absorption = ("KA",) if "DEPOT" in names else ()
    return Advan(names, {n: (*text.split(), *absorption) for n, text in by_trans.items()})


GENERAL_LINEAR = (5, 7)
DIFFERENTIAL = (6, 8, 9, 13, 14, 15, 16, 17, 18)
WITH_EQUILIBRIA = (9, 15, 17)

ADVANS = {
    1: _advan("CENTRAL", {1: "K", 2: "CL V"}),
    2: _advan("DEPOT CENTRAL", {1: "K", 2: "CL V"}),
    3: _advan(
        "CENTRAL PERIPHERAL",
        {
            1: "K K12 K21",
            3: "CL V Q VSS",
            4: "CL V1 Q V2",
            5: "AOB ALPHA BETA",
            6: "ALPHA BETA K21",
        },
    ),
    4: _advan(
        "DEPOT CENTRAL PERIPHERAL",
        {
            1: "K K23 K32",
            3: "CL V Q VSS",
            4: "CL V2 Q V3",
            5: "AOB ALPHA BETA",
            6: "ALPHA BETA K32",
        },
    ),
    10: _advan("CENTRAL", {1: "VM KM"}),
    11: _advan(
        "CENTRAL PERIPHERAL1 PERIPHERAL2",
        {1: "K K12 K21 K13 K31", 4: "CL V1 Q2 V2 Q3 V3", 6: "ALPHA BETA GAMMA K21 K31"},
    ),
    12: _advan(
        "DEPOT CENTRAL PERIPHERAL1 PERIPHERAL2",
        {1: "K K23 K32 K24 K42", 4: "CL V2 Q3 V3 Q4 V4", 6: "ALPHA BETA GAMMA K32 K42"},
    ),
} | {number: _advan("", {1: ""}) for number in GENERAL_LINEAR + DIFFERENTIAL}

COMPARTMENT_ATTRIBUTES = Vocabulary(
    "DEFDOSE DEFOBSERVATION INITIALOFF NOOFF NODOSE EQUILIBRIUM EXCLUDE"
)
_MOST_COMPARTMENTS = 999


class Structure(NamedTuple):
    """What $SUBROUTINES and $MODEL choose. Compartments are numbered from 1."""

    advan: int
    trans: int | None  # None for a user's own TRANS routine
    compartments: tuple[str, ...]  # "" for one without a name
    default_dose: int
    default_observation: int

    @property
    def is_general(self) -> bool:
        """Whether $MODEL gives the compartments."""
        return self.advan in GENERAL_LINEAR + DIFFERENTIAL


def _routine_number(problem: Problem, name: str, default: str) -> int | None:
    option = problem.option("SUBROUTINES", name)
    digits = (option.value or "" if option else default).upper().removeprefix(name)
    return int(digits) if digits.isdecimal() and len(digits) < 4 else None


def read_structure(problem: Problem) -> Structure | None:
    """None if the problem names no ADVAN."""
    advan = _routine_number(problem, "ADVAN", "")
    if advan is None:
        return None
    names = list(ADVANS[advan].compartments) if advan in ADVANS else []
    marked: dict[str | None, list[int]] = {}
    if not names:
        for number, compartment in enumerate(problem.compartments, 1):
            names.append(compartment.name)
            for word in compartment.attributes:
                marked.setdefault(COMPARTMENT_ATTRIBUTES.resolve(word), []).append(number)
        count = problem.option("MODEL", "NCOMPARTMENTS")
        names += [""] * (min(count.integer or 0 if count else 0, _MOST_COMPARTMENTS) - len(names))

    def first(attribute: str, name: str, others: list[int]) -> int:
        named = [number for number, known in enumerate(names, 1) if known == name]
        return [*marked.get(attribute, ()), *named, *others, 1][0]

    dosed = [n for n in range(1, len(names) + 1) if n not in marked.get("NODOSE", ())]
    return Structure(
        advan,
        _routine_number(problem, "TRANS", "1"),
        tuple(names),
        first("DEFDOSE", "DEPOT", dosed),
        first("DEFOBSERVATION", "CENTRAL", []),
    )
