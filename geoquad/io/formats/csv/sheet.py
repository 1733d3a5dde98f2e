"""A layer as a plain table, for CSV and Excel: its geometry is WKT, or longitude and latitude."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from geoquad._arrays import Mask
from geoquad.crs.identify import crs_name, is_wgs84
from geoquad.io.columns import is_text
from geoquad.io.dataset import Column, Dataset, unused
from geoquad.io.formats.csv.layout import geometry_columns, names_hemispheres
from geoquad.io.job import Job
from geoquad.io.metadata import BECAME_JSON, note_lost_members
from geoquad.io.spool import Spool
from geoquad.io.wkb import to_wkt, type_names

LONGEST_CELL = 32_767  # characters, in Excel
SHORTEN = "Leave out the geometry with --no-geometry, or other columns with --columns"


def sheets(
    batches: Iterator[Dataset], job: Job, title: str, prepared: Callable[[Column], Column]
) -> Iterator[Dataset]:
    """Batches wait only for as long as all may still be plain points."""
    with Spool() as waiting:
        only_points, any_point = True, False
        for data in batches:
            waiting.append(data)
            if not (only_points := _may_be_points(data)):
                break
            any_point = any_point or not shapely.is_missing(data.geometry).all()
        for data in chain(waiting, batches):
            columns = {name: prepared(column) for name, column in data.columns.items()}
            job.note_columns((name for name in columns if columns[name].json), BECAME_JSON)
            if data.geometry is not None:
                _note_losses(data, job, title)
                columns |= _placing(data, only_points and any_point)
            yield replace(data, columns=columns, geometry=None)
    note_lost_members(job, data.feature_members, data.members)


def _may_be_points(data: Dataset) -> bool:
    if data.geometry is None or data.crs is None or not is_wgs84(data.crs):
        return False
    present, width = data.geometry[~shapely.is_missing(data.geometry)], len(data.columns)
    return bool(
        type_names(present) in ([], ["Point"])
        and (shapely.get_coordinate_dimension(present) == 2).all()
        and (np.abs(shapely.bounds(present)) <= [180, 90, 180, 90]).all()
        and not geometry_columns([*data.columns])
        and not any(names_hemispheres(name, axis) for name in data.columns for axis in (0, 1))
        and geometry_columns([*data.columns, "longitude", "latitude"]) == (width, width + 1)
    )


def _note_losses(data: Dataset, job: Job, title: str) -> None:
    if data.crs is not None and not is_wgs84(data.crs):
        job.changes.append(f"{title} holds no CRS, so read it with --crs {crs_name(data.crs)}")
    missing = shapely.is_missing(data.geometry)
    filled = [np.asarray(each.values.is_valid()) for each in data.columns.values()]
    blank = missing & ~np.any(filled, axis=0)
    job.note_features(
        data, blank, "there is nothing to write but an empty row, which readers skip,"
    )


def _placing(data: Dataset, as_points: bool) -> dict[str, Column]:
    geometry = data.shapes
    if as_points:
        axes = {"longitude": shapely.get_x(geometry), "latitude": shapely.get_y(geometry)}
        missing = shapely.is_missing(geometry)
        return {name: Column(pa.array(each, mask=missing)) for name, each in axes.items()}
    return {unused("WKT", data.columns): Column(to_wkt(geometry))}


def too_long(column: Column) -> Mask:
    """Which cells Excel cannot hold."""
    if not is_text(column.values.type):
        return np.zeros(len(column.values), bool)
    return np.asarray(pc.utf8_length(column.values).fill_null(0)) > LONGEST_CELL
