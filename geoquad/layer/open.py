"""Whatever the user hands over, as a layer; and the options checked against it."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from geoquad.crs.densify import along_geodesics
from geoquad.crs.identify import crs_name, is_lonlat, is_map, same_crs
from geoquad.errors import CRSError, OptionError, warn
from geoquad.geometry.column import GeometryColumn
from geoquad.io.api import frame_with_geometry
from geoquad.io.frames import DISPLACED, ID, nested_types, parquet_of
from geoquad.io.raster.file import is_raster
from geoquad.io.scan import Scan, Size, as_scan
from geoquad.layer.attribute import Attribute
from geoquad.layer.batches import least_memory, read_head, read_layer
from geoquad.layer.layer import Layer, Layout
from geoquad.layer.raster import outweighs, raster_layer
from geoquad.options import Options

STREAMS_FROM = 64e6  # bytes as a layer; a smaller source is about one batch anyway
ALIKE = 0.5  # a source that is easier to stream is chosen down to this share of the other's size

Source: TypeAlias = (
    pd.DataFrame
    | gpd.GeoSeries
    | Layer
    | Scan
    | str
    | os.PathLike[str]
    | shapely.Geometry
    | Mapping[str, object]
    | Iterable[object]
)


def open_layers(
    sources: Sequence[Source], options: Options, streams: Sequence[int] = ()
) -> list[Layer]:
    """One source or two, each with its ids and the attributes to carry.

    `streams` are the sides that the question can take in batches, the easiest first. Of a large
    source on one of them, only the head is read; for a run on Dask, of any source.
    """
    if streams:
        options = replace(options, question=replace(options.question, tiles=True))
    if options.is_tiled and not options.question.tiles:
        raise OptionError(
            f"with these options, {options.question.name} needs all its features at once, so it "
            "cannot run on Dask. Run it without workers; docs/large.md lists what can."
        )
    named = [source_of(sources, side, options) for side in range(len(sources))]
    scans = {side: each for side, each in enumerate(named) if isinstance(each, Scan)}
    if target := options.output:
        inputs = [path for scan in scans.values() for path in scan.paths]
        target.check(inputs)
    sizes = {side: scan.size() for side, scan in scans.items()}
    if isinstance(named[-1], Layer) and (raster := named[-1].raster):
        streams = [k for k in streams if k in sizes and outweighs(sizes[k], raster)]
    split = [k for k in scans if options.is_tiled and (k in streams or len(sources) == 1)]
    heads = {k: read_head(scans[k], sizes[k], options) for k in split}
    # A filter may leave so little of one that its head is all of it. The other can then stream.
    while (side := _side_to_stream(sizes, [k for k in streams if k not in heads])) is not None:
        heads[side] = read_head(scans[side], sizes[side], options)
        if heads[side].passes:
            break
    layers = [
        heads[k] if k in heads else read_layer(x, sizes[k], options) if isinstance(x, Scan) else x
        for k, x in enumerate(named)
    ]
    return checked_layers(layers, options)


def open_one_or_two(left: Source, right: Source | None, options: Options) -> list[Layer]:
    """For pairs of features. Those within one source need all of it at hand."""
    if right is None:
        return open_layers([left], options)
    return open_layers([left, right], options, streams=(0, 1))


def _side_to_stream(sizes: Mapping[int, Size], streams: Sequence[int]) -> int | None:
    needs = {side: least_memory(sizes[side]) for side in streams if side in sizes}
    large = [side for side in needs if needs[side] >= STREAMS_FROM]
    return next((side for side in large if needs[side] >= ALIKE * max(needs.values())), None)


def checked_layers(layers: Sequence[Layer], options: Options) -> list[Layer]:
    check_crs(layers, options)
    both = layers[0], layers[-1]
    for side, layer in enumerate(both):
        for name in options.columns[side] or ():
            if not (layer.has(name) or (not options.columns_by_side and both[1 - side].has(name))):
                raise layer.no_column(name)
    return [labelled(layer, side, options) for side, layer in enumerate(both)][: len(layers)]


def labelled(layer: Layer, side: int, options: Options) -> Layer:
    """With the ids and the attributes that the options ask for on a side."""
    id = layer.own_id if options.id[side] is None else options.id[side]
    if id is not None:
        layer.attribute(id)
    return replace(layer, id=id, columns=options.columns[side])


def source_of(sources: Sequence[Source], side: int, options: Options) -> Layer | Scan:
    """A layer of what is in memory, or a scan of what is yet to be read."""
    source, crs = sources[side], options.crs
    name = f"the {options.question.roles[side]} source" if len(sources) > 1 else "the source"
    if isinstance(source, Layer):
        own = None if crs is False else source.crs or crs
        return replace(source, crs=own, name=name if source.name == "the source" else source.name)
    if is_raster(source):
        return raster_layer(source, name, side, options)
    if isinstance(getattr(source, "dtype", None), gpd.array.GeometryDtype):
        source = gpd.GeoSeries(source).to_frame("geometry")
    elif (shapes := _as_geometries(source)) is not None:
        rows = source.index if isinstance(source, pd.Series) else pd.RangeIndex(len(shapes))
        return Layer(name, GeometryColumn.from_shapely(shapes), crs or None, rows, states_crs=False)
    if isinstance(source, pd.DataFrame):
        return _of_frame(source, name, side, options)
    if (scan := as_scan(source, name)) is None:
        raise OptionError(
            f"{name} is a {type(source).__name__}. Give a GeoDataFrame, a path, an Arrow table, "
            "Shapely geometries or GeoJSON. Of a lazy query, give what its collect() returns."
        )
    return scan.with_defaults(
        layer=options.layer[side],
        crs=crs,
        encoding=options.encoding[side],
        geometry_columns=options.geometry_columns[side],
        needed=options.to_read(side) if len(sources) > 1 else options.to_read(0, 1),
        lenient=options.rules.skips_impossible,
        for_analysis=True,
    )


def _as_geometries(source: object) -> np.ndarray | None:
    if isinstance(source, shapely.Geometry):
        source = [source]
    if not isinstance(source, list | tuple | np.ndarray | pd.Series):
        return None
    shapes = np.fromiter(source, object, len(source))
    return shapes if shapely.is_valid_input(shapes).all() else None


def _of_frame(frame: pd.DataFrame, name: str, side: int, options: Options) -> Layer:
    crs, unreadable, states_crs = options.crs, dict[int, str](), None
    if not (isinstance(frame, gpd.GeoDataFrame) and frame.active_geometry_name in frame.columns):
        if not (geometry_columns := options.geometry_columns[side]):
            raise OptionError(
                f"{name} has no active geometry column. Choose one with set_geometry(), or name "
                "its columns with xy= or geometry_column=."
            )
        lenient = options.rules.skips_impossible
        frame, states_crs, unreadable = frame_with_geometry(
            frame, name, crs, geometry_columns, lenient
        )
    active, columns = frame.active_geometry_name, [*pd.DataFrame(frame, copy=False).items()]
    place = int(np.arange(len(columns))[frame.columns.get_loc(active)].ravel()[0])
    shapes = columns[place][1].array
    geometries, own = np.asarray(shapes, dtype=object), shapes.crs
    edges = parquet_of(frame, own).get("edges", "planar")  # of the file that `read` had it from
    if edges != "planar" and is_lonlat(own):
        geometries = along_geodesics(geometries, own, edges == "spherical")

    types = nested_types(frame)
    attributes: list[tuple[Hashable, Attribute]] = [
        (label, Attribute(values.array, was=types.get(str(label)), name=label))
        for label, values in columns[:place] + columns[place + 1 :]
    ]
    id, displaced = frame.attrs.get(ID), frame.attrs.get(DISPLACED)
    return Layer(
        name,
        GeometryColumn.from_shapely(geometries),
        None if crs is False else own or crs,
        frame.index,
        attributes,
        Layout(active, place, tuple(frame.columns.names), type(frame), id, displaced),
        states_crs=own is not None if states_crs is None else states_crs,
        unreadable=unreadable,
    )


def check_crs(layers: Sequence[Layer], options: Options) -> None:
    if options.crs and all(layer.states_crs for layer in layers):
        stated = layers[0].crs
        if stated is not None and not any(same_crs(s.crs, options.crs) for s in layers):
            warn(
                f"--crs (crs= in Python) {crs_name(options.crs)} is not used: "
                f"{layers[0].name} says that it is in {crs_name(stated)}. The option is for a "
                "source that doesn't say, and does not reproject."
            )
    for layer, other in zip(layers, reversed(layers), strict=True):
        if layer.crs is None and other.crs is not None:
            raise CRSError(
                f"{layer.name} has no CRS, but {other.name} is in {crs_name(other.crs)}. "
                "Say what its coordinates are with --crs (crs= in Python)."
            )
        if layer.crs is None and options.with_units:
            raise CRSError(
                f"{layer.name} has no CRS, so {options.with_units[0]} can have no unit. Give a "
                "bare number, or say what the coordinates are with --crs (crs= in Python)."
            )
        if layer.crs is not None and not is_map(layer.crs):
            raise CRSError(
                f"{layer.name} is in {crs_name(layer.crs)}, where x and y are not a place "
                "on a map. Reproject it first."
            )
