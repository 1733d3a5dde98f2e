"""A source with its reading options: the one way in, for `read`, `convert` and every analysis."""

import os
import re
from collections import abc
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from math import ceil
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import shapely

from geoquad._arrays import Mask
from geoquad.crs.identify import CrsLike, GivenCrs, given_crs
from geoquad.errors import OptionError, ReadError
from geoquad.io import fragments, registry, remote
from geoquad.io.dataset import Dataset, Request, batch_bytes, batch_rows, geometry_names
from geoquad.io.files.encoding import check_encoding
from geoquad.io.files.listing import is_folder, listed
from geoquad.io.files.open import blaming, shown, spelled
from geoquad.io.files.size import unpacked_size
from geoquad.io.files.sniff import RASTER
from geoquad.io.fragments import Fragment
from geoquad.io.reading import Near, Reading, ReadOptions
from geoquad.io.tables import check_spatial, keep_columns

if TYPE_CHECKING:
    from geoquad.io.formats.parquet.read import RowGroups

GZIP_RATIO = 5  # about how well GeoJSON and CSV pack

COUNTED = registry.GEOPACKAGE, registry.FLATGEOBUF, registry.GEODATABASE  # by their headers
WORTH_COUNTING = 2**25  # bytes of such a file


class Size(NamedTuple):
    rows: int | None  # None if only reading them would tell
    bytes: int  # about the unpacked size of the geometry and the wanted columns


