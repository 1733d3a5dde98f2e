"""A validity test that threads can share."""

import re
import warnings

import shapely

from geoquad._arrays import Geometries, Mask

_HERE = re.escape(__name__) + "$"


def is_valid(geometries: Geometries) -> Mask:
    """`shapely.is_valid`, without its `catch_warnings`.

    That swaps the process's warning filters for "ignore everything" and back. Two threads that do
    so at once leave it in place, and no warning is ever seen again. So the ufunc is called bare,
    and GEOS's notices are silenced for this module alone.
    """
    if not any(getattr(rule[3], "pattern", None) == _HERE for rule in warnings.filters[:1]):
        warnings.filterwarnings("ignore", category=RuntimeWarning, module=_HERE)
    return shapely.lib.is_valid(geometries)
