"""What a conversion does to each batch of one source, between reading and writing."""

from collections.abc import Iterable, Iterator, Sequence

import shapely

from geoquad.crs.identify import is_lonlat, same_crs, wgs84
from geoquad.geometry.rounding import rounded
from geoquad.io import georef, jsontext
from geoquad.io.conversion import rfc7946
from geoquad.io.conversion.plan import ConversionPlan
from geoquad.io.dataset import Dataset, Request
from geoquad.io.invalid import treat_batch, treated
from geoquad.io.tables import keep_columns
from geoquad.io.wkb import decode_geometry


def converted(
    batches: Iterable[Dataset],
    request: Request,
    plan: ConversionPlan,
    columns: Sequence[str] | None,
) -> Iterator[Dataset]:
    guesses = plan.rfc7946 and plan.antimeridian is None
    cuts = plan.geometry and (guesses or plan.antimeridian == "cross")

    def reshaped(data: Dataset) -> Dataset:
        decode_geometry(data, request)
        if plan.rfc7946 or plan.antimeridian:
            georef.follow_geodesics(data, request)  # these take edges as straight
        # Before validity is judged, since a shape that jumps the antimeridian is invalid as drawn.
        if cuts and data.geometry is not None and is_lonlat(data.crs):
            rfc7946.cut_long_edges(data, guesses, request)
        return data

    for data in treated(map(reshaped, batches), plan.invalid, request):
        if columns is not None:
            _choose_columns(data, columns)
        if plan.geometry:
            _redraw(data, plan, request)
        else:
            data.redraw(None)
            data.crs = None
        yield data


def _choose_columns(data: Dataset, names: Sequence[str]) -> None:
    keep_columns(data, names, with_id=True)
    if data.originals is not None:
        features = list(map(jsontext.loads_object, data.originals))
        for feature in features:
            has = feature["properties"] or {}
            feature["properties"] = {name: has[name] for name in names if name in has}
        data.originals = [bytes(memoryview(jsontext.dumps(each))) for each in features]


def _redraw(data: Dataset, plan: ConversionPlan, request: Request) -> None:
    if data.geometry is None:
        return
    before = data.crs
    if target := wgs84() if plan.rfc7946 else plan.to_crs:
        georef.reproject_to(data, target, request)
    elif plan.lonlat and data.crs:
        georef.reproject_to(data, wgs84(), request)
    if plan.invalid == "repair" and not same_crs(before, data.crs):
        treat_batch(data, "repair", request)  # reprojection bends edges, so a hairline may cross
    if plan.rfc7946:
        rfc7946.bring_onto_the_map(data)
    if not plan.simplify:
        round_and_orient(data, plan, request)


def round_and_orient(data: Dataset, plan: ConversionPlan, request: Request) -> None:
    """The last steps. Rounding makes stairs of fine detail, so simplifying comes before it."""
    if data.geometry is None:
        return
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
