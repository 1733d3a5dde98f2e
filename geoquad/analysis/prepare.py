"""Check and index a source once, for any number of calls."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

from geoquad._cache import Cache
from geoquad.crs.identify import CrsLike
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, open_layers
from geoquad.layer.pairing import pair
from geoquad.options import Antimeridian, Invalid, Question, gather, names, shared_among

PREPARE = Question("prepare")


def prepare(
    source: Source,
    *,
    id: str | None = None,
    columns: Iterable[Hashable] | None = None,
    crs: CrsLike = None,
    invalid: Invalid = "repair",
    antimeridian: Antimeridian = None,
    threads: int | None = None,
    progress: bool | None = None,
    layer: str | None = None,
    encoding: str | None = None,
    xy: Sequence[str] | None = None,
    geometry_column: str | None = None,
) -> Layer:
    """A source that is read, checked and indexed, and that any call takes, on either side.

    Any number of threads may use it at once. Later changes to a frame do not reach it. Its
    `locate` says which polygon holds a place. It can be pickled, for workers of the same version.

    Parameters
    ----------
    source : GeoDataFrame, path, or any other source
    id : str, optional
        The column that names its features, in calls that name none.
    columns : list of str, optional
        The attributes to keep, beside `id`. By default, all.
    invalid, antimeridian
        As in `overlaps`. Where they are given, they hold for this layer in every call.
    crs, threads, progress, layer, encoding, xy, geometry_column
        As in `overlaps`.

    Examples
    --------
    >>> import geopandas, geoquad, shapely
    >>> shapes = shapely.box([0, 2], 0, [2, 4], 2)
    >>> wards = prepare(geopandas.GeoDataFrame({"ward": ["a", "b"]}, geometry=shapes), id="ward")
    >>> geoquad.overlaps(shapely.Point(3, 1), wards).right_id.tolist()
    ['b']
    """
    options = gather(PREPARE, shared_among(locals()), id=(id, None), columns=(names(columns), []))
    (opened,) = open_layers([source], options)
    attributes = opened.attributes if columns is None else opened.with_ids().carried()
    prepared = replace(
        opened,
        geometry=opened.geometry.detached() if opened.geometry.is_shapely else opened.geometry,
        index=opened.index.copy(deep=True),
        attributes=[(name, values.copy()) for name, values in attributes],
        layout=opened.layout if columns is None else opened.layout._replace(geometry_place=None),
        is_prepared=True,
        own_id=opened.id,
        own_invalid=opened.own_invalid if invalid == "repair" else invalid,
        own_antimeridian=antimeridian or opened.own_antimeridian,
        cache=Cache(),
    )
    layers = pair([prepared], options)
    layers.trees()
    layers.report.warn([prepared.name], PREPARE)
    return replace(prepared, warned=frozenset(layers.left.faults))
