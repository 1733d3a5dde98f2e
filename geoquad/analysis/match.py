"""Which predicted shapes are which true ones."""

from collections.abc import Hashable, Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from geoquad._arrays import Ints
from geoquad.analysis.overlaps import metrics
from geoquad.engine.join import candidate_pairs
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.one_to_one import greedily
from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.errors import OptionError, counted
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import pair
from geoquad.options import Columns, Names, Question, Shared, amount, flag, gather, names
from geoquad.results.result import categories
from geoquad.results.tables import pair_rows, shapes_of, with_unpaired
from geoquad.run.deliver import Answer, deliver

MATCH = Question("match", least_dimensions=(2, 2), whole_right=True)
DIGITS = 12  # of an IoU; the rest are rounding
STATUSES = "matched", "missed", "extra"


def match(
    left: Source,
    right: Source,
    *,
    min_iou: float = 0.5,
    on: str | list[str] | None = None,
    score: str | None = None,
    id: Names = None,
    columns: Columns = None,
    geometry: bool = True,
    **shared: Unpack[Shared],
) -> Answer:
    """Pair true and predicted polygons one to one, and list those that are left over.

    Parameters
    ----------
    left, right : GeoDataFrame, GeoSeries or path
        The truth, and the predictions. Features with no geometry play no part.
    min_iou : float
        A pair's overlap over its union must be more than this.
    on : str or list of str, optional
        Columns that must be equal, such as the image or the class.
    score : str, optional
        A column of `right`. Each prediction then takes its best partner, the highest score first.
        Without it, pairs are taken by falling IoU. A tie goes to the earlier row.
    id, columns, geometry, measure, crs, invalid, threads, progress, layer, encoding,
    arrow, output, overwrite
        As in `overlaps`.

    Returns
    -------
    GeoDataFrame
        `left_id`, `right_id`, `iou`, `status` ("matched", "missed" or "extra"), the attributes, and
        the overlap or else the feature. ``attrs`` has `precision`, `recall` and `f1`.

    Examples
    --------
    >>> import geopandas, shapely
    >>> truth = geopandas.GeoSeries(shapely.box([0, 20], 0, [10, 30], 10))
    >>> table = match(truth, geopandas.GeoSeries([shapely.box(0, 0, 8, 10)]), geometry=False)
    >>> table.round(2)
       left_id  right_id  iou   status
    0        0         0  0.8  matched
    1        1      <NA>  NaN   missed
    >>> table.attrs["recall"]
    0.5
    """
    if amount("min_iou", min_iou) >= 1:
        raise OptionError(f"min_iou must be a share from 0 to under 1, not {min_iou!r}.")
    keys, geometry = names(on) or [], flag("geometry", geometry)
    settings = {"min_iou": float(min_iou), "on": keys, "score": score}
    options = gather(MATCH, shared, id=id, columns=columns, uses=(keys, [*keys, score]), **settings)
    sides = open_layers([left, right], options)
    scores = None if score is None else _scores(sides[1], score)
    ours, theirs = _alike(sides, keys)
    layers = pair(sides, options)

    among = (x[:, ours[x[0]] == theirs[x[1]]] for x in candidate_pairs(layers)) if keys else None
    found, _ = exact_overlaps(layers, OverlapOptions(geometry=geometry), among)
    iou = metrics(layers, found).iou
    level = np.round(iou, DIGITS)
    found, iou, level = found.take(level > min_iou), iou[level > min_iou], level[level > min_iou]
    ranks = (-level,) if scores is None else (-level, found.right, -scores[found.right])
    taken = greedily(found.left, found.right, np.lexsort(ranks))
    found = found.take(taken)

    i, j, link = with_unpaired(layers, found.left, found.right, every=False)
    status = np.where(link >= 0, 0, np.where(j < 0, 1, 2)).astype(np.int8)
    hits, missed, extra = np.bincount(status, minlength=3).tolist()
    rates = {
        "precision": hits / max(hits + extra, 1),
        "recall": hits / max(hits + missed, 1),
        "f1": 2 * hits / max(2 * hits + missed + extra, 1),
    }
    added = {"iou": np.append(iou[taken], np.nan)[link], "status": categories(status, STATUSES)}
    shapes = shapes_of(layers, i, j, link, found.geometry) if geometry else None
    table = deliver(pair_rows(layers, i, j, added, shapes, unpaired=True, **rates), layers, options)
    if isinstance(table, pd.DataFrame):
        table.attrs |= rates
    return table


def _scores(source: Layer, column: Hashable) -> np.ndarray:
    scores = source.numbers(column, "Name a column of confidences.")
    if len(blank := np.flatnonzero(np.isnan(scores) & ~np.isnan(source.geometry.boxes[:, 0]))):
        raise OptionError(
            f"{source.name}: column {column!r} is missing in {counted(len(blank), 'feature')} "
            f"({source.named(blank)}). Fill it in, or leave those out."
        )
    return scores


def _alike(sides: Sequence[Layer], keys: list[Hashable]) -> list[Ints]:
    """For each side's features, numbers that are equal where all `keys` are."""
    kinds = np.zeros(sum(len(source) for source in sides), np.int64)
    for key in keys:
        columns = [source.column(key) for source in sides]
        typed = [x for x in columns if x.notna().any() and x.dtype != "category"]
        numeric = {pd.api.types.is_numeric_dtype(x.infer_objects()) for x in typed}
        if len(numeric) > 1:
            raise OptionError(
                f"column {key!r} holds numbers in one source and text in the other, so no rows "
                "would be equal. Give it one type."
            )
        own, found = pd.factorize(np.concatenate([x.to_numpy(object) for x in columns]))
        kinds = pd.factorize(kinds * (len(found) + 1) + own)[0]
    return np.split(kinds, [len(sides[0])])
