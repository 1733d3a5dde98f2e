"""What `clean` did, as a table of pieces: from its result and its source."""

from collections.abc import Hashable
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad.engine.clean.area_change import transfers
from geoquad.engine.faces.gaps import find_gaps
from geoquad.errors import OptionError
from geoquad.layer.layer import Layer
from geoquad.layer.open import open_layers
from geoquad.layer.pairing import pair
from geoquad.options import Question, gather
from geoquad.results.result import nullable
from geoquad.viz.sources import placed

TRANSFERS = Question("transfers", least_dimensions=(2, 2))
SIZES = ["added_area", "removed_area"]


def is_cleaned(table: gpd.GeoDataFrame) -> bool:
    question = table.attrs.get("geoquad", {}).get("question")
    return question == "clean" and set(SIZES) <= set(table.columns)


def changed_hands(table: gpd.GeoDataFrame, source: Layer) -> gpd.GeoDataFrame:
    """The ground that changed hands, the features that were emptied, and the gaps that are left."""
    notes, old = table.attrs["geoquad"], placed(source.geometry.shapely(), source.crs, table.crs)
    rows = _rows(table, source, old)
    pieces = _pieces(table, rows, old).sort_values("area", ascending=False, ignore_index=True)
    giver, taker = pieces["giver"].to_numpy(), pieces["taker"].to_numpy()
    id = notes["ids"][0]
    names = nullable(replace(source, id=id if source.has(id) else None).ids(None).as_pandas)
    columns: dict[Hashable, object] = {
        "transfer": pieces["transfer"],
        "left_id": names.take(giver, allow_fill=True),
        "right_id": names.take(taker, allow_fill=True),
        "area": pieces["area"],
    }
    row_of = np.full(len(old) + 1, -1)  # a gap's -1 finds the last
    row_of[rows] = np.arange(len(rows))
    own = table.drop(columns=[*SIZES, table.active_geometry_name])
    for side, features in ("left", row_of[giver]), ("right", row_of[taker]):
        for name, values in own.items():
            columns[f"{name}_{side}"] = nullable(values.array).take(features, allow_fill=True)
    frame = gpd.GeoDataFrame(columns, geometry=pieces["shape"].to_numpy(), crs=table.crs)
    frame.attrs["geoquad"] = notes | {"question": "transfers", "ids": [id, id], "rows": len(frame)}
    return frame


def _pieces(table: gpd.GeoDataFrame, rows: Ints, old: Geometries) -> pd.DataFrame:
    notes, new = table.attrs["geoquad"], old.copy()
    new[rows] = table.geometry.to_numpy()
    options = gather(TRANSFERS, {"measure": notes["measure"]})
    both = [gpd.GeoSeries(shapes, crs=table.crs) for shapes in (old, new)]
    layers = pair(open_layers(both, options), options)
    changed = np.sort(rows[table[SIZES].sum(axis=1).to_numpy() > 0])
    found, gone = transfers(layers, changed), changed[layers.right.dimensions[changed] < 0]
    kinds = np.select([found.giver < 0, found.was_shared], ["gap", "overlap"], "moved")
    blocks = [
        (kinds, found.giver, found.taker, found.areas, found.polygons),
        ("emptied", gone, -1, layers.sizes(layers.left, gone), old[gone]),
    ]
    if notes.get("gaps_left") and len(rows) == len(old):
        gaps = find_gaps(layers.between(layers.right), notes["options"]["gap_width"])
        blocks.append(("gap left", -1, -1, gaps.areas, gaps.polygons))
    names = "transfer", "giver", "taker", "area", "shape"
    return pd.concat(pd.DataFrame(dict(zip(names, block, strict=True))) for block in blocks)


def _rows(table: gpd.GeoDataFrame, source: Layer, old: Geometries) -> Ints:
    """Where the table's rows are in the source."""
    rows = np.full(len(table), -1)
    if table.index.equals(source.index):
        rows = np.arange(len(table))
    elif source.index.is_unique:
        rows = source.index.get_indexer(table.index)
    if (rows >= 0).all():
        a, b = shapely.bounds(table.geometry.to_numpy()), shapely.bounds(old[rows])
        if not ((a[:, :2] > b[:, 2:]) | (b[:, :2] > a[:, 2:])).any():
            return rows
    raise OptionError(
        f"the table's rows are not those of {source.name}, by their index. Give the source that "
        "was cleaned, and keep the index; or give no source, to see the areas alone."
    )
