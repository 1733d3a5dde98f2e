"""One box against a group of boxes at once, in vector instructions. These helpers are for kernels.

sides   [ x0 x0 x0 ... ]    a group is four rows, and a box is one lane of them
        [ y0 y0 y0 ... ]    a lane whose x0 is NaN meets nothing
        [ x1 x1 x1 ... ]
        [ y1 y1 y1 ... ]
"""

import numpy as np

from geoquad._arrays import Box, Floats
from geoquad._jit import helper

_LANE = np.zeros(67, np.int64)  # of a bit; powers of two all leave different remainders by 67
_LANE[(1 << np.arange(62)) % 67] = np.arange(62)


@helper
def meeting_lanes(sides: Floats, row: int, lanes: int, box: Box) -> int:
    """A bit for each box that meets `box`, in the group that starts at `row`.

    `lanes` must be no constant: LLVM would unroll the loop, and then make no vectors of it.
    """
    x0, y0, x1, y1 = box
    bits = 0
    for k in range(lanes):
        meets = (sides[row, k] <= x1) & (sides[row + 1, k] <= y1)
        bits |= (meets & (sides[row + 2, k] >= x0) & (sides[row + 3, k] >= y0)) << k
    return bits


@helper
def lowest_lane(bits: int) -> int:
    return int(_LANE[(bits & -bits) % 67])
