"""Which CRS a file's coordinates are in, and giving it another."""

import json
import re
from functools import lru_cache

import numpy as np
import shapely
from pyproj import CRS

from geoquad._arrays import Floats, Geometries, Mask
from geoquad._threads import spans
from geoquad.crs.datum import SAMPLES, rough_shift
from geoquad.crs.densify import along_geodesics
from geoquad.crs.identify import GivenCrs, half_turn, is_lonlat, parse_crs, same_crs, wgs84
from geoquad.crs.range import first_misfit, past_a_pole, past_a_turn
from geoquad.crs.reproject import reproject
from geoquad.errors import CRSError
from geoquad.geometry import antimeridian
from geoquad.geometry.column import GeometryColumn
from geoquad.io.dataset import BATCH, Dataset, Json, JsonObject, Request
from geoquad.io.wkb import dataset_boxes, decode_geometry

SAY_WHICH = (
    "If the file is projected, say in what, such as --crs EPSG:32633; for pixels or other plain "
    "numbers, give --crs none (crs=False in Python)"
)
NO_CRS = "it names no CRS, so its coordinates have no units. Use --crs to give one"

# The code in `EPSG:2154`, `urn:ogc:def:crs:EPSG::2154`, or the address of a registry's page.
_CODE = re.compile(
    r"(?:^|[:/])(EPSG|ESRI|OGC(?!:def)|IGNF|IAU_2015)(?:[:/][\d.]*(?=[:/])|\.xml|\.io)?[:/#]+(\w+)",
    re.I,
)
_WKT = re.compile(r"\s*[A-Z_]+\[")


@lru_cache(maxsize=32)
def _defined(definition: str) -> CRS:
    """PROJ takes longer over one than a small file takes to read, and a folder repeats it."""
    return parse_crs(definition)


def stated(description: Json, request: Request) -> CRS | None:
    """The CRS that a file describes. Only codes and definitions count: no link is followed."""
    if description is None:
        return None
    try:
        if isinstance(description, dict):
            return _defined(json.dumps(description))
        description = str(description)
        if _WKT.match(description):
            return _defined(description)
        if code := _CODE.search(description):
            return parse_crs(f"{code[1].upper()}:{code[2].upper()}")
        if description.upper().replace(" ", "") in ("WGS84", "CRS84", "CRS:84"):
            return wgs84()
    except (CRSError, TypeError, ValueError):
        pass
    if request.has_crs:
        return None
    raise CRSError(
        f"its crs, {str(description)[:80]!r}, is not a known code, and links are not followed. "
        "Say what the coordinates are with --crs"
    )


def from_member(member: object, request: Request) -> CRS | None:
    """The CRS in a `crs` member, as GeoJSON had them before RFC 7946."""
    if isinstance(member, dict):
        inner = member.get("properties")
        inner = inner if isinstance(inner, dict) else member
        if "code" in inner:
            member = f"EPSG:{inner['code']}"
        else:
            member = inner.get("name") or inner.get("urn") or inner.get("href") or member
    if isinstance(member, int):
        member = f"EPSG:{member}"
    return stated(str(member), request) if member else None


def to_member(crs: CRS) -> JsonObject:
    code = crs.to_authority(min_confidence=100)
    name = f"urn:ogc:def:crs:{code[0]}::{code[1]}" if code else crs.to_wkt()
    return {"type": "name", "properties": {"name": name}}


def not_degrees(data: Dataset) -> str | None:
    """Says which feature shows that the coordinates are not longitude and latitude, if one does."""
    boxes = dataset_boxes(data)
    if not (wrong := past_a_turn(boxes)).any():
        return None
    row, misfit = first_misfit(boxes, wrong)
    return f"{data.feature(row)} has {misfit}"


