"""Amounts that add up over the rows of a group."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints

EXTREMES = {"min": np.fmin, "max": np.fmax}

Amounts = dict[tuple[Hashable, str], Floats]  # by a column's name, and what is taken of it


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
