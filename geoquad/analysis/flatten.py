"""Where features pile up, and which."""

from typing import Unpack

import numpy as np

from geoquad._arrays import Geometries, Ints, concat_columns, firsts, offsets
from geoquad.engine.faces.count import check_faces_fit
from geoquad.engine.faces.decompose import Faces, decompose
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry import parts
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import pair
from geoquad.options import (
    Distance,
    OfOneLayer,
    Question,
    amount,
    first_is_layer,
    flag,
    gather,
    length,
)
from geoquad.results.tables import new_rows
from geoquad.run.deliver import Answer, deliver

FLATTEN = Question("flatten", least_dimensions=(2, 2))


@first_is_layer
def flatten(
    layer: Source,
    *,
    id: str | None = None,
    min_area: float = 0,
    min_width: Distance = 0,
    geometry: bool = True,
    **shared: Unpack[OfOneLayer],
) -> Answer:
    """Cut polygons into pieces that don't overlap, each with the features that cover it.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
        Polygons.
    id, min_area, min_width, geometry, measure, crs, invalid, threads, progress, encoding,
    arrow, output, overwrite
        As in `overlaps`. The minimums drop pieces.
    layer_name : str, optional
        The layer to read, in a file that has several.

    Returns
    -------
    GeoDataFrame
        A polygon for each piece, with `count`, `ids` (a tuple, in the layer's order) and `area`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> ranges = geopandas.GeoSeries([shapely.box(0, 0, 3, 1), shapely.box(2, 0, 4, 1)], ["a", "b"])
    >>> flatten(ranges, geometry=False)
       count     ids  area
    0      1    (a,)   2.0
    1      2  (a, b)   1.0
    2      1    (b,)   1.0
    """
    min_area, min_width = amount("min_area", min_area), length("min_width", min_width)
    geometry = flag("geometry", geometry)
    options = gather(FLATTEN, shared, id=id, columns=[], min_area=min_area, min_width=min_width)
    layers = pair(open_layers([layer], options), options)
    shapes = layers.left
    # An area that is noise between two large features would count between their smaller pieces.
    finest = OverlapOptions(geometry=False, area_tolerance=1e-15)
    found, candidates = exact_overlaps(layers.between(shapes), finest)
    pairs = np.stack([found.left, found.right])

    check_faces_fit(layers, pairs)
    untouched = np.flatnonzero(np.bincount(pairs.ravel(), minlength=len(shapes)) == 0)
    singles, owner = parts.explode(shapes.main_parts.shapely(untouched))
    tiles = [(singles, np.ones(len(singles), np.int64), untouched[owner])]
    tiles += decompose(shapes, pairs, layers.pool, _own_faces)
    polygons, counts, features = concat_columns(tiles)

    pieces, every = shapes.derived(polygons), np.arange(len(polygons))
    areas, starts = layers.sizes(pieces, every), offsets(counts)
    rows = np.lexsort((-areas, features[starts[1:] - 1], counts, features[starts[:-1]]))
    rows = rows[areas[rows] >= min_area]
    if min_width:
        rows = rows[2 * areas[rows] >= min_width * layers.perimeters(pieces, rows)]
    labels = np.asarray(shapes.source.ids(features).as_pandas, object).tolist()
    ends = zip(starts[rows].tolist(), starts[rows + 1].tolist(), strict=True)
    ids = [tuple(labels[start:stop]) for start, stop in ends]
    columns = {"count": counts[rows], "ids": np.fromiter(ids, object), "area": areas[rows]}
    built = polygons[rows] if geometry else None
    result = new_rows(layers, [*columns.items()], built, candidates=candidates)
    return deliver(result, layers, options)


def _own_faces(faces: Faces, own: Ints) -> tuple[Geometries, Ints, Ints]:
    """The faces whose first feature is this tile's own, how many features each has, and which."""
    first = firsts(faces.face)
    keep = np.zeros(len(faces.polygons), bool)
    keep[faces.face[first]] = np.isin(faces.feature[first], own)
    keep &= ~faces.thin
    counts = np.bincount(faces.face, minlength=len(keep))
    return faces.polygons[keep], counts[keep], faces.feature[keep[faces.face]]