def assign_crs(data: Dataset, crs: GivenCrs, request: Request) -> None:
    """Give a dataset that states no CRS the caller's, or else its format's default."""
    if data.crs is not None or crs is not None:
        data.crs = None if crs is False else data.crs or crs
        return
    if data.geometry is None and data.xy is None:
        if data.wkb is not None and (data.skipped or data.wkb.null_count < data.length):
            request.warn(NO_CRS)
        return
    boxes = dataset_boxes(data)
    misfit = not_degrees(data) if past_a_turn(boxes).any() else None
    latitudes = boxes[:, 1::2]
    past_pole = data.positions(np.flatnonzero(past_a_pole(latitudes).any(axis=1)))
    located = not np.isnan(latitudes).all()
    if data.default == "lon/lat":
        # Features that are to be skipped are told of then, unless there is no other kind.
        some_fit = (np.abs(boxes) <= 360).all(axis=1).any()
        skips = request.lenient and (some_fit or data.is_part)
        if misfit and not skips:
            raise CRSError(f"{misfit}, and no CRS is named. {SAY_WHICH}")
        if past_pole and not skips:
            request.note(
                "latitudes are past a pole in {features}. Either x and y are swapped, or --crs is "
                "needed",
                past_pole,
            )
        data.crs = wgs84()
    elif data.axes and located and request.for_analysis:
        raise CRSError(
            f"{' and '.join(data.axes)} could be in any units, and no CRS is named. Say which, "
            "such as --crs EPSG:4326 for lon/lat or --crs EPSG:32633; for plain numbers, give "
            "--crs none (crs=False in Python)"
        )
    elif data.default == "lon/lat if it fits" and not misfit and not past_pole:
        if located:
            request.warn("it names no CRS, and was taken as lon/lat. Use --crs to say what it is")
        data.crs = wgs84()
    elif located:
        request.warn(NO_CRS)


def _some_vertices(geometry: Geometries) -> Floats:
    """Of features from all over, and of those that reach furthest."""
    boxes = np.nan_to_num(shapely.bounds(geometry) * [-1, -1, 1, 1], nan=-np.inf)
    furthest = boxes.argmax(axis=0) if len(boxes) else []
    some = np.r_[geometry[:: len(geometry) // SAMPLES + 1], geometry[furthest]]
    return shapely.get_coordinates(some)


def repaired(geometry: Geometries, among: Mask | bool = True) -> Geometries:
    """A copy with the invalid ones repaired. A thread that reads ahead may come here."""
    from geoquad.geometry.repair import repair
    from geoquad.geometry.validity import is_valid

    geometry, invalid = geometry.copy(), ~is_valid(geometry) & among
    if invalid.any():
        geometry[invalid] = repair(geometry[invalid])
    return geometry


def wrap_geometries(geometry: Geometries, half: float) -> Geometries:
    """Cut at the antimeridian, for which a geometry must be valid."""
    geometry = repaired(geometry)
    return antimeridian.wrap(geometry, shapely.bounds(geometry), half)


def follow_geodesics(data: Dataset, request: Request) -> None:
    """Where a file says that its edges are geodesics, give them vertices and make them straight."""
    if (edges := data.parquet.get("edges", "planar")) == "planar":
        return
    data.parquet = {key: each for key, each in data.parquet.items() if key != "edges"}
    if data.crs is not None and is_lonlat(data.crs):
        decode_geometry(data, request)
        data.redraw(along_geodesics(np.asarray(data.geometry), data.crs, edges == "spherical"))


def reproject_to(data: Dataset, target: CRS, request: Request) -> None:
    """Reproject. What then crosses the antimeridian is cut there."""
    if data.geometry is None:
        return
    if data.crs is None:
        raise CRSError("there is no CRS to reproject from. Say what the coordinates are with --crs")
    if not same_crs(data.crs, target):
        follow_geodesics(data, request)
        if remark := rough_shift(_some_vertices(data.geometry), data.crs, target):
            request.note("{example}", [0], remark)
        data.redraw(data.geometry.copy())
        data.parquet = {}
        for rows in spans(data.length, BATCH):
            projected = reproject(
                GeometryColumn.from_shapely(data.geometry[rows]), data.crs, target
            )
            for fault, which in projected.faults.items():
                raise CRSError(
                    f"{data.feature(rows.start + which[0])} cannot be reprojected: it {fault}. "
                    "Check both CRSs, or leave it out"
                )
            data.geometry[rows] = projected.geometry.shapely()
            if len(crossing := rows.start + projected.crossing):
                cut = wrap_geometries(data.geometry[crossing], half_turn(target))
                data.geometry[crossing] = shapely.orient_polygons(cut)
    data.crs = target
