"""MU referencing. These are warnings under a method that uses MUs, and notes otherwise."""

from collections.abc import Iterator

from nmgen.linting.analysis import Analysis, listed, shared
from nmgen.linting.conditions import tests_icall
from nmgen.linting.registry import BROKEN, Findings, rule
from nmgen.linting.sampling import differ
from nmgen.linting.terms import Term, target_of
from nmgen.model.estimation import MU_METHODS
from nmgen.model.names import MU, index_of
from nmgen.model.steps import Step

_CHANGING = ("TIME", "AMT", "DV", "EVID", "MDV", "CMT", "RATE")
_MOST_TRIED = 100  # MUs; each takes a pass over the code


def _mus(a: Analysis) -> dict[int, list[Step]]:
    found = [(MU.fullmatch(k), steps) for k, steps in a.flow.assignments.items() if "MU_" in k]
    return {int(n[1][:9]): steps for n, steps in found if n and all(s.target for s in steps)}


def _free_thetas(a: Analysis, steps: list[Step]) -> list[str]:
    fixed = {f"THETA({theta.index})" for theta in a.model.thetas if theta.fixed}
    keys = a.sources.keys(a.sources.of_all(steps) & a.sources.thetas)
    return [key for key in keys if key not in fixed]


def _fault_in_definition(a: Analysis, number: int, steps: list[Step]) -> str | None:
    sources = a.sources.of_all(steps)
    if steps[1:]:
        return "is assigned more than once"
    if steps[0].guards and not tests_icall(steps[0]) and "NEWIND" not in steps[0].tested:
        return "is assigned under a condition"
    if steps[0].block not in ("PK", "PRED"):
        return f"is assigned in ${steps[0].block}"
    if etas := a.sources.keys(sources & a.sources.etas):
        return f"depends on {listed(etas)}"
    if others := [read.key for read in steps[0].reads if MU.fullmatch(read.key)]:
        return f"depends on {others[0]}"
    if changing := a.sources.keys(sources & a.sources.mask(_CHANGING)):
        return f"depends on {changing[0]}, which changes within a subject"
    for item in a.sources.keys(sources) if a.data else ():
        if item in a.model.data_items and a.data and (line := a.data.first_change(item)):
            return f"depends on {item}, which changes within a subject on line {line} of the data"
    if a.is_read_whole("OMEGA") and 0 < len(a.model.parameters.etas) < number:
        return f"has no ETA({number})"
    return None


@rule("warning", unless=BROKEN)
def mu_definition(a: Analysis) -> Findings:
    """A MU is conditional, assigned twice, or depends on an ETA, another MU or time.

    EM and Bayesian methods take each MU for a constant of the subject, and otherwise give biased
    THETAs. Assign it once in `$PK` or `$PRED`, from THETAs and subject-level covariates.

    Bad:
        MU_1 = LOG(THETA(1))
        IF (SEX.EQ.1) MU_1 = LOG(0.8*THETA(1))
        CL = EXP(MU_1+ETA(1))
    Good:
        MU_1 = LOG(THETA(1))+SEX*LOG(0.8)
        CL = EXP(MU_1+ETA(1))
    """
    for number, steps in _mus(a).items():
        if fault := _fault_in_definition(a, number, steps):
            yield a.finding(target_of(steps[-1]), f"MU_{number} {fault}", at_most=a.mu_severity)
    verbatim = a.model.verbatim
    if verbatim and verbatim[0].fortran != "FIRST":
        for step in [s for s, *_ in _mus(a).values() if s.line.span > verbatim[0].span][:1]:
            message = f"{step.target} should stand above the verbatim code"
            yield a.finding(target_of(step), message, at_most="note")


@shared
def _wrong_pairs(a: Analysis) -> Iterator[tuple[Term, int]]:
    """Each ETA that is added to a MU of another number, in a sum that lacks the MU's own."""
    inner: set[object] = set()
    for term in a.terms("+") if _mus(a) else ():
        if (term.step, term.node) in inner:
            continue
        inner.update((term.step, child) for child in term.node.children)
        parts = [part for part, _ in term.addends()]
        etas = {n: p for p in parts if (n := index_of(p.followed().key, "ETA"))}
        numbers = [int(found[1][:9]) for part in parts if (found := MU.fullmatch(part.key))]
        for number in numbers:
            has_own = a.sources.of(term) & a.sources.mask([f"ETA({number})"])
            if not has_own and (others := [p for n, p in etas.items() if n not in numbers]):
                yield others[0], number


