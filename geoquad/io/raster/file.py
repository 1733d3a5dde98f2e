"""A GeoTIFF: where its cells lie, what its bands hold, and how it is opened."""

from __future__ import annotations

import math
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pyproj import CRS

from geoquad._arrays import Floats
from geoquad._cache import Cache
from geoquad._warnings import library_warnings
from geoquad.crs.identify import GivenCrs, half_turn, is_lonlat, parse_crs
from geoquad.errors import CRSError, OptionError, ReadError, first_few, needs
from geoquad.io.files.open import blaming, local_path
from geoquad.io.raster.sidecars import PrivateFolder, is_tiff
from geoquad.io.scan import Scan
from geoquad.io.selection.rows import Selection

if TYPE_CHECKING:
    from rasterio import DatasetReader

# Whatever the user's environment says, sidecars are read.
GDAL_OPTIONS = {"GDAL_PAM_ENABLED": "YES", "GDAL_DISABLE_READDIR_ON_OPEN": "FALSE"}


class Grid(NamedTuple):
    """In its own coordinates, x counts columns and y rows, and a cell is a unit square."""

    height: int
    width: int
    transform: tuple[float, ...]  # as rasterio's: x = a column + b row + c, and y by d, e and f

    @property
    def cell_area(self) -> float:
        """Negative if the grid mirrors the map, as one with north up does."""
        a, b, _, d, e, _ = self.transform
        return a * e - b * d

    @property
    def cell_sides(self) -> Floats:
        return np.asarray(np.hypot(self.transform[:2], self.transform[3:5]))

    @property
    def extent(self) -> Floats:
        corners = self.to_map(
            np.array([[0, 0], [0, 1], [1, 0], [1, 1.0]]) * (self.width, self.height)
        )
        return np.append(corners.min(axis=0), corners.max(axis=0))

    def to_map(self, xy: Floats) -> Floats:
        (a, b, c, d, e, f), (x, y) = self.transform, xy.T
        return np.stack([a * x + b * y + c, d * x + e * y + f], axis=1)

    def from_map(self, xy: Floats) -> Floats:
        a, b, c, d, e, f = self.transform
        # As complex numbers, both columns are done in one pass.
        moved = (np.ascontiguousarray(xy).view(complex) - complex(c, f)).view(float)
        if b or d:
            return moved @ np.array([[e, -d], [-b, a]]) / self.cell_area
        moved[:, 0] /= a
        moved[:, 1] /= e
        return moved


class Band(NamedTuple):
    number: int  # from 1
    dtype: str  # as it is stored
    scale: float
    offset: float
    is_masked: bool  # GDAL has a mask for it: of its nodata, an alpha band, or a mask proper
    also_nodata: float | None  # beside a mask proper, GDAL's leaves it in
    is_alpha: bool

    def scaled(self, stored: np.ndarray) -> np.ndarray:
        if (self.scale, self.offset) == (1, 0):
            return stored
        # 3 * 0.1 is over 0.3, and 3 / 10 is not. A stored double might overflow on the way.
        for places in range(13 if stored.dtype != float else 0):
            if (round(self.scale, places), round(self.offset, places)) == (self.scale, self.offset):
                scale, offset = np.rint(np.multiply([self.scale, self.offset], 10**places))
                return np.asarray((stored.astype(float) * scale + offset) / 10**places)
        return stored.astype(float) * self.scale + self.offset


@dataclass(frozen=True, eq=False)
class Image:
    """What GDAL opens: a local file, or else a dataset that the user has open."""

    name: str
    path: Path | None
    dataset: DatasetReader | None = None
    cache: Cache = field(default_factory=Cache)

    def __getstate__(self) -> dict[str, object]:
        if self.path is None:
            raise OptionError(
                f"{self.name} is open in this process only. Save it as a GeoTIFF that the workers "
                "can read, and give its path."
            )
        return self.__dict__

    @contextmanager
    def opened(self, **options: str) -> Iterator[DatasetReader]:
        """A file is opened anew each time, since GDAL keeps its blocks until it is closed."""
        rasterio = needs("rasterio", "raster")
        with blaming(self.name, ReadError), library_warnings(), rasterio.Env(**GDAL_OPTIONS):
            try:
                if self.path is None:
                    with self.cache.lock("dataset"):
                        yield self.dataset
                    return
                if self.folder.mask:  # GDAL would ignore a damaged one
                    rasterio.open(self.folder.mask, driver="GTiff").close()
                with rasterio.open(self.folder.image, driver="GTiff", **options) as dataset:
                    yield dataset
            except rasterio.errors.RasterioError as error:
                cause = re.sub(
                    r"(\S*geoquad-\S*)?image\.tif[:,]? ?", "", str(error.__cause__ or error)
                )
                raise ReadError(
                    f"it is damaged or cut short ({cause.strip(' .')[:200]}). "
                    "Copy or export it again"
                ) from None

    @property
    def folder(self) -> PrivateFolder:
        path = self.path
        assert path is not None
        return self.cache.get("folder", lambda: PrivateFolder(path))


