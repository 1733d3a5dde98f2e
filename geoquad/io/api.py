"""`read`, `write` and `convert`."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from geoquad.crs.identify import crs_name, given_crs, is_wgs84, parse_crs, same_crs, wgs84
from geoquad.errors import CRSError, OptionError, ReadError, WriteError, counted, first_few, warn
from geoquad.io import georef, registry
from geoquad.io.dataset import Dataset, Job, Request, geometry_names, unused
from geoquad.io.files.atomic import check_output, located, output_format, piped, staged
from geoquad.io.files.open import MOST_LISTED, Source, blaming, opened, spelled
from geoquad.io.invalid import check_choice, treat
from geoquad.io.tables import check_spatial, place_rows
from geoquad.io.wkb import decode_geometry

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

PathName = str | os.PathLike[str]
Invalid = Literal["keep", "repair", "skip", "raise"]
JSON_FORMATS = (registry.GEOJSON, registry.LINES)

log = logging.getLogger("geoquad")


def read(
    path: PathName,
    *,
    layer: str | None = None,
    crs: Any = None,
    encoding: str | None = None,
    columns: Iterable[str] | None = None,
    xy: Sequence[str] | None = None,
    geometry_column: str | None = None,
    invalid: Invalid = "keep",
) -> "GeoDataFrame":
    """Read a local file, with every row, value and coordinate as it was written.

    Parameters
    ----------
    path : str or path
        GeoJSON, GeoJSON lines, TopoJSON, Esri JSON, JSON-FG, a shapefile, GeoPackage, FlatGeobuf,
        GeoParquet, CSV, Excel, KML, GML, GPX, MapInfo or a File Geodatabase, plain, zipped or
        gzipped. ``"-"`` is standard input.
    layer : str, optional
        Which layer, where there are several.
    crs : optional
        What the coordinates are, for a file that doesn't say. False makes them plain numbers.
    encoding : str, optional
        The text's encoding. By default it is the one stated, else UTF-8, else cp1252.
    columns : list of str, optional
        The attributes to read. By default, all.
    xy : (str, str), optional
        A table's columns of x and y, where their names do not tell.
    geometry_column : str, optional
        Or its column of WKT, WKB or GeoJSON.
    invalid : {"keep", "repair", "skip", "raise"}
        What to do with invalid geometries. "skip" leaves their rows out, and those whose
        coordinates are impossible or unreadable, with a warning.

    Returns
    -------
    GeoDataFrame
        In the file's order. GeoJSON feature ids are in the column ``id``.

    Raises
    ------
    ReadError
        The file is missing, damaged or ambiguous.
    CRSError
        `crs` contradicts the file, or is needed and not given.

    Examples
    --------
    >>> import geoquad
    >>> path = getfixture("tmp_path") / "wells.csv"
    >>> _ = path.write_text("code;lon;lat\\n007;7,5;47,25\\n")
    >>> geoquad.read(path)
      code           geometry
    0  007  POINT (7.5 47.25)
    """
    from geoquad.io.frames import to_frame

    names = [columns] if isinstance(columns, str) else None if columns is None else list(columns)
    crs, how = given_crs(crs), _how(encoding, xy, geometry_column, invalid)
    with opened(path, columns=names, has_crs=crs is not None, **how) as source:
        data, _ = source.load(layer)
        place(data, crs, source)
        treat(data, invalid, source.request)
        if names is not None:
            _keep(data, names)
        return to_frame(data, source.request.name)


def _how(encoding: str | None, xy: Any, column: str | None, invalid: str) -> dict[str, Any]:
    check_choice(invalid)
    placed_by = geometry_names(xy, column)
    return {"encoding": encoding, "placed_by": placed_by, "lenient": invalid == "skip"}


class Loaded(NamedTuple):
    frame: "GeoDataFrame"
    states_crs: bool
    columns: list[str]  # all that the file has
    wkb: Any  # its geometry, if that is kept encoded; the frame's is then missing
    unreadable: dict[int, str]


def read_source(
    path: PathName,
    layer: str | None = None,
    crs: Any = None,
    keep_encoded: Callable[[Any], bool] = lambda _: False,
    **how: Any,
) -> Loaded:
    """As `read`, for an analysis: a stated CRS wins over `crs`, and columns need not exist."""
    from geoquad.io.frames import to_frame

    with opened(path, has_crs=crs is not None, **how) as source:
        (data, _), request = source.load(layer, decode=False), source.request
        check_spatial(data)
        if data.wkb is not None and not keep_encoded(data.wkb):
            decode_geometry(data, request)
        stated, there = place(data, crs, source, strict=False), list(data.columns)
        _keep(data, list(filter(request.wants, there)))
        return Loaded(to_frame(data, request.name), stated, there, data.wkb, request.unreadable)


def placed_frame(frame: "DataFrame", name: str, crs: Any, **how: Any) -> Loaded:
    """A plain DataFrame, with a geometry from the columns that `placed_by` names."""
    from geopandas import GeoDataFrame
    from geopandas.array import GeometryArray

    from geoquad.io.frames import from_frame

    request = Request(name, Path(), Path(), has_crs=crs is not None, **how)
    with blaming(name, ReadError):
        data = from_frame(frame.filter(request.placed_by).reset_index(drop=True))
        if missing := [each for each in request.placed_by if each not in frame.columns]:
            there = first_few(frame.columns, MOST_LISTED)
            raise OptionError(f"it has no column {missing[0]!r}. Its columns are: {there}")
        place_rows(data, request)
        decode_geometry(data, request)
        stated = data.crs is not None
        if data.default == "lon/lat" or crs is not None:
            georef.assign_crs(data, crs, request)
    rest = frame.drop(columns=request.placed_by[0]) if len(request.placed_by) == 1 else frame.copy()
    column = unused("geometry", map(str, rest.columns))
    rest[column] = GeometryArray(data.geometry, crs=data.crs)
    return Loaded(GeoDataFrame(rest, geometry=column), stated, [], None, request.unreadable)


def place(data: Dataset, crs: Any, source: Source, strict: bool = True) -> bool:
    """Settle the dataset's CRS, and tell whether the file stated it."""
    stated = data.crs is not None
    if strict and stated and crs and not same_crs(data.crs, crs):
        raise CRSError(
            f"it says that it is in {crs_name(data.crs)}, not {crs_name(crs)}. Leave out "
            "--crs; to reproject, use --to-crs"
        )
    georef.assign_crs(data, crs, source.request)
    return stated


