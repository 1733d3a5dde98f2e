"""Amounts that add up over the rows of a group."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints
from geoquad.analysis.classes import Classes, merged

EXTREMES = {"min": np.fmin, "max": np.fmax}

Amounts = dict[tuple[Hashable, str], Floats]  # by a column's name, and what is taken of it


class ZoneSums(NamedTuple):
    """A row for each zone and class that meet."""

    zone: Ints
    kind: Ints  # a position among the classes
    classes: Classes
    amounts: Amounts


def combined(several: Sequence[ZoneSums], name: str) -> ZoneSums:
    """Each zone and class once, in that order. `name` is the source of the classes."""
    places, classes = merged([each.classes for each in several], name)
    count = classes.number or 1
    keys = [x.zone * count + own[x.kind] for own, x in zip(places, several, strict=True)]
    amounts = {
        key: np.concatenate([x.amounts.get(key, np.zeros(len(x.zone))) for x in several])
        for key in {key for each in several for key in each.amounts}
    }
    distinct, amounts = grouped(amounts, np.concatenate(keys))
    return ZoneSums(distinct // count, distinct % count, classes, amounts)


def grouped(amounts: Amounts, keys: Ints) -> tuple[Ints, Amounts]:
    """The distinct keys in order, and the amounts of each."""
    if (size := keys.max(initial=-1) + 1) <= 4 * len(keys):
        row, distinct = keys, np.flatnonzero(np.bincount(keys))
        used = distinct
    else:
        row, distinct = pd.factorize(keys, sort=True)
        size, used = len(distinct), np.arange(len(distinct))
    totals = {}
    for (name, kind), values in amounts.items():
        if kind in EXTREMES:
            EXTREMES[kind].at(total := np.full(size, np.nan), row, values)
        else:
            total = np.bincount(row, values, size).astype(float)
        totals[name, kind] = total[used]
    return distinct, totals
