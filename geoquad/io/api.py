"""`read`, `write` and `convert`."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from geoquad._units import length
from geoquad.crs.identify import CrsLike, GivenCrs, parse_crs
from geoquad.errors import ReadError, WriteError
from geoquad.io import georef
from geoquad.io.dataset import Dataset, Request, concatenated, no_column, unused
from geoquad.io.files.open import PathName, blaming
from geoquad.io.fragments import of_frame
from geoquad.io.invalid import check_choice, treated
from geoquad.io.save import Target, save
from geoquad.io.scan import Scan, local, scan
from geoquad.io.tables import geometry_from_columns, keep_columns
from geoquad.io.wkb import decode_geometry

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from pandas import DataFrame

Invalid = Literal["keep", "repair", "skip", "raise"]


def read(
    path: object,
    *,
    layer: str | None = None,
    crs: CrsLike = None,
    encoding: str | None = None,
    columns: Iterable[str] | None = None,
    where: str | None = None,
    bbox: Sequence[float] | None = None,
    xy: Sequence[str] | None = None,
    geometry_column: str | None = None,
    invalid: Invalid = "keep",
) -> "GeoDataFrame":
    """Read a local source, with every row, value and coordinate as it was written.

    Parameters
    ----------
    path : path, list of paths, Arrow stream, GeoJSON mapping or Scan
        GeoJSON, GeoJSON lines, TopoJSON, Esri JSON, JSON-FG, a shapefile, GeoPackage, FlatGeobuf,
        GeoParquet, CSV, Excel, KML, GML, GPX, MapInfo or a File Geodatabase, plain, zipped or
        gzipped. ``"-"`` is standard input. The files of a folder or a list are one layer.
    layer : str, optional
        Which layer, where there are several.
    crs : optional
        What the coordinates are, for a file that doesn't say. False makes them plain numbers.
    encoding : str, optional
        The text's encoding. By default it is the one stated, else Unicode.
    columns : list of str, optional
        The attributes to read. By default, all.
    where : str, optional
        Keep the rows that meet this SQL condition, such as ``"height > 20 AND use = 'farm'"``.
    bbox : (xmin, ymin, xmax, ymax), optional
        Keep the features that meet this box, in the source's coordinates. They are not clipped.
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
        In the source's order, and indexed by its row numbers if `where` or `bbox` chose the rows.
        GeoJSON feature ids are in the column ``id``.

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
    from geoquad.io.frames import dataset_frame

    check_choice(invalid)
    source = scan(local(path), **_reading_options(locals()))
    names, is_chosen = source.options.columns, bool(source.options.selection)

    def finished(batches: Iterator[Dataset], request: Request) -> Iterator[Dataset]:
        for data in treated(batches, invalid, request):
            if names is not None:
                keep_columns(data, names)
            yield replace(data, rows=data.first + data.places)

    reading = source.using(lenient=invalid == "skip", whole=not is_chosen).reading
    data = concatenated(list(reading.run(finished)))
    frame = dataset_frame(data, source.name)
    if is_chosen:
        frame.index = data.rows
    return frame


def _reading_options(arguments: dict[str, Any]) -> dict[str, Any]:
    names = "layer", "crs", "encoding", "columns", "where", "bbox", "xy", "geometry_column"
    return {name: arguments[name] for name in names}


def frame_with_geometry(
    frame: "DataFrame",
    name: str,
    crs: GivenCrs,
    geometry_columns: tuple[Hashable, ...],
    lenient: bool,
) -> tuple["GeoDataFrame", bool, dict[int, str]]:
    """A plain DataFrame, with a geometry from the columns that `geometry_columns` names.

    Also whether those state a CRS, and why some rows have no geometry.
    """
    from geopandas import GeoDataFrame
    from geopandas.array import GeometryArray

    from geoquad.io.frames import from_frame

    named, is_given = geometry_columns, crs is not None
    request = Request(
        name, has_crs=is_given, geometry_columns=named, lenient=lenient, for_analysis=True
    )
    with blaming(name, ReadError):
        data = from_frame(frame.filter(named).reset_index(drop=True))
        if missing := [each for each in named if each not in frame.columns]:
            raise no_column(missing[0], frame.columns)
        geometry_from_columns(data, request)
        decode_geometry(data, request)
        stated = data.crs is not None
        if data.default == "lon/lat" or is_given:
            georef.assign_crs(data, crs, request)
    rest = frame.drop(columns=named[0]) if len(named) == 1 else frame.copy()
    column = unused("geometry", map(str, rest.columns))
    rest[column] = GeometryArray(data.geometry, crs=data.crs)
    return GeoDataFrame(rest, geometry=column), stated, request.unreadable