def _keep(data: Dataset, names: list[str]) -> None:
    if missing := [name for name in names if name not in data.columns and name != "geometry"]:
        there = first_few(data.columns, MOST_LISTED) or "none"
        raise OptionError(f"it has no column {missing[0]!r}. Its columns are: {there}")
    data.columns = {name: data.columns[name] for name in names if name in data.columns}


def write(
    frame: "DataFrame",
    path: PathName,
    *,
    layer: str | None = None,
    overwrite: bool = False,
    format: str | None = None,
) -> None:
    """Write a frame in the format of the path's suffix. The file appears whole or not at all.

    Where the format cannot hold something, one warning says what changed. GeoJSON is written in
    longitude and latitude.

    Parameters
    ----------
    frame : GeoDataFrame, GeoSeries or DataFrame
        An index that has a name, or is not of integers, is written as a column.
    path : str or path
        Ends in ``.geojson``, ``.geojsonl``, ``.shp``, ``.zip``, ``.gpkg``, ``.fgb``,
        ``.parquet``, ``.csv`` or ``.tsv``. ``"-"`` is standard output.
    layer : str, optional
        The layer's name in a GeoPackage or zip; by default the file's. A GeoPackage keeps its
        other layers, and naming a new one needs no `overwrite`.
    overwrite : bool
        Replace the file, or the GeoPackage's layer, if it exists.
    format : str, optional
        A suffix, such as ``"csv"``, to go by instead. Standard output is GeoJSON by default.

    Raises
    ------
    WriteError
        The file exists, or cannot be written. Nothing was changed.

    Examples
    --------
    >>> import geopandas, geoquad, shapely
    >>> wells = geopandas.GeoDataFrame({"depth": [12]}, geometry=[shapely.Point(7.5, 47)], crs=4326)
    >>> geoquad.write(wells, "-", format="csv")
    depth,longitude,latitude
    12,7.5,47.0
    """
    from geoquad.io.frames import from_frame

    check_output(path, layer=layer, overwrite=overwrite, format=format)
    with blaming(_output_name(path), WriteError):
        data = from_frame(frame)
        _save(data, path, output_format(path, format), layer, overwrite, keep_crs=False)


def write_encoded(frame: "DataFrame", wkb: Any, crs: Any, path: PathName, overwrite: bool) -> None:
    """`write` to GeoParquet, for a plain frame whose geometry is beside it as WKB."""
    from geoquad.io.frames import from_frame

    with blaming(_output_name(path), WriteError):
        data = replace(from_frame(frame), wkb=wkb, crs=crs)
        _save(data, path, registry.PARQUET, None, overwrite, keep_crs=True)


