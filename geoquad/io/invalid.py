"""What `read` and `convert` do with invalid features."""

from dataclasses import replace
from itertools import compress

import numpy as np
import shapely

from geoquad.crs.identify import half_turn, is_lonlat
from geoquad.crs.range import impossible_sides, why_impossible
from geoquad.errors import CRSError, GeometryError, OptionError
from geoquad.io.dataset import Dataset, Request, feature_at, some_features
from geoquad.io.wkb import batched

CHOICES = ("keep", "repair", "skip", "raise")


def check_choice(invalid: object) -> None:
    if not isinstance(invalid, str) or invalid not in CHOICES:
        raise OptionError(f"invalid must be one of {', '.join(CHOICES)}, not {invalid!r}.")


def treat(data: Dataset, invalid: str, request: Request) -> None:
    if invalid == "keep" or data.geometry is None:
        return
    from geoquad.geometry.parts import not_finite
    from geoquad.geometry.repair import repair
    from geoquad.geometry.validity import is_valid

    shapes = data.geometry
    rows = np.flatnonzero(~shapely.is_missing(shapes) & ~batched(is_valid, shapes))
    faults = dict(zip(rows.tolist(), shapely.is_valid_reason(shapes[rows]), strict=True))
    if invalid == "skip":
        return _skip(data, faults, request)
    for row in rows if invalid == "raise" else rows[not_finite(shapes[rows])]:
        raise GeometryError(
            f"{feature_at(row)} is invalid: {faults[row]} ({len(rows):,} invalid in all). Mend it, "
            "or set invalid to keep or skip"
        )
    if len(rows):
        data.geometry, data.moved = shapes.copy(), True
        data.geometry[rows] = repair(shapes[rows])
        request.warn(f"repaired {some_features(rows.tolist())}")


def _skip(data: Dataset, faults: dict[int, str], request: Request) -> None:
    assert data.geometry is not None
    unusable = dict(request.unreadable)
    if is_lonlat(data.crs):
        boxes, half = shapely.bounds(data.geometry), half_turn(data.crs)
        for row in np.flatnonzero(impossible_sides(boxes, half).any(axis=1)).tolist():
            unusable[row] = f"{feature_at(row)} has {why_impossible(boxes[row], half)}"
    if unusable and len(unusable) == data.length:
        raise CRSError(f"no feature has possible coordinates: {unusable[0]}. Check the CRS")
    if not (faults := faults | unusable):
        return
    kept = ~np.isin(np.arange(data.length), list(faults))
    data.columns = {k: replace(x, values=x.values.filter(kept)) for k, x in data.columns.items()}
    data.originals = data.originals and list(compress(data.originals, kept))
    data.geometry, data.length = data.geometry[kept], int(kept.sum())
    request.warn(f"skipped {some_features(sorted(faults))} as invalid: {faults[min(faults)]}")
