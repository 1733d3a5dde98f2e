"""What `clean` did, as a table of pieces: from its result and its source."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import ArrayLike

from geoquad._arrays import Geometries, Ints, concat_columns
from geoquad.engine.clean.area_change import transfers
from geoquad.engine.faces.gaps import find_gaps
from geoquad.errors import OptionError
from geoquad.layer.layer import Layer
from geoquad.layer.open import open_layers
from geoquad.layer.pairing import pair
from geoquad.options import Question, gather
from geoquad.results.forms import to_frame
from geoquad.results.result import nullable
from geoquad.results.tables import pair_rows
from geoquad.viz.sources import placed

TRANSFERS = Question("transfers", least_dimensions=(2, 2))
SIZES = ["added_area", "removed_area"]


def is_cleaned(table: gpd.GeoDataFrame) -> bool:
    question = table.attrs.get("geoquad", {}).get("question")
    return question == "clean" and set(SIZES) <= set(table.columns)


def changed_hands(table: gpd.GeoDataFrame, source: Layer) -> gpd.GeoDataFrame:
    """The ground that changed hands, the features that were emptied, and the gaps that are left."""
    notes, old = table.attrs["geoquad"], placed(source.geometry.shapely(), source.crs, table.crs)
    rows, new, id = _rows(table, source, old), old.copy(), notes["ids"][0]
    new[rows] = table.geometry.to_numpy()
    # The attributes are the table's, since no picture may show more of a source.
    row_of = np.full(len(old), -1)
    row_of[rows] = np.arange(len(rows))
    own = table.drop(columns=[*SIZES, table.active_geometry_name])
    columns = {k: nullable(x.array).take(row_of, allow_fill=True) for k, x in own.items()}
    names = replace(source, id=id if source.has(id) else None).ids(None).as_pandas
    both = [gpd.GeoDataFrame(columns, names, geometry=x, crs=table.crs) for x in (old, new)]
    options = gather(TRANSFERS, {"measure": notes["measure"]})
    layers = pair(open_layers(both, options), options)

    changed = np.sort(rows[table[SIZES].sum(axis=1).to_numpy() > 0])
    found, gone = transfers(layers, changed), changed[layers.right.dimensions[changed] < 0]
    kinds = np.select([found.giver < 0, found.was_shared], ["gap", "overlap"], "moved")
    blocks: list[tuple[ArrayLike, ...]] = [
        (kinds, found.giver, found.taker, found.areas, found.polygons),
        ("emptied", gone, -1, layers.sizes(layers.left, gone), old[gone]),
    ]
    if notes.get("gaps_left") and len(rows) == len(old):
        gaps = find_gaps(layers.between(layers.right), notes["options"]["gap_width"])
        blocks.append(("gap left", -1, -1, gaps.areas, gaps.polygons))
    kind, giver, taker, area, shapes = concat_columns(np.broadcast_arrays(*x) for x in blocks)
    result = pair_rows(layers, giver, taker, {"area": area}, shapes, unpaired=True)
    frame = to_frame(result, layers.pool)
    frame.insert(0, "transfer", kind)
    frame.attrs = {"geoquad": notes | {"question": "transfers", "ids": [id, id], "rows": len(kind)}}
    return frame.sort_values("area", ascending=False, ignore_index=True)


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
