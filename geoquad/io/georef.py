"""Which CRS a file's coordinates are in, and moving them to another."""

import re
from functools import cache
from typing import Any

import numpy as np
import pyproj
import shapely
from numpy.typing import NDArray

from geoquad.errors import CRSError, warn
from geoquad.io.dataset import Dataset, Request, feature_at, some_features
from geoquad.io.wkb import batched, first_not_finite

LARGEST_ANGLE = 360  # longitudes wrap up to here; anything larger is not in degrees
POLE = 90.000001  # world layers overshoot by rounding
SAY_WHICH = "If the file is projected, say in what, such as --crs EPSG:32633"
NO_CRS = "it names no CRS, so its coordinates have no units. Use --crs to give one"

# The code in `EPSG:2154`, `urn:ogc:def:crs:EPSG::2154`, or the address of a registry's page.
_CODE = re.compile(
    r"(?:^|[:/])(EPSG|ESRI|OGC(?!:def)|IGNF|IAU_2015)(?:[:/][\d.]*(?=[:/])|\.xml|\.io)?[:/#]+(\w+)",
    re.I,
)
_WKT = re.compile(r"\s*[A-Z_]+\[")


@cache
def lonlat() -> Any:
    return pyproj.CRS.from_epsg(4326)


def parse(crs: Any) -> Any:
    """A CRS from anything that names one. Every file has x first, so CRS84 is EPSG:4326."""
    try:
        parsed = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise CRSError(
            f"{str(crs)[:60]!r} is not a known CRS. Give a code such as EPSG:32633"
        ) from None
    return lonlat() if parsed.equals(lonlat(), ignore_axis_order=True) else parsed


def same(one: Any, other: Any) -> bool:
    if one.equals(other, ignore_axis_order=True):
        return True
    code = one.to_authority()
    return code is not None and code == other.to_authority()


def is_lonlat(crs: Any) -> bool:
    return bool(crs.is_geographic and crs.to_2d().equals(lonlat(), ignore_axis_order=True))


def label(crs: Any) -> str:
    code = crs.to_authority()
    return ":".join(code) if code else str(crs.name)


def stated(description: Any, request: Request) -> Any:
    """The CRS that a file describes. Only codes and definitions count: no link is followed."""
    if description is None:
        return None
    try:
        if isinstance(description, dict) or _WKT.match(description):
            return parse(description)
        if code := _CODE.search(description):
            return parse(f"{code[1].upper()}:{code[2].upper()}")
        if description.upper().replace(" ", "") in ("WGS84", "CRS84", "CRS:84"):
            return lonlat()
    except (CRSError, TypeError, ValueError):
        pass
    if request.has_crs:
        return None
    raise CRSError(
        f"its crs, {str(description)[:80]!r}, is not a known code, and links are not followed. "
        "Say what the coordinates are with --crs"
    )


def from_member(member: Any, request: Request) -> Any:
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


def to_member(crs: Any) -> dict[str, Any]:
    code = crs.to_authority(min_confidence=100)
    name = f"urn:ogc:def:crs:{code[0]}::{code[1]}" if code else crs.to_wkt()
    return {"type": "name", "properties": {"name": name}}


def not_degrees(geometry: NDArray[Any]) -> str | None:
    """Says which feature shows that the coordinates are not longitude and latitude, if one does."""
    boxes = shapely.bounds(geometry)
    rows, sides = np.nonzero(np.abs(boxes) > LARGEST_ANGLE)
    if not len(rows):
        return None
    axis, angle = (("x", "longitude"), ("y", "latitude"))[sides[0] % 2]
    value = boxes[rows[0], sides[0]]
    return f"{feature_at(rows[0])} has {axis} = {value}, which is not a {angle}"


def assign_crs(data: Dataset, crs: Any, request: Request) -> None:
    """Give a dataset that states no CRS the caller's, or else its format's default."""
    if data.crs is not None or data.geometry is None:
        return
    if crs is not None:
        data.crs = crs
        return
    misfit = not_degrees(data.geometry)
    latitudes = np.abs(shapely.bounds(data.geometry)[:, 1::2])
    past_pole = np.flatnonzero((latitudes > POLE).any(axis=1)).tolist()
    located = not np.isnan(latitudes).all()
    if data.default == "lon/lat":
        if misfit:
            raise CRSError(f"{misfit}, and no CRS is named. {SAY_WHICH}")
        if past_pole:
            request.warn(
                f"latitudes are past a pole in {some_features(past_pole)}. Either x and y are "
                "swapped, or --crs is needed"
            )
        data.crs = lonlat()
    elif data.default == "lon/lat if it fits" and not misfit and not past_pole:
        if located:
            request.warn("it names no CRS, and was taken as lon/lat. Use --crs to say what it is")
        data.crs = lonlat()
    elif located:
        request.warn(NO_CRS)


def reproject(data: Dataset, target: Any) -> None:
    if data.geometry is None:
        return
    if data.crs is None:
        raise CRSError("there is no CRS to reproject from. Say what the coordinates are with --crs")
    if not data.crs.equals(target, ignore_axis_order=True):
        data.geometry, data.moved = _moved(data.geometry, data.crs, target), True
        data.members = {key: value for key, value in data.members.items() if key != "bbox"}
    data.crs = target


def _moved(geometry: NDArray[Any], source: Any, target: Any) -> NDArray[Any]:
    route = f"from {label(source)} to {label(target)}"
    try:
        transformer = pyproj.Transformer.from_crs(source, target, always_xy=True)
    except pyproj.exceptions.ProjError:
        raise CRSError(f"there is no way {route}. Choose another CRS or format") from None

    def move(points: NDArray[Any]) -> NDArray[Any]:
        # One missing height would spoil its x and y too.
        axes = [*points.T[:2], *np.nan_to_num(points.T[2:])]
        result = np.column_stack(transformer.transform(*axes))
        result[np.isnan(points)] = np.nan
        return result

    if measured := np.flatnonzero(shapely.has_m(geometry)).tolist():
        warn(f"Reprojecting left out the M values of {some_features(measured)}.")
    try:
        moved = batched(shapely.transform, geometry, transformation=move, include_z=None)
        lost = first_not_finite(moved)
    except shapely.errors.GEOSException:  # a ring that starts with NaN cannot be closed
        raise CRSError(f"a ring has coordinates that cannot be moved {route}") from None
    if lost is not None:
        raise CRSError(
            f"{feature_at(lost)} cannot be moved {route}: it lies outside the area of one of them. "
            "Check both"
        )
    return moved
