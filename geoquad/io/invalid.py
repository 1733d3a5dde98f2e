"""What `read` and `convert` do with invalid features."""

from collections.abc import Iterable, Iterator

import numpy as np
import shapely

from geoquad._arrays import marked
from geoquad.crs.range import impossible_boxes
from geoquad.errors import CRSError, GeometryError, OptionError
from geoquad.geometry.parts import not_finite
from geoquad.io import georef
from geoquad.io.dataset import Dataset, Request
from geoquad.io.tally import IMPOSSIBLE, NONE_POSSIBLE, REPAIRED, SKIPPED
from geoquad.io.wkb import batched, decode_geometry

CHOICES = ("keep", "repair", "skip", "raise")


def check_choice(invalid: object) -> None:
    if not isinstance(invalid, str) or invalid not in CHOICES:
        raise OptionError(f"invalid must be one of {', '.join(CHOICES)}, not {invalid!r}.")


def treated(batches: Iterable[Dataset], invalid: str, request: Request) -> Iterator[Dataset]:
    """Decoded, and with their invalid features seen to."""
    length, unusable = 0, list[str]()
    for data in batches:
        decode_geometry(data, request)
        if invalid != "keep":
            georef.follow_geodesics(data, request)  # validity takes edges as straight
        length += data.length
        unusable += treat_batch(data, invalid, request)
        yield data
    if unusable and len(unusable) == length:
        raise CRSError(NONE_POSSIBLE.format(example=unusable[0]))


def treat_batch(data: Dataset, invalid: str, request: Request) -> list[str]:
    """Returns the fault of each feature that was skipped as unreadable or impossible."""
    if invalid == "keep" or data.geometry is None:
        return []
    from geoquad.geometry.repair import repair
    from geoquad.geometry.validity import is_valid

    shapes = data.geometry
    rows = np.flatnonzero(~shapely.is_missing(shapes) & ~batched(is_valid, shapes))
    faults = dict(zip(rows.tolist(), shapely.is_valid_reason(shapes[rows]), strict=True))
    if invalid == "skip":
        return _skip(data, faults, request)
    for row in rows if invalid == "raise" else rows[not_finite(shapes[rows])]:
        count = f"{len(rows):,} invalid {'so far' if request.streamed else 'in all'}"
        raise GeometryError(
            f"{data.feature(row)} is invalid: {faults[row]} ({count}). Fix it, or set invalid to "
            "keep or skip"
        )
    if len(rows):
        data.geometry, data.is_redrawn = shapes.copy(), True
        data.geometry[rows] = shapely.orient_polygons(repair(shapes[rows]))
        request.note(REPAIRED, data.positions(rows))
    return []


def _skip(data: Dataset, faults: dict[int, str], request: Request) -> list[str]:
    places, known = data.places.tolist(), request.unreadable
    unusable = {row: known[place] for row, place in enumerate(places) if place in known}
    for row, why in impossible_boxes(shapely.bounds(data.geometry), data.crs).items():
        unusable[row] = f"{data.feature(row)} has {why}"
    impossible, invalid = sorted(unusable), sorted(faults.keys() - unusable)
    if invalid:
        request.note(SKIPPED + ": {example}", data.positions(invalid), faults[invalid[0]])
    if impossible and (len(impossible) < data.length or request.streamed):  # or else it is an error
        request.note(IMPOSSIBLE, data.positions(impossible), unusable[impossible[0]])
    if skipped := invalid + impossible:
        data.keep(~marked(np.array(skipped), data.length))
    return [unusable[row] for row in impossible]
