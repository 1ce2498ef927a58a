"""Reads that no assignment serves, and assignments that no read sees."""

import re
from collections.abc import Iterator
from itertools import pairwise

from nmgen.linting.analysis import Analysis, shared
from nmgen.linting.conditions import path_to
from nmgen.linting.terms import Term
from nmgen.model.names import (
    INPUT_VARIABLES,
    INTERNAL_NAMES,
    OUTPUT_VARIABLES,
    TABLE_ITEMS,
)
from nmgen.model.steps import Read, Step
from nmgen.syntax.diagnostics import nearest
from nmgen.syntax.statements import Unreadable

ARRAYS = ("THETA", "ETA", "EPS", "ERR", "OMEGA", "SIGMA", "A", "DADT", "E", "P", "A_0")
_ELEMENTS = tuple(f"{array}(" for array in ARRAYS)
GIVEN = INPUT_VARIABLES | OUTPUT_VARIABLES | INTERNAL_NAMES | {n for n in TABLE_ITEMS if "_" in n}
ONLY_IN = {"T": ("DES", "AES", "AESINITIAL"), "F": ("ERROR",), "R": (), "Y": ()}
_MOST_PAIRED = 50  # each is compared with every undefined name


def _is_given(a: Analysis, step: Step, read: Read) -> bool:
    """Whether something other than an assignment may give this name a value."""
    name, has_subscript = read.key.partition("(")[0], "(" in read.key
    if _may_be_declared(a, name):
        return True
    if name in ARRAYS or name in ("BLOCK", "DIAG"):  # a whole array can be written out
        return not (step.target or step.is_test)
    if name in a.model.data_items or (name in ("MDV", "EVID") and not a.problem.has("PRED")):
        return not has_subscript
    if name in ONLY_IN:
        return step.block in ONLY_IN[name]
    if name in ("G", "H", "HH", "GG", "DT", "DA", "DP", "IR"):
        return False
    return _is_supplied(name)


def _is_supplied(name: str) -> bool:
    return name in GIVEN or bool(re.fullmatch(r"A[DP]_[0-9]+_[0-9]+|VECTR[A-Z]+", name))


def _may_be_declared(a: Analysis, name: str) -> bool:
    return name in a.model.abbreviations.declared or name in a.verbatim_words


def may_be_array(a: Analysis, name: str) -> bool:
    return _may_be_declared(a, name) or name in ARRAYS or _is_supplied(name)


@shared
def unset_reads(a: Analysis) -> Iterator[tuple[Term, Read]]:
    """The first read in each block of each name that nothing before it has set."""
    seen = set()
    if a.sees_all_code and a.problem.has("INPUT") and a.is_read_whole("INPUT", "ABBREVIATED"):
        for step in a.flow.steps:
            for read in step.reads:
                is_set = read.reach.parts or read.looped.parts or read.key.startswith(_ELEMENTS)
                if not (is_set or _is_given(a, step, read)):
                    if (place := (step.block, read.key)) not in seen:
                        yield Term(step, read.reference), read
                    seen.add(place)


def undefined_names(a: Analysis) -> dict[str, Term]:
    if not unset_reads(a):
        return {}
    broken = " ".join(
        s.line.text
        for block in a.model.statements.values()
        for s in block
        if isinstance(s, Unreadable)
    )
    mentioned = set(re.findall(r"\w+", broken))
    found: dict[str, Term] = {}
    for term, read in unset_reads(a):
        name = read.key.partition("(")[0]
        if read.key not in a.flow.assignments and name not in mentioned:
            found.setdefault(name, term)
    return found


def _always_follows(second: Step, first: Step) -> bool:
    return path_to(second) == path_to(first)[: len(second.guards)]


@shared
def overwritten(a: Analysis) -> Iterator[tuple[Step, Step]]:
    """Each assignment that nothing reads, with the next one, which always runs after it."""
    for key, steps in a.flow.assignments.items():
        if len(steps) > 1 and "*" not in key and key.partition("(")[0] not in a.verbatim_words:
            for first, second in pairwise(steps):
                is_unread = first.target and second.target and first not in a.read_steps
                if is_unread and first.block == second.block and _always_follows(second, first):
                    yield first, second


def meant_instead(a: Analysis) -> dict[Step, str]:
    """The overwriting assignments that were probably meant for a name that is undefined."""
    pairs = overwritten(a)
    undefined = undefined_names(a) if pairs else {}
    meant = {}
    for _, second in pairs[:_MOST_PAIRED]:
        if name := nearest(second.target or "", undefined):
            meant[second] = name
            del undefined[name]
    return meant