def convert(
    source: "PathName | DataFrame",
    path: PathName,
    *,
    layer: str | None = None,
    crs: Any = None,
    to_crs: Any = None,
    overwrite: bool = False,
    encoding: str | None = None,
    to_layer: str | None = None,
    format: str | None = None,
    xy: Sequence[str] | None = None,
    geometry_column: str | None = None,
    invalid: Invalid = "keep",
) -> None:
    """Write a source in another format, keeping all that the format can hold.

    Unlike `read` followed by `write`, this also keeps what a DataFrame has no place for, such as
    GeoJSON's foreign members.

    Parameters
    ----------
    source : str, path, GeoDataFrame or GeoSeries
        Anything that `read` or `write` takes.
    path, overwrite, format
        As in `write`.
    layer, crs, encoding, xy, geometry_column, invalid
        As in `read`.
    to_crs : optional
        Reproject to this CRS. Without it, GeoJSON is written in longitude and latitude, and other
        formats keep the source's CRS.
    to_layer : str, optional
        The layer's name in a GeoPackage or zip that is written. By default `layer`, else the
        file's name.

    Examples
    --------
    >>> import geoquad
    >>> folder = getfixture("tmp_path")
    >>> _ = (folder / "wells.csv").write_text("code,lon,lat\\n007,7.5,47.25\\n")
    >>> geoquad.convert(folder / "wells.csv", folder / "wells.gpkg", to_crs="EPSG:2056")
    >>> geoquad.read(folder / "wells.gpkg").crs.name
    'CH1903+ / LV95'
    """
    to_layer = layer if to_layer is None else to_layer
    check_output(path, inputs=[source], layer=to_layer, overwrite=overwrite, format=format)
    kind = output_format(path, format)
    crs, to_crs = given_crs(crs), None if to_crs is None else parse_crs(to_crs)
    how = _how(encoding, xy, geometry_column, invalid)
    if isinstance(source, str | os.PathLike):
        with opened(source, has_crs=crs is not None, **how) as file:
            # Where the source has no layers to choose from, the name can only be the output's.
            names_output = not file.has_layers and kind in (registry.GEOPACKAGE, registry.ZIP)
            data, _ = file.load(None if names_output else layer, verbatim=kind in JSON_FORMATS)
            place(data, crs, file)
            treat(data, invalid, file.request)
            if to_crs is not None:
                georef.move_to(data, to_crs, file.request.name)
    else:
        data = _from_frame(source, crs, to_crs, invalid, how)
    with blaming(_output_name(path), WriteError):
        _save(data, path, kind, to_layer, overwrite, keep_crs=to_crs is not None)
    log.info("Wrote %s to %s", counted(data.length, "feature"), _output_name(path))


def _from_frame(frame: Any, crs: Any, to_crs: Any, invalid: str, how: dict[str, Any]) -> Dataset:
    from geoquad.io.frames import from_frame

    data, request = (
        from_frame(frame),
        Request("the frame", Path(), Path(), has_crs=bool(crs), **how),
    )
    place_rows(data, request)
    decode_geometry(data, request)
    if crs and data.crs and not same_crs(data.crs, crs):
        raise CRSError(f"The frame is in {crs_name(data.crs)}. To reproject, use to_crs.")
    if data.default == "lon/lat" or crs is not None:
        georef.assign_crs(data, crs, request)
    treat(data, invalid, request)
    if to_crs is not None:
        georef.move_to(data, to_crs, "the frame")
    return data


def _output_name(path: PathName) -> str:
    return "standard output" if spelled(path) == "-" else spelled(path)


def _save(
    data: Dataset,
    path: PathName,
    kind: registry.Format,
    layer: str | None,
    overwrite: bool,
    keep_crs: bool,
) -> None:
    if data.geometry is None and not data.columns:
        raise WriteError("the table has no columns to write")
    if kind in JSON_FORMATS and not keep_crs and data.crs and not is_wgs84(data.crs):
        georef.move_to(data, wgs84(), _output_name(path))
    final = None if spelled(path) == "-" else located(path)
    # `check_output` has let this layer be added to the file that is there.
    replaces = overwrite or (kind is registry.GEOPACKAGE and layer is not None)
    suffix = kind.suffixes[0]
    staging = staged(final, suffix, replaces) if final else piped(suffix)
    if final and kind is registry.GEOPACKAGE:
        from geoquad.io.formats import geopackage

        staging = geopackage.updated(final) if geopackage.is_one(final) else staging
    with staging as draft:
        job = Job(draft, final, layer or (Path(path).stem if final else "features"))
        registry.handler(str(kind.writer))(data, job)
        # Before the rename, so that where warnings are errors, no changed data is left behind.
        if job.changes:
            warn(f"{_output_name(path)}: {'; '.join(job.changes)}.")
