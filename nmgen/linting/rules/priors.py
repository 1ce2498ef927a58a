"""NWPRI priors, in either style."""

import math
from collections.abc import Iterator

from nmgen.linting.analysis import Analysis, shared
from nmgen.linting.registry import LOST_RECORD, Findings, rule
from nmgen.model.parameters import Theta, VarianceBlock
from nmgen.priors.layout import NAMED_RECORDS, PriorLayout, Study, ThetaPrior, read_layout

_REAL_MASS = 0.05
_VAGUE = 10  # an SD this many times the mean says only that little is known
_COUNTED = (*LOST_RECORD, "prior-count")


@shared
def _layouts(a: Analysis) -> Iterator[PriorLayout]:
    """The layout, if there is a prior and its records can be counted."""
    is_whole = a.is_read_whole("PRIOR", "THETA", "OMEGA", "SIGMA", *NAMED_RECORDS)
    has_values = a.problem.has("THETA") and all(
        o.name or o.word[0] == "(" for o in a.problem.options("PRIOR")
    )
    if is_whole and has_values and (layout := read_layout(a.model)):
        yield layout


def _studies(a: Analysis) -> list[Study]:
    return [study for layout in _layouts(a) for study in layout.studies]


@shared
def _free_priors(a: Analysis) -> Iterator[tuple[Theta, ThetaPrior, float, float]]:
    """Each free THETA that has a prior, with that prior, its mean and its variance."""
    for study in _studies(a):
        for theta, prior in zip(a.model.thetas, study.thetas, strict=False):
            if not theta.fixed and prior.mean is not None and (prior.variance or 0) > 0:
                yield theta, prior, prior.mean, prior.variance or 0


@rule("warning", unless=LOST_RECORD)
def prior_count(a: Analysis) -> Findings:
    """The counts of `$PRIOR NWPRI` and the values in the records do not add up.

    NONMEM tells priors from estimates by position, so they attach to the wrong parameters or the
    run stops. Give NTHP means and as many rows of covariance, and one number of degrees of freedom
    for each block of a prior on OMEGA.

    Bad:
        $PRIOR NWPRI
        $THETAP 3 FIX 25 FIX
        $THETAPV 0.5 FIX
    Good:
        $PRIOR NWPRI
        $THETAP 3 FIX 25 FIX
        $THETAPV 0.5 FIX 9 FIX
    """
    for layout in _layouts(a):
        for fault in layout.faults[:1]:
            yield a.finding(fault.span, fault.message)
    has_prior = any(p.has("PRIOR") or p.option("SUBROUTINES", "PRIOR") for p in a.stream.problems)
    if not (has_prior or a.has_unread_code):
        for record in [record for record in a.problem.records if record.name in NAMED_RECORDS][:1]:
            yield a.finding(record.name_span, f"${record.name} has no $PRIOR NWPRI to go with it")


@rule("warning", unless=_COUNTED)
def prior_not_fixed(a: Analysis) -> Findings:
    """A value of a prior is not fixed.

    NONMEM requires every value of a prior to be a constant. Add `FIX`.

    Bad:
        $PRIOR NWPRI
        $THETAP 3
        $THETAPV 0.5 FIX
    Good:
        $PRIOR NWPRI
        $THETAP 3 FIX
        $THETAPV 0.5 FIX
    """
    for study in _studies(a):
        matrices = study.omega + study.sigma
        values: list[Theta | VarianceBlock] = [*study.means, *study.covariance]
        values += [value for prior in matrices for value in (prior.block, prior.degrees) if value]
        for value in (value for value in values if not value.fixed):
            if "SAME" not in getattr(value.item, "words", ()):
                yield a.finding(value.item.span, "this value of the prior is not fixed")


@rule("warning", unless=_COUNTED)
def prior_block_pattern(a: Analysis) -> Findings:
    """The prior on OMEGA or SIGMA has other blocks than the matrix itself.

    NONMEM pairs them block by block. Repeat the sizes, and each `SAME`, of the estimated matrix.

    Bad:
        $PRIOR NWPRI
        $OMEGAP BLOCK(2) 0.1 0.01 0.1 FIX
        $OMEGAPD 4 FIX
    Good:
        $PRIOR NWPRI
        $OMEGAP 0.1 FIX 0.1 FIX
        $OMEGAPD 4 FIX 4 FIX
    """
    parameters = a.model.parameters
    for study in _studies(a):
        for name, blocks, priors in (
            ("OMEGA", parameters.omega_blocks, study.omega),
            ("SIGMA", parameters.sigma_blocks, study.sigma),
        ):
            for own, (prior, _) in zip(blocks, priors, strict=False):
                if (own.size, own.is_same) != (prior.size, prior.is_same):
                    form = f"BLOCK({own.size}){' SAME' * own.is_same}"
                    yield a.finding(prior.item.span, f"row {own.first} of {name} opens a {form}")
                    break


@rule("warning", unless=_COUNTED)
def prior_outside_bounds(a: Analysis) -> Findings:
    """A normal prior has more than 5% of its mass outside its THETA's bounds.

    The bounds cut it off, so its mean and spread are not those written. Put the THETA on the log
    scale, which `nmgen emit prior` does, or narrow the prior.

    It is a note if the prior is so wide that it is plainly meant to be flat.

    Bad:
        $PRIOR NWPRI
        $THETAP 3 FIX
        $THETAPV 9 FIX
    Good:
        $PRIOR NWPRI
        $THETAP 3 FIX
        $THETAPV 0.5 FIX
    """
    for theta, prior, mean, variance in _free_priors(a) if not a.problem.has("THETAI") else ():
        margins = [] if theta.lower is None else [mean - theta.lower]
        margins += [] if theta.upper is None else [theta.upper - mean]
        mass = sum(math.erfc(margin / math.sqrt(2 * variance)) / 2 for margin in margins)
        if mass > _REAL_MASS:
            is_vague = math.sqrt(variance) >= _VAGUE * max(abs(mean), 0.1) and min(margins) > 0
            message = f"{mass:.0%} of the prior on THETA({theta.index}) is outside its bounds"
            yield a.finding(prior.mean_span, message, at_most="note" if is_vague else "warning")


@rule("note", unless=_COUNTED)
def prior_copies_omega(a: Analysis) -> Findings:
    """The prior variance of a THETA equals the OMEGA of the same parameter.

    OMEGA is the spread between subjects, and the prior's variance is the uncertainty of the typical
    value. Use the squared standard error of an earlier estimate, or state what is known.

    Bad:
        $PRIOR NWPRI
        $THETAP 3 FIX
        $THETAPV 0.09 FIX
    Good:
        $PRIOR NWPRI
        $THETAP 3 FIX
        $THETAPV 0.5 FIX
    """
    for theta, prior, _, variance in _free_priors(a):
        own = a.sources.mask([f"THETA({theta.index})"])
        for eta in (eta for eta in a.model.parameters.etas if eta.variance == variance):
            if any(a.sources.of(step) & own for step in a.flow.uses.get(f"ETA({eta.index})", ())):
                message = f"the prior variance of THETA({theta.index}) is that of ETA({eta.index})"
                yield a.finding(prior.variance_span or prior.mean_span, message)