@dataclass(frozen=True, eq=False)
class Raster:
    image: Image
    grid: Grid
    crs: CRS | None
    states_crs: bool
    bands: dict[str, Band]  # by their columns' names
    block: tuple[int, int]  # the rows and columns that are stored together
    columns: tuple[str, ...]  # the bands that a question may name
    selection: Selection = field(default_factory=Selection)
    share: tuple[int, int] = (0, 1)  # as `(k, n)`: only every nth window counts, from the kth

    @property
    def nbytes(self) -> int:
        """Of one band, unpacked."""
        return self.grid.height * self.grid.width * np.dtype(self.bands["band_1"].dtype).itemsize


def is_raster(source: object) -> bool:
    """Whether it is a dataset of rasterio's, or the path or the scan of one local TIFF."""
    if isinstance(source, Scan):
        source = None if source.is_merged else source.fragments[0].path
    if isinstance(source, str | os.PathLike):
        path = os.path.expanduser(source)
        return os.path.isfile(path) and os.access(path, os.R_OK) and is_tiff(Path(path))
    return "rasterio" in sys.modules and all(hasattr(source, x) for x in ("driver", "read_masks"))


def raster_of_scan(scan: Scan) -> Raster:
    path, options = local_path(str(scan.fragments[0].path)), scan.options
    raster = _described(Image(scan.name, path), options.crs)
    for name in options.columns or ():
        if name not in raster.bands:
            there = first_few(raster.bands, 20)
            raise OptionError(f"{scan.name} has no column {name!r}. Its columns are: {there}.")
    columns = raster.columns if options.columns is None else options.columns
    return replace(raster, columns=columns, selection=options.selection)


def raster_of_dataset(dataset: DatasetReader, name: str, crs: GivenCrs) -> Raster:
    """If it is just what its file holds, that is read instead: in threads, and in less memory."""
    if dataset.driver != "GTiff":
        raise ReadError(
            f"{name} is a {dataset.driver} dataset, and only GeoTIFF is read. Save it as one, as "
            'with rasterio.shutil.copy(dataset, "copy.tif", driver="GTiff").'
        )
    is_file = os.path.isfile(dataset.name) and not dataset.options
    if is_file and (dataset.closed or dataset.mode == "r"):
        return _described(Image(dataset.name, Path(dataset.name).absolute()), crs)
    if dataset.closed or dataset.mode == "w":
        raise ReadError(f"{name} is not open for reading. Open it again, or give its path.")
    return _described(Image(name, None, dataset), crs)


def _described(image: Image, given: GivenCrs) -> Raster:
    with image.opened() as dataset:
        grid = Grid(dataset.height, dataset.width, tuple(dataset.transform)[:6])
        if given is not False and dataset.transform.is_identity:
            raise CRSError(
                "it does not say where its cells lie. Put its world file (.tfw) beside it, or warp "
                "it to a CRS, as with gdalwarp. For pixels, give --crs none (crs=False in Python)"
            )
        if not (np.isfinite(grid.transform).all() and grid.cell_area):
            raise ReadError("its geotransform gives its cells no area. Export it again")
        if image.path and dataset.subdatasets:
            raise ReadError(
                f"it has {len(dataset.subdatasets)} images. Save one alone, as with "
                "gdal_translate GTIFF_DIR:1:in.tif out.tif"
            )
        if any("complex" in dtype for dtype in dataset.dtypes):
            raise ReadError("it holds complex numbers. Save their amplitude or real part instead")
        stated = dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None
        if not stated and image.path:
            stated = image.folder.wkt
        own = _horizontal(parse_crs(stated)) if stated else None
        bands = {f"band_{band.number}": band for band in _bands(dataset)}
        crs = None if given is False else own or given
        grid = _once_round(grid, crs)
        return Raster(image, grid, crs, own is not None, bands, dataset.block_shapes[0], (*bands,))


def _once_round(grid: Grid, crs: CRS | None) -> Grid:
    """A grid of the world may repeat its first column as its last, and ground counts once."""
    a, b, _, d, _, _ = grid.transform
    if b or d or not is_lonlat(crs):
        return grid
    return grid._replace(width=min(grid.width, math.ceil(2 * half_turn(crs) / abs(a) - 0.01)))


def _horizontal(crs: CRS) -> CRS:
    return parse_crs(crs.to_2d()) if len(crs.axis_info) > 2 else crs


def _bands(dataset: DatasetReader) -> Iterator[Band]:
    for number, dtype, scale, offset, nodata, flags, colour in zip(
        dataset.indexes,
        dataset.dtypes,
        dataset.scales,
        dataset.offsets,
        dataset.nodatavals,
        dataset.mask_flag_enums,
        dataset.colorinterp,
        strict=True,
    ):
        kinds = {flag.name for flag in flags}
        also = None if "nodata" in kinds else nodata
        yield Band(
            number, dtype, scale, offset, "all_valid" not in kinds, also, colour.name == "alpha"
        )
