"""What a step found."""

from dataclasses import dataclass

import numpy as np

from geoquad._arrays import Floats, Ints
from geoquad._jit import kernel


@dataclass(frozen=True, slots=True, eq=False)
class Contacts:
    """The result of `World.step`. Its length is the count of pairs.

    Attributes
    ----------
    pairs : ndarray of shape (2, k)
        The ids of the bodies that meet, the lower first, sorted.
    began, ended : ndarray of shape (2, m)
        The pairs that are new, and those that are gone, since the last step with the same `groups`.
    normals, depths : ndarray of shape (k, 2) and (k,)
        Moving the second body by ``normal * depth`` leaves the two only touching. NaN if either is
        concave.
    times : ndarray of shape (k,), or None
        With `swept`, the share of the step at first touch.
    """

    pairs: Ints
    began: Ints
    ended: Ints
    normals: Floats
    depths: Floats
    times: Floats | None

    def __len__(self) -> int:
        return self.pairs.shape[1]


def changes(old: Ints, new: Ints) -> tuple[Ints, Ints]:
    """The pairs that are only in `new`, and those only in `old`. Both are sorted."""
    began, ended = np.empty(new.shape, np.int64), np.empty(old.shape, np.int64)
    gained, lost = _changes(old, new, began, ended)
    return began[:, :gained], ended[:, :lost]


@kernel
def _changes(old: Ints, new: Ints, began: Ints, ended: Ints) -> tuple[int, int]:
    i = j = gained = lost = 0
    while i < old.shape[1] or j < new.shape[1]:
        if i == old.shape[1] or j == new.shape[1]:
            order = 1 if i == old.shape[1] else -1
        else:
            order = old[0, i] - new[0, j] if old[0, i] != new[0, j] else old[1, i] - new[1, j]
        if order < 0:
            ended[0, lost], ended[1, lost] = old[0, i], old[1, i]
        elif order > 0:
            began[0, gained], began[1, gained] = new[0, j], new[1, j]
        lost, gained = lost + (order < 0), gained + (order > 0)
        i, j = i + (order <= 0), j + (order >= 0)
    return gained, lost
