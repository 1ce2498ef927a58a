"""Observations that share one prediction, merged into one record.

Their normal likelihood depends only on their number, their mean and their scatter about it. So the
merged record gives the same objective function, and the code runs once for them all.
"""

import numpy as np

from nmgen.estimate.method import PREDICTION, Method
from nmgen.evaluate.events import Events, run_starts
from nmgen.evaluate.inputs import POSITIONS
from nmgen.evaluate.plan import Plan

COUNT, SCATTER = "#COUNT", "#SCATTER"  # items that no stream can name


def pooled(plan: Plan, events: Events, method: Method) -> Events:
    """The events with each run of like records merged, if the model allows it."""
    if COUNT in events.items or not _may_pool(plan, method):
        return events
    starts = events.is_first | run_starts(events.item("MDV"))
    for label in plan.inputs & events.items.keys():
        starts |= run_starts(events.items[label])
    if starts.all():
        return events
    firsts, group = np.flatnonzero(starts), np.cumsum(starts) - 1
    count = np.bincount(group)
    mean = np.bincount(group, events.items["DV"]) / count
    scatter = np.bincount(group, (events.items["DV"] - mean[group]) ** 2) / count
    merged = events.of_records(firsts, events.is_first[firsts])
    return merged.with_items({"DV": mean, COUNT: count.astype(float), SCATTER: scatter})


def _may_pool(plan: Plan, method: Method) -> bool:
    model = plan.model
    if model.structure is not None or plan.may_carry or "DV" not in model.data_items:
        return False
    is_normal = method.y_is == PREDICTION and "F_FLAG" not in plan.variables
    return is_normal and not plan.inputs & {*POSITIONS, *model.data_items["DV"].labels}
