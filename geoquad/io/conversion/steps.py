"""What a conversion does to each batch of one source, between reading and writing."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geoquad.crs.identify import half_turn, is_lonlat, same_crs, wgs84
from geoquad.crs.range import extent_of
from geoquad.errors import OptionError
from geoquad.geometry.rounding import rounded
from geoquad.io import georef, jsontext
from geoquad.io.conversion import rfc7946
from geoquad.io.conversion.plan import Box, Plan
from geoquad.io.dataset import Dataset, Request
from geoquad.io.invalid import check_some_possible, treat_batch
from geoquad.io.tables import keep_columns
from geoquad.io.wkb import batched


def converted(batches: Iterable[Dataset], plan: Plan, request: Request) -> Iterator[Dataset]:
    """Rows are chosen first, so that no feature that is left out can stop the rest."""
    length, unusable, extents = 0, dict[int, str](), list[Any]()
    for data in batches:
        if plan.where:
            from geoquad.io.conversion.evaluate import met_by

            data.keep(met_by(plan.where, data, request))
        if plan.bbox or plan.rfc7946 or plan.antimeridian or plan.invalid != "keep":
            georef.follow_geodesics(data, request)  # these take edges as straight
        if plan.bbox:
            data.keep(_meeting(data, plan.bbox, extents))
        if plan.where or plan.bbox:
            data.forget_box()
        if plan.columns is not None:
            _choose_columns(data, plan.columns)
        length += data.length
        if plan.geometry:
            _cross(data, plan, request)
        unusable |= treat_batch(data, plan.invalid, request)
        if plan.geometry:
            _redraw(data, plan, request)
        else:
            _drop_geometry(data)
        yield data
    check_some_possible(unusable, length)
    if plan.bbox and not length and np.isfinite(extent := extent_of(np.array(extents))).all():
        reach = ", ".join(f"{each:.7g}" for each in extent)
        request.warn(f"no feature meets bbox, which is in its coordinates. They span {reach}")


def _meeting(data: Dataset, bbox: Box, extents: list[Any]) -> NDArray[Any]:
    if data.geometry is None:
        raise OptionError("it is a plain table, so bbox has no geometry to go by. Use where")
    extents.append(extent_of(shapely.bounds(data.geometry)))
    west, south, east, north = bbox
    half, met = half_turn(data.crs) if is_lonlat(data.crs) else np.inf, np.zeros(data.length, bool)
    for shift in [0, *[-2 * half] * (east > half), *[2 * half] * (west < -half)]:
        corners = shapely.multipoints([(west + shift, south), (east + shift, north)])
        box = shapely.box(*corners.bounds) if west < east and south < north else corners.convex_hull
        shapely.prepare(box)  # which also takes invalid shapes as they are
        met |= batched(box.intersects, data.geometry)
    return met


def _choose_columns(data: Dataset, names: list[str]) -> None:
    """Features keep their ids, which are no attribute."""
    keep_columns(data, names if data.id in (None, *names) else [str(data.id), *names])
    if data.originals is not None:
        features = list(map(jsontext.loads, data.originals))
        for feature in features:
            has = feature["properties"] or {}
            feature["properties"] = {name: has[name] for name in names if name in has}
        data.originals = [bytes(memoryview(jsontext.dumps(each))) for each in features]


def _cross(data: Dataset, plan: Plan, request: Request) -> None:
    """Before validity is judged, since a shape that jumps the antimeridian is invalid as drawn."""
    guesses = plan.rfc7946 and plan.antimeridian is None
    if (
        data.geometry is not None
        and is_lonlat(data.crs)
        and (guesses or plan.antimeridian == "cross")
    ):
        rfc7946.cut_long_edges(data, guesses, request)


def _redraw(data: Dataset, plan: Plan, request: Request) -> None:
    if data.geometry is None:
        return
    before = data.crs
    if plan.rfc7946 or plan.to_crs is not None:
        georef.move_to(data, wgs84() if plan.rfc7946 else plan.to_crs, request)
    elif plan.lonlat and data.crs:
        georef.move_to(data, wgs84(), request)
    if plan.invalid == "repair" and not same_crs(before, data.crs):
        treat_batch(data, "repair", request)  # moving bends edges, and a hairline may then cross
    if plan.rfc7946:
        rfc7946.bring_onto_the_map(data)
    if plan.precision is not None:
        shapes, redrawn, collapsed = rounded(data.geometry, int(plan.precision))
        data.redraw(shapes)
        request.note(
            "rounding would have made {features} invalid, so those were redrawn, and may have "
            "lost thin parts",
            data.positions(redrawn),
        )
        request.note(
            "{features} collapsed in rounding, leaving no geometry. Give more decimals",
            data.positions(collapsed),
        )
    if plan.rfc7946:
        data.redraw(shapely.orient_polygons(data.geometry))


def _drop_geometry(data: Dataset) -> None:
    data.geometry = data.crs = None
    data.forget_box()
    data.moved = True
