"""What overlaps what, where, and by how much."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from geoquad._arrays import Codes, Floats, Ints, firsts, stable_order
from geoquad.crs.identify import CrsLike
from geoquad.engine.overlaps import tolerant
from geoquad.engine.overlaps.exact import exact_overlaps
from geoquad.engine.overlaps.lines import sizes_against
from geoquad.engine.overlaps.rows import (
    CONTAINS,
    RELATIONS,
    TOUCHES,
    WITHIN,
    OverlapOptions,
    OverlapRows,
    concat_rows,
)
from geoquad.errors import OptionError
from geoquad.layer.open import Source, open_one_or_two
from geoquad.layer.pairing import LayerPair
from geoquad.options import (
    XY,
    Antimeridian,
    Columns,
    Distance,
    Invalid,
    Measure,
    Names,
    Output,
    Question,
    amount,
    choice,
    flag,
    gather,
    length,
    shared_among,
)
from geoquad.results.result import Result, Taken, categories
from geoquad.results.tables import pair_rows
from geoquad.run.answer import answer
from geoquad.run.deliver import Answer
from geoquad.run.plans import Neighbours, Rows

TIE = 1e-9  # overlaps whose sizes differ by less than this share are equally large
OVERLAPS = Question("overlaps", tiles=True)


def overlaps(
    left: Source,
    right: Source | None = None,
    *,
    id: Names = None,
    columns: Columns = None,
    min_area: float = 0,
    min_width: Distance = 0,
    tolerance: Distance = 0,
    touching: bool = False,
    keep: Literal["all", "largest"] = "all",
    geometry: bool = True,
    measure: Measure = "auto",
    crs: CrsLike = None,
    invalid: Invalid = "repair",
    threads: int | None = None,
    progress: bool | None = None,
    layer: Names = None,
    encoding: Names = None,
    antimeridian: Antimeridian = None,
    xy: XY = None,
    geometry_column: Names = None,
    arrow: bool = False,
    output: Output = None,
    overwrite: bool = False,
) -> Answer:
    """One row for each two features whose interiors meet.

    Parameters
    ----------
    left, right : GeoDataFrame, path, or any other source
        See docs/definitions.md. They are never changed.
        `right` is transformed to the CRS of `left`. Without
        it, `left` is compared with itself: each pair once, the earlier row on the left.
    id : str or (str, str), optional
        The column that names features. By default, the index.
    columns : list or (list, list), optional
        The attributes to carry. By default, all.
    min_area, min_width : float
        Drop area overlaps smaller than this, in m² and m. Width is 2 × area / perimeter.
    tolerance : float or str
        Two lines overlap where they run within this distance of each other, at 30° or less. In true
        metres, or with a unit. The overlap is that stretch of the left line.
    touching : bool
        Also report pairs that only touch.
    keep : {"all", "largest"}
        "largest" keeps each left feature's largest overlap; a tie goes to the earlier row. In one
        layer, every feature that overlaps another then gets its own row.
    geometry : bool
        False gives a plain DataFrame with the same rows and metrics, faster.
    measure : {"auto", "planar", "ellipsoid"}
        "auto" takes the ellipsoid for lon/lat and where a projection distorts size by over 0.5%.
    crs : optional
        What the coordinates are, for a source that doesn't say. False makes them plain numbers.
    invalid : {"repair", "skip", "raise"}
        What to do with invalid features. The first two give one warning. "skip" also skips
        features whose coordinates are impossible or unreadable.
    antimeridian : {"as_drawn", "cross"}, optional
        Whether an edge over 180° wide goes the long way round, or the short way. By default such
        an edge is an error, unless it is a border of the map.
    threads : int, optional
        By default, all usable cores. The result does not depend on it.
    progress : bool, optional
        By default a bar shows in a terminal or notebook once a run passes a second.
    layer, encoding : str or (str, str), optional
        For files: the layer to read, and the text encoding where the file doesn't say.
    xy, geometry_column : optional
        For a table, be it a file or a DataFrame: its columns of x and y, or its one of WKT, WKB or
        GeoJSON. For both sources, or as (left, right).
    arrow : bool
        Give a `pyarrow.Table`, with the geometry as GeoArrow WKB.
    output : str or path, optional
        Write the rows to this file as they come, and return what ``attrs["geoquad"]`` would hold.
    overwrite : bool
        Replace `output` if it exists.

    Returns
    -------
    GeoDataFrame
        `left_id`, `right_id`, `relation`, `overlap_area`, `overlap_length`, `left_share`,
        `right_share`, `iou`, the attributes as `<name>_left` and `<name>_right`, and the overlap's
        `geometry`. ``attrs["geoquad"]`` has the measure used, and counts.

    Examples
    --------
    >>> import geopandas, shapely
    >>> plots = geopandas.GeoSeries([shapely.box(0, 0, 2, 2), shapely.box(1, 0, 5, 2)])
    >>> overlaps(plots)[["left_id", "right_id", "relation", "overlap_area", "left_share"]]
       left_id  right_id relation  overlap_area  left_share
    0        0         1  partial           2.0         0.5
    """
    shared = shared_among(locals())
    tolerance = length("tolerance", tolerance)
    keeps_all = choice("keep", keep, ("all", "largest")) == "all"
    if tolerance and touching:
        raise OptionError(
            "give tolerance or touching, but not both. For all that comes within a distance, "
            "use near."
        )
    settings: dict[str, Any] = {
        "geometry": flag("geometry", geometry),
        "touching": flag("touching", touching),
        "min_area": amount("min_area", min_area),
        "min_width": length("min_width", min_width),
    }
    wanted = OverlapOptions(**settings, perimeters=bool(settings["min_width"]))
    settings["keep"] = keep
    if tolerance:
        settings["tolerance"] = tolerance
    options = gather(OVERLAPS, shared, id=id, columns=columns, **settings)
    reach, is_frame = float(tolerance), options.output is None and not options.arrow

    def rows(layers: LayerPair) -> Result:
        asked = replace(wanted, as_shapely=wanted.geometry and is_frame and keeps_all)
        found, layers.report.counts["candidates"], lines = _found(layers, asked, keeps_all, reach)
        if reach:
            tolerant.warn_unless_lines(layers)
        shapes = found.geometry if wanted.geometry else None
        columns = metrics(layers, found, lines)._asdict()
        return pair_rows(layers, found.left, found.right, columns, shapes)

    def partners(layers: LayerPair) -> Iterable[Ints]:
        if keeps_all:
            return tolerant.candidates(layers, reach)
        return [np.stack(_found(layers, replace(wanted, geometry=False), False, reach)[0][:2])]

    kind = Neighbours if right is None else Rows
    plan = kind(rows, pairwise=keeps_all, reach=reach, partners=partners)
    return answer(plan, open_one_or_two(left, right, options), options)


def _found(
    layers: LayerPair, wanted: OverlapOptions, keeps_all: bool, tolerance: float
) -> tuple[OverlapRows, int, tolerant.SideBySide | None]:
    """The rows, the count of candidates, and with a tolerance the lines among them."""
    among = tolerant.unless_both_lines(layers) if tolerance else None
    found, candidates = exact_overlaps(layers, wanted, among)
    if layers.alone and not keeps_all:
        found = concat_rows([found, found.swapped()])
    lines = None
    if tolerance:
        lines = tolerant.lines_overlapping(layers, tolerance, layers.alone and not keeps_all)
        candidates += len(lines.misfits)
        found = concat_rows([found, tolerant.as_overlaps(layers, lines, wanted.geometry)])
        found = found.take(stable_order(found.left * len(layers.right) + found.right))
    found = found.take(layers.wanted(found.left, found.right)) if layers.among else found
    return found if keeps_all else largest(found), candidates, lines


def largest(found: OverlapRows) -> OverlapRows:
    """Each left feature's largest row. An overlap beats a touch, an area a line, a line a point."""
    tied = tied_for_largest(found)
    tied = tied[np.lexsort((found.right[tied], found.left[tied]))]
    return found.take(tied[firsts(found.left[tied])])


