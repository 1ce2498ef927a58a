"""How a transform behaves in a fit. A new transform needs no entry: the defaults are safe."""

from itertools import product
from typing import NamedTuple

import numpy as np

from nmgen.model.model import Model
from nmgen.transforms.kinds import kind_named
from nmgen.transforms.targets import Group


class Traits(NamedTuple):
    suits_foce: bool = False  # its drop in OFV is near the exact one, as docs/screen.md measures
    has_cusp: bool = False  # its slope at 0 is 0 or infinite
    has_scale: bool = False  # a shape only scales g, and g is straight as OMEGA goes to 0
    is_rate: bool = False  # its shape acts on g in proportion to the ETA's deviation


_KNOWN = {
    "boxcox": Traits(suits_foce=True, is_rate=True),
    "heavy-tail": Traits(has_cusp=True),
    "logit": Traits(has_scale=True),
}


def traits(kind: str) -> Traits:
    return _KNOWN.get(kind, Traits())


def contains_base(kind: str, model: Model, etas: Group) -> bool:
    """Whether some shapes give the normal distribution, if need be by way of a free variance."""
    if traits(kind).has_scale:
        return not model.etas[etas[0] - 1].fixed
    transform, eta = kind_named(kind), np.array([-2.0, 0.5, 1.0])
    choices = product(*((role.init, *role.landmarks) for role in transform.roles().values()))
    forms = (transform.closed_form(eta, *map(np.array, shapes)) for shapes in choices)
    return any(np.allclose(form, eta, rtol=1e-12, atol=0) for form in forms)