def write(
    frame: "DataFrame",
    path: PathName,
    *,
    layer: str | None = None,
    overwrite: bool = False,
    format: str | None = None,
    bom: bool = False,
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
        ``.parquet``, ``.csv``, ``.tsv`` or ``.xlsx``. GeoJSON and CSV may end in ``.gz`` as well.
        ``"-"`` is standard output.
    layer : str, optional
        The layer's name in a GeoPackage or zip; by default the file's. A GeoPackage keeps its
        other layers, and naming a new one needs no `overwrite`.
    overwrite : bool
        Replace the file, or the GeoPackage's layer, if it exists.
    format : str, optional
        A suffix, such as ``"csv"``, to use instead. Standard output is GeoJSON by default.
    bom : bool
        Start a CSV with a byte-order mark, without which Excel garbles accented letters.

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
    target = Target(path, format, layer, overwrite, bom)
    target.check()
    write_frame(frame, target)


def write_frame(frame: "DataFrame", target: Target, own_winding: bool = True) -> None:
    """`write`, to a target that has been checked. `own_winding` is as in a `Dataset`."""
    from geoquad.io.frames import from_frame

    with blaming(target.name, WriteError):
        data = replace(from_frame(frame), own_winding=own_winding)
    if target.watch:
        target.watch(data)
    save([data], target)


def convert(
    source: object,
    path: PathName,
    *,
    layer: str | None = None,
    crs: CrsLike = None,
    to_crs: CrsLike = None,
    overwrite: bool = False,
    encoding: str | None = None,
    to_layer: str | None = None,
    format: str | None = None,
    xy: Sequence[str] | None = None,
    geometry_column: str | None = None,
    invalid: Invalid = "keep",
    columns: Iterable[str] | None = None,
    where: str | None = None,
    bbox: Sequence[float] | None = None,
    precision: int | None = None,
    simplify: float | str | None = None,
    rfc7946: bool = False,
    antimeridian: Literal["as_drawn", "cross"] | None = None,
    geometry: bool = True,
    bom: bool = False,
    progress: bool | None = None,
) -> None:
    """Write a source in another format, keeping all that the format can hold.

    Unlike `read` followed by `write`, this goes a batch at a time, and also keeps what a DataFrame
    has no place for, such as GeoJSON's foreign members.

    Parameters
    ----------
    source : path, list of paths, Arrow stream, GeoJSON mapping, Scan or frame
        Anything that `read` or `write` takes. The files of a list or a folder are merged, with the
        union of their columns and a column ``source_file``.
    path : str or path
        As in `write`. Or a folder, with `format`: each file is then converted into it. If some
        fail, the rest are done, and one error names those that failed.
    overwrite, format, bom
        As in `write`.
    layer, crs, encoding, where, bbox, xy, geometry_column, invalid
        As in `read`.
    to_crs : optional
        Reproject to this CRS. Without it, GeoJSON is written in longitude and latitude, and other
        formats keep the CRS of the source, or of the first of several.
    to_layer : str, optional
        The layer's name in a GeoPackage, zip or workbook that is written. By default `layer`, else
        the file's name.
    columns : list of str, optional
        The attributes to keep, in this order. Feature ids stay.
    precision : int, optional
        Decimals to round the output's coordinates to. A valid shape stays valid. One that collapses
        loses its geometry, with a warning.
    simplify : float or str, optional
        Remove detail of about this size on the ground: metres, or with a unit. Neighbours keep
        their common borders, lines their junctions, and a valid shape stays valid. The whole layer
        is then held in memory.
    rfc7946 : bool
        Longitude and latitude, outer rings counter-clockwise, and cuts at the antimeridian.
    antimeridian : {"as_drawn", "cross"}, optional
        "cross" takes an edge over 180° wide the short way, and cuts it. By default edges are as
        drawn, except that with `rfc7946` one of 340° or more crosses, with a warning.
    geometry : bool
        False writes only the attributes.
    progress : bool, optional
        Count the features on standard error. By default, in a terminal after a second.

    Examples
    --------
    >>> import geoquad
    >>> folder = getfixture("tmp_path")
    >>> _ = (folder / "wells.csv").write_text("code,m,lon,lat\\n007,9,7.512,47.26\\n008,2,7,47\\n")
    >>> geoquad.convert(folder / "wells.csv", folder / "wells.gpkg", to_crs="EPSG:2056")
    >>> geoquad.read(folder / "wells.gpkg").crs.name
    'CH1903+ / LV95'
    >>> geoquad.convert(folder / "wells.csv", "-", format="csv", where="m > 5", precision=1)
    code,m,longitude,latitude
    007,9,7.5,47.3
    """
    from geoquad.io.conversion.plan import ConversionPlan
    from geoquad.io.conversion.run import run

    check_choice(invalid)
    to_crs = None if to_crs is None else parse_crs(to_crs)
    detail = 0.0 if simplify is None else length("simplify", simplify)
    plan = ConversionPlan(to_crs, precision, invalid, rfc7946, antimeridian, geometry, detail)
    if hasattr(source, "iloc"):
        source = Scan("the frame", fragments=(of_frame(source, "the frame"),))
    found = scan(local(source), **_reading_options(locals()))
    to_layer = found.options.layer if to_layer is None else to_layer
    target = Target(path, format, to_layer, overwrite, bom)
    run(found.using(lenient=invalid == "skip"), target, plan, progress)
