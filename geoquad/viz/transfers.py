"""Where ground changed hands in `clean`: a table of pieces, from its result and its source."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from geoquad._arrays import Ints
from geoquad.engine.clean.area_change import transfers
from geoquad.errors import OptionError
from geoquad.layer.open import open_layers
from geoquad.layer.pairing import pair
from geoquad.options import Question, gather
from geoquad.results.result import nullable
from geoquad.viz.sources import Backdrop

TRANSFERS = Question("transfers", least_dimensions=(2, 2))
LABELS = {"left_id": "from", "right_id": "to"}


def is_cleaned(table: gpd.GeoDataFrame) -> bool:
    question = table.attrs.get("geoquad", {}).get("question")
    return question == "clean" and {"added_area", "removed_area"} <= set(table.columns)


def changed_hands(table: gpd.GeoDataFrame, source: Backdrop, in_order: bool) -> gpd.GeoDataFrame:
    """`in_order` says that the table has the source's rows, whatever the index of either."""
    notes, frame = table.attrs["geoquad"], source.frame
    old = frame.geometry if frame.crs else frame.geometry.set_crs(table.crs)
    old = old.to_crs(table.crs) if table.crs else old
    rows, new = _rows(table, old, source.name, in_order), old.to_numpy().copy()
    new[rows] = table.geometry.to_numpy()
    options = gather(TRANSFERS, {"measure": notes["measure"]})
    layers = pair(open_layers([old, gpd.GeoSeries(new, crs=table.crs)], options), options)
    found = transfers(
        layers, np.sort(rows[(table["added_area"] + table["removed_area"] > 0).to_numpy()])
    )
    id = notes["ids"][0]
    names = nullable((frame[id] if id in frame.columns else frame.index.to_flat_index()).array)
    columns: dict[str, Any] = {
        "transfer": np.where(
            found.giver < 0, "gap", np.where(found.was_shared, "overlap", "moved")
        ),
        "left_id": names.take(found.giver, allow_fill=True),
        "right_id": names.take(found.taker),
        "area": found.areas,
    }
    row_of = np.full(len(old) + 1, -1)  # a gap's -1 finds the last
    row_of[rows] = np.arange(len(rows))
    own = table.drop(columns=["added_area", "removed_area", table.active_geometry_name])
    for side, features in ("left", found.giver), ("right", found.taker):
        for name, values in own.items():
            columns[f"{name}_{side}"] = nullable(values.array).take(
                row_of[features], allow_fill=True
            )
    pieces = gpd.GeoDataFrame(columns, geometry=found.polygons, crs=table.crs)
    pieces = pieces.sort_values("area", ascending=False, ignore_index=True)
    pieces.attrs = {
        "geoquad": {**notes, "question": "transfers", "ids": [id, id], "rows": len(pieces)}
    }
    return pieces


def _rows(table: gpd.GeoDataFrame, old: gpd.GeoSeries, name: str, in_order: bool) -> Ints:
    """Where the table's rows are in the source."""
    rows = np.full(len(table), -1)
    if len(table) == len(old) and (in_order or table.index.equals(old.index)):
        rows = np.arange(len(table))
    elif old.index.is_unique:
        rows = old.index.get_indexer(table.index)
    if (rows >= 0).all():
        a, b = shapely.bounds(table.geometry.to_numpy()), shapely.bounds(old.to_numpy()[rows])
        if not ((a[:, :2] > b[:, 2:]) | (b[:, :2] > a[:, 2:])).any():
            return rows
    raise OptionError(
        f"the table's rows are not those of {name}, by their index. Give the source that was "
        "cleaned, and keep the index; or give no source, to see the areas alone."
    )
