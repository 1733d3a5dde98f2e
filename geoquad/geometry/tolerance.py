"""The allowance for rounding: which areas are too thin or too small to be real.

Kernels take these constants as arguments.
"""

import numpy as np

from geoquad._arrays import Floats, Mask

FLOAT_STEPS = 64  # a fraction of a micrometre on Earth
AREA_TOLERANCE = 1e-12  # of the area that the boxes of two single polygons share


def width_tolerance(boxes: Floats) -> Floats:
    """The width below which an area in each box is noise."""
    return FLOAT_STEPS * np.spacing(np.abs(boxes).max(axis=1, initial=0))


def too_thin(areas: Floats, perimeters: Floats, boxes: Floats) -> Mask:
    """Whether each area is noise by its width. No area at all is."""
    return ~((areas > 0) & (2 * areas >= width_tolerance(boxes) * perimeters))