def tied_for_largest(found: OverlapRows) -> Ints:
    """The rows that are as large as any of their left feature's, by feature and then by size."""
    kind = found.dimension + 3 * (found.relation != TOUCHES)
    order = np.lexsort((-found.size, -kind, found.left))
    is_first = firsts(found.left[order])
    best = order[is_first][np.cumsum(is_first) - 1]
    return order[(kind[order] == kind[best]) & (found.size[order] >= found.size[best] * (1 - TIE))]


class Metrics(NamedTuple):
    """The columns that describe each overlap."""

    relation: Taken
    overlap_area: Floats
    overlap_length: Floats
    left_share: Floats
    right_share: Floats
    iou: Floats


def metrics(
    layers: LayerPair, found: OverlapRows, lines: tolerant.SideBySide | None = None
) -> Metrics:
    """Rows that are among `lines` take a stretch of each line, of its own length."""
    known = None if lines is None else tolerant.shares_among(layers, lines, found)

    def share(side: int) -> tuple[Codes, Floats]:
        layer, rows = (layers.left, found.left) if side == 0 else (layers.right, found.right)
        dimension, covered = layer.dimensions[rows], found.relation & (WITHIN, CONTAINS)[side] > 0
        # A feature is measured only if the overlap takes some, and not all, of its size.
        shares = covered.astype(float)
        if known is not None:
            covered = covered | ~np.isnan(known[side])
            shares = np.where(np.isnan(known[side]), shares, known[side])
        part = np.flatnonzero((found.dimension == dimension) & ~covered)
        other, partners = (layers.right, found.right) if side == 0 else (layers.left, found.left)
        sizes = sizes_against(layers, layer, rows[part], other.dimensions[partners[part]])
        with np.errstate(divide="ignore", invalid="ignore"):
            shares[part] = np.fmin(found.size[part] / sizes, 1)
        return dimension, shares

    (left_dimension, left_share), (right_dimension, right_share) = share(0), share(1)
    relation = found.relation
    if (
        layers.right.retained is not None
    ):  # the rest of a feature that was cut lies far from the left
        retained = layers.right.retained[found.right]
        right_share = right_share * retained
        relation = np.where(retained < 1, relation & ~CONTAINS, relation)
    alike, iou = left_dimension == right_dimension, np.full(len(left_share), np.nan)
    with np.errstate(divide="ignore"):
        iou[alike] = 1 / (1 / left_share[alike] + 1 / right_share[alike] - 1)
    area, length = (np.where(found.dimension == k, found.size, 0.0) for k in (2, 1))
    return Metrics(categories(relation, RELATIONS), area, length, left_share, right_share, iou)