@dataclass(frozen=True)
class Scan:
    """A source with its reading options, not read yet. `geoquad.scan` makes one."""

    name: str
    paths: tuple[str, ...] = field(default=(), repr=False)  # the local files and folders it reads
    fragments: tuple[Fragment, ...] = field(default=(), repr=False)
    is_merged: bool = field(default=False, repr=False)  # it is a folder or a list, if only of one
    options: ReadOptions = field(default_factory=ReadOptions, repr=False)
    watch: Callable[[Dataset], None] | None = field(default=None, repr=False)  # sees each batch
    _said: set[str] = field(default_factory=set, init=False, repr=False, compare=False)

    def with_defaults(
        self,
        *,
        layer: str | None = None,
        crs: GivenCrs = None,
        encoding: str | None = None,
        geometry_columns: Sequence[Hashable] = (),
        needed: Iterable[object] | None = None,
        lenient: bool = False,
        for_analysis: bool = False,
    ) -> "Scan":
        """With a call's options, where it states none of its own.

        `needed` are the columns that the call wants, or None for all. They need not exist.
        """
        own = self.options
        if encoding is not None:
            check_encoding(encoding)
        return self.using(
            layer=layer if own.layer is None else own.layer,
            crs=crs if own.crs is None else own.crs,
            shares_crs=own.shares_crs or (own.crs is None and crs is not None and for_analysis),
            encoding=own.encoding or encoding,
            geometry_columns=own.geometry_columns or tuple(geometry_columns),
            needed=None if needed is None else tuple(needed),
            lenient=lenient,
            for_analysis=for_analysis,
        )

    def using(self, **options: Any) -> "Scan":
        """With other values for these fields of `ReadOptions`."""
        return replace(self, options=replace(self.options, **options))

    @property
    def reading(self) -> Reading:
        return Reading(self.name, self.fragments, self.is_merged, self.options, self._said)

    @property
    def can_skip(self) -> bool:
        """Whether `batches` may leave rows unread for not being near."""
        return not self.options.selection and all(each.is_parquet for each in self.fragments)

    def size(self) -> Size:
        """From metadata and the sizes of files. A stream is taken in, and waits to be read."""
        sizes = [self._size_of(fragment) for fragment in self.fragments]
        counts = [size.rows for size in sizes if size.rows is not None]
        is_counted = len(counts) == len(sizes) and not self.options.selection
        return Size(sum(counts) if is_counted else None, sum(size.bytes for size in sizes))

    def _size_of(self, fragment: Fragment) -> Size:
        reading, found = self.reading, list[Size]()

        def measure(groups: "RowGroups") -> Mask:
            chosen = reading.choose(fragment, None, groups)
            found.append(Size(int(groups.rows.sum()), int(groups.sizes[chosen].sum())))
            return np.zeros(len(chosen), bool)

        if fragment.is_parquet:
            list(reading.of_fragment(fragment, lambda batches, _: batches, measure))
        if found:
            return found[0]
        if fragment.name.lower().endswith(".gz") and not fragment.content:
            with blaming(fragment.name, ReadError), fragment.binary() as packed:
                return Size(None, GZIP_RATIO * packed.seek(0, os.SEEK_END))
        with fragment.opened(reading.request()) as file:
            if file.format is registry.ARROW and file.request.stream:
                with file.request.stream() as stream:
                    sizes = np.array([(0, 0), *((len(x), batch_bytes(x)) for x in stream)])
                return Size(*sizes.sum(axis=0).tolist())
            size = unpacked_size(file.request.path, file.format)
        if size < WORTH_COUNTING or file.format not in COUNTED:
            return Size(None, size)
        # The layer may be one of many, and only some of its columns may be wanted.
        with closing(reading.of_fragment(fragment, lambda batches, _: batches)) as batches:
            rows = (head := next(batches)).rows_in_file
        return Size(rows, head.nbytes * rows // head.length if rows and head.length else size)

    def batches(self, near: Near | None = None) -> Generator[Dataset, None, None]:
        """At least one. All have the same columns, types and CRS.

        `near` is given the boxes of row groups, and says which may matter. The rest may be left
        unread, and a batch's `skipped` then tells of them.
        """
        return self.reading.run(self._finished, near)

    def _finished(self, batches: Iterator[Dataset], request: Request) -> Iterator[Dataset]:
        wanted = replace(request, compared=())
        for data in batches:
            check_spatial(data)
            if self.watch:
                self.watch(data)
            if (columns := self.options.columns) is not None:
                keep_columns(data, columns, with_id=True)
                data.stored = list(data.columns)
            keep_columns(data, [x for x in data.columns if wanted.wants(x)], with_id=True)
            data.wkb, data.xy = None if data.wkb is None else data.wkb.cast(pa.large_binary()), None
            if faults := request.unreadable:
                places = enumerate(data.places.tolist())
                data.unreadable = {row: faults[x] for row, x in places if x in faults}
            # A reader that aims at the same size is not left with a remainder each time.
            count = max(ceil(data.length / batch_rows(data.length, data.nbytes)), 1)
            yield from data.split(max(ceil(data.length / count), 1))


def as_scan(source: object, name: str) -> Scan | None:
    """None for a frame, Shapely geometries, or what is no source. No URL is opened.

    `name` is for a source that has none.
    """
    if isinstance(source, Scan):
        return source
    if isinstance(source, str) and re.match(r'\s*\{\s*"', source):
        raise OptionError(f"{name} is JSON text, and not a path. Give json.loads() of it.")
    if isinstance(source, str | os.PathLike):
        found = tuple(map(fragments.of_file, listed([source])))
        if is_folder(source):
            return Scan(spelled(source), _paths([source], found), found, is_merged=True)
        return Scan(found[0].name, _paths([], found), found)
    if hasattr(source, "iloc") or isinstance(source, shapely.Geometry):
        return None
    if hasattr(source, "__arrow_c_stream__"):
        return Scan(name, fragments=(fragments.of_arrow(source, name),))
    several = list(source) if isinstance(source, list | tuple) else []
    if several and all(isinstance(each, str | os.PathLike) for each in several):
        found = tuple(map(fragments.of_file, listed(several)))
        return Scan(name, _paths(several, found), found, is_merged=True)
    if all(map(_is_geojson, several or [source])):
        return Scan(name, fragments=(fragments.of_geojson(source, name),))
    return None


def _is_geojson(value: object) -> bool:
    if isinstance(value, Mapping):
        return "type" in value or "features" in value
    return not isinstance(value, shapely.Geometry) and hasattr(value, "__geo_interface__")


def _paths(given: list[str | os.PathLike[str]], found: Iterable[Fragment]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*map(spelled, given), *(x.path for x in found if x.path)]))