@rule("warning", unless=BROKEN)
def mu_wrong_eta(a: Analysis) -> Findings:
    """MU_n is added to an ETA of another number.

    NONMEM pairs them by number, so EM and Bayesian methods move the THETA by the wrong ETA. Write
    `MU_n+ETA(n)`.

    Bad:
        MU_1 = LOG(THETA(2))
        V = EXP(MU_1+ETA(2))
    Good:
        MU_2 = LOG(THETA(2))
        V = EXP(MU_2+ETA(2))
    """
    for eta, number in _wrong_pairs(a):
        message = f"MU_{number} goes with ETA({number}), not with {eta.followed().key}"
        yield a.finding(eta, message, at_most=a.mu_severity)


def _unbalanced(a: Analysis, thetas: list[str], mus: dict[int, list[Step]]) -> list[Step]:
    """The results that change when some THETAs move, and each ETA moves against its MU."""
    before = a.samples.typical
    changes = {key: before.input(key) * 0.99 for key in thetas}
    moved = a.samples.varied(changes)
    for number, steps in mus.items():
        changes[f"ETA({number})"] = before.values[steps[-1]] - moved.values[steps[-1]]
    after = a.samples.varied(changes)
    return [step for step in a.results if differ(before.values[step], after.values[step])]


@shared
def _broken_sums(a: Analysis) -> Iterator[tuple[int, Step, bool]]:
    """Each MU that is not balanced by its ETA, a result that shows it, and if that has the ETA."""
    mus = _mus(a)
    if not mus or a.problem.option("ESTIMATION", "MUM") or not a.sees_all_code:
        return
    paired = {n for eta, mu in _wrong_pairs(a) for n in (mu, index_of(eta.followed().key, "ETA"))}
    for number, steps in list(mus.items())[:_MOST_TRIED]:
        thetas = _free_thetas(a, steps)
        if thetas and number not in paired and not _fault_in_definition(a, number, steps):
            for result in _unbalanced(a, thetas, mus)[:1]:
                yield number, result, f"ETA({number})" in a.sources.keys(a.sources.of(result))


@rule("warning", unless=(*BROKEN, "index-used-twice"))
def mu_shared_theta(a: Analysis) -> Findings:
    """A THETA of a MU also goes into another MU, or into the model without that MU's ETA.

    EM and Bayesian methods move such a THETA through one MU only, and miss its other effects. Give
    each use its own THETA, or mark this one `N` in the `MUM` option.

    Bad:
        MU_1 = LOG(THETA(1))
        MU_2 = LOG(THETA(1)*THETA(2))
    Good:
        MU_1 = LOG(THETA(1))
        MU_2 = LOG(THETA(2))
    """
    owner: dict[str, int] = {}
    for number, steps in _mus(a).items() if not a.problem.option("ESTIMATION", "MUM") else ():
        taken = [key for key in _free_thetas(a, steps) if owner.setdefault(key, number) != number]
        if taken:
            message = f"{taken[0]} is in both MU_{owner[taken[0]]} and MU_{number}"
            yield a.finding(target_of(steps[0]), message, at_most=a.mu_severity)
    for number, result, has_eta in _broken_sums(a):
        if not has_eta:
            message = f"{result.target} uses a THETA of MU_{number} without ETA({number})"
            yield a.finding(target_of(_mus(a)[number][0]), message, at_most=a.mu_severity)


@rule("warning", unless=(*BROKEN, "index-used-twice"))
def mu_not_additive(a: Analysis) -> Findings:
    """The model does not depend on MU_n and ETA(n) through their sum alone.

    EM and Bayesian methods then move the THETA by the wrong amount. Write `EXP(MU_n+ETA(n))` with
    the MU on the log scale, and take every later use from that parameter. An ETA that is scaled or
    transformed can have no MU.

    The code is evaluated, so `MU_1 = LOG(TV)` with `CL = TV*EXP(ETA(1))` is fine.

    Bad:
        MU_1 = THETA(1)
        CL = MU_1*EXP(ETA(1))
    Good:
        MU_1 = LOG(THETA(1))
        CL = EXP(MU_1+ETA(1))
    """
    for number, result, has_eta in _broken_sums(a):
        if has_eta:
            message = f"{result.target} takes MU_{number} and ETA({number}) other than as a sum"
            yield a.finding(target_of(_mus(a)[number][0]), message, at_most=a.mu_severity)


@rule("note", unless=BROKEN)
def missing_mu(a: Analysis) -> Findings:
    """An EM or Bayesian method runs with no MU at all.

    It then converges slowly, or not at all. Write each parameter as `EXP(MU_n+ETA(n))`.

    Bad:
        $ESTIMATION METHOD=SAEM INTERACTION
    Good:
        MU_1 = LOG(THETA(1))
        CL = EXP(MU_1+ETA(1))
        $ESTIMATION METHOD=SAEM INTERACTION
    """
    if a.sees_all_code and not _mus(a):
        for step in [step for step in a.model.estimation_steps if step.method in MU_METHODS][:1]:
            yield a.finding(step.options["METHOD"].span, f"{step.method} runs with no MU")
