"""Choose pairs that share no feature."""

import numpy as np

from geoquad._arrays import Ints


def greedily(left: Ints, right: Ints, order: Ints) -> Ints:
    """The pairs that are taken, when each in `order` is taken unless one of its two has been."""
    taken = (np.bincount(left)[left] == 1) & (np.bincount(right)[right] == 1)
    contested, lefts, rights = order[~taken[order]], set(), set()
    for row, i, j in np.c_[contested, left[contested], right[contested]].tolist():
        if i not in lefts and j not in rights:
            taken[row] = True
            lefts.add(i)
            rights.add(j)
    return np.flatnonzero(taken)