def scan(
    source: object,
    *,
    layer: str | None = None,
    crs: CrsLike = None,
    encoding: str | None = None,
    columns: Iterable[str] | None = None,
    where: str | None = None,
    bbox: Sequence[float | str] | None = None,
    xy: Sequence[str] | None = None,
    geometry_column: str | None = None,
    filesystem: object = None,
) -> Scan:
    """A source with its own reading options, not read yet. Any call takes one in place of a path.

    Files and row groups that cannot meet `where` and `bbox` are not read. Rows keep the numbers
    that they have in the whole source.

    Parameters
    ----------
    source : path, list of paths, URL, Arrow stream or GeoJSON mapping
        As in `read`. Here it may also be GeoParquet at an ``https://``, ``s3://`` or ``gs://``
        address, of which only the needed ranges are fetched. That needs the extra ``remote``.
    layer, crs, encoding, columns, where, bbox, xy, geometry_column
        As in `read`. They come before the options of the call that is given the scan.
    filesystem : pyarrow.fs.FileSystem or fsspec.AbstractFileSystem, optional
        Where `source` is, with any credentials.

    Returns
    -------
    Scan

    Examples
    --------
    >>> import geoquad
    >>> path = getfixture("tmp_path") / "wells.csv"
    >>> _ = path.write_text("depth,lon,lat\\n9,7.5,47.25\\n2,7,47\\n")
    >>> geoquad.read(geoquad.scan(path, where="depth > 5"))
       depth           geometry
    0      9  POINT (7.5 47.25)
    """
    given = list(source) if isinstance(source, list | tuple) else [source]
    if filesystem is not None or any(map(remote.is_url, given)):
        source = _with_remote(given, filesystem, is_list=isinstance(source, list | tuple))
    geometry_columns = geometry_names(xy, geometry_column)
    found = local(source).with_defaults(
        layer=layer, crs=given_crs(crs), encoding=encoding, geometry_columns=geometry_columns
    )
    own, columns = found.options, [columns] if isinstance(columns, str) else columns
    names = own.columns if columns is None else tuple(columns)
    if own.columns is not None and (missing := [x for x in names or () if x not in own.columns]):
        raise OptionError(f"{found.name}: its scan leaves out the column {missing[0]!r}.")
    return found.using(columns=names, selection=own.selection.narrowed(where, bbox))


def _with_remote(names: list[object], filesystem: object, is_list: bool) -> Scan:
    found, is_merged = list[Fragment](), is_list
    for name in map(spelled, names):
        if filesystem is None and not remote.is_url(name):
            found += map(fragments.of_file, listed([name]))
            continue
        there, is_folder = remote.fragments_at(name, filesystem)
        found, is_merged = found + there, is_merged or is_folder
    name = "the source" if is_list else shown(spelled(names[0]))
    return Scan(name, _paths([], found), tuple(found), is_merged)


def local(source: object) -> Scan:
    """`as_scan`, for a call that takes nothing else. `scan` opens no URL if it is given this."""
    is_arrow = hasattr(source, "__arrow_c_stream__")
    if isinstance(source, Iterator | abc.Set | abc.ValuesView) and not is_arrow:
        source = list(source)  # as from `Path.glob`
    if isinstance(source, list | tuple) and not source:
        raise OptionError("no source is given. Name a file or a folder.")
    if hasattr(source, "read_masks"):
        raise ReadError(f"the source is a raster, which is not read here. {RASTER}.")
    if (found := as_scan(source, "the source")) is None:
        raise OptionError(
            "Expected the path of a file or a folder, a list of paths, an Arrow stream or a "
            f"GeoJSON mapping, not {type(source).__name__}."
        )
    return found
