"""Remove a layer's overlaps, by a rule."""

from typing import Unpack

import numpy as np

from geoquad.engine.faces.ranks import ranks
from geoquad.engine.faces.reshape import reshaped
from geoquad.engine.faces.trim import trim
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import LayerPair
from geoquad.options import Columns, OfOneLayer, Question, first_is_layer, flag, gather, names
from geoquad.results.result import Result
from geoquad.results.tables import own_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Neighbours

RESOLVE = Question("resolve", least_dimensions=(2, 2), tiles=True)


@first_is_layer
def resolve(
    layer: Source,
    *,
    priority: str = "first",
    id: str | None = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[OfOneLayer],
) -> Answer:
    """Give each piece of overlapping ground to one feature, and take it from the others.

    Gaps stay, and a winner gets no vertex where a loser now meets it. For both, see `clean`.

    Parameters
    ----------
    layer : GeoDataFrame, GeoSeries or path
        Polygons.
    priority : "first", "larger", "smaller" or a column
        Who wins: the earlier row, the larger or the smaller feature, or the highest value. A
        missing value loses, and a tie goes to the earlier row.
    id, columns, geometry, measure, crs, invalid, threads, progress, encoding,
    arrow, output, overwrite
        As in `overlaps`.
    layer_name : str, optional
        The layer to read, in a file that has several.

    Returns
    -------
    GeoDataFrame
        The same rows, index and attributes, with `removed_area`. A valid feature that loses
        nothing keeps its geometry bit for bit. One that loses everything stays, empty.

    Examples
    --------
    >>> import geopandas, shapely
    >>> plots = geopandas.GeoSeries([shapely.box(0, 0, 2, 1), shapely.box(1, 0, 5, 1)])
    >>> result = resolve(plots, priority="larger")
    >>> result.area.tolist(), result.removed_area.tolist()
    ([1.0, 4.0], [1.0, 0.0])
    """
    geometry = flag("geometry", geometry)
    options = gather(
        RESOLVE, shared, id=id, columns=names(columns), uses=([priority], ()), priority=priority
    )

    def rows(layers: LayerPair) -> Result:
        trimmed, removed, changed = trim(layers, ranks(layers, priority))
        every = np.arange(len(layers.left))
        own = layers.wanted(every, every)
        changed &= np.isin(every, own)
        result, gone = reshaped(layers, trimmed.main_parts.shapely(), changed, options)
        layers.report.counts.update(trimmed=int(changed.sum()) - len(gone), emptied=len(gone))
        added, shapes = {"removed_area": removed[own]}, result[own] if geometry else None
        return own_rows(layers, layers.left.source, added, shapes, own)

    plan = Neighbours(rows, keeps_rows=True, unites_piles=True)
    return answer(plan, open_layers([layer], options), options)
