"""Which items are linked to which, directly or not."""

import numpy as np

from geoquad._arrays import Ints
from geoquad._jit import kernel


@kernel
def components(count: int, first: Ints, second: Ints) -> Ints:
    """For each of `count` items, the lowest item that the links `first`-`second` lead to."""
    lowest = np.arange(count)
    for link in range(len(first)):
        i, j = first[link], second[link]
        while lowest[i] != i:
            lowest[i] = lowest[lowest[i]]
            i = lowest[i]
        while lowest[j] != j:
            lowest[j] = lowest[lowest[j]]
            j = lowest[j]
        lowest[max(i, j)] = min(i, j)
    for i in range(count):
        lowest[i] = lowest[lowest[i]]
    return lowest


# Built with other files' code, as of 5c3766bc. See `_jit`.
