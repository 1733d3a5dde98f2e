"""Refuse files that plainly will not fit in memory, before any of them is read."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from geoquad._memory import usable_memory
from geoquad.errors import TooLargeError
from geoquad.io import registry

# These are floors, so that no run that would fit is refused.
FEATURE_BYTES = 150  # a Shapely object and its GEOS geometry, without the coordinates
WKB_COPIES = 3  # GEOS keeps three ordinates to a vertex, and the kernels two more
TILED_CURE = (
    "overlaps and coverage can run in tiles: add --workers 2 --memory-limit 1GB, or --scheduler "
    "(geoquad.tiled in Python)."
)


def check_fit(files: Iterable[tuple[Any, Any]], cure: str = TILED_CURE) -> None:
    """Each file comes with the layer that is wanted of it."""
    needs = [(os.fspath(path), least_needed(path, layer)) for path, layer in files]
    need, room = sum(size for _, size in needs), usable_memory()
    if need > room:
        raise TooLargeError(
            f"{' and '.join(name for name, size in needs if size)} would take over "
            f"{need / 1e9:.3g} GB of memory, and there is {room / 1e9:.3g} GB. {cure}"
        )


def least_needed(name: Any, layer: Any) -> int:
    """Bytes, or 0 where that cannot be told. A damaged file is left for its reader to describe."""
    with suppress(OSError, ValueError):
        path = Path(name).expanduser()
        if not path.is_file():
            return 0
        kind = registry.by_suffix(path)
        if kind is registry.PARQUET:
            return _of_parquet(path)
        if kind in (registry.SHAPEFILE, registry.FLATGEOBUF):
            return 2 * path.stat().st_size
        return path.stat().st_size if layer is None else 0
    return 0


def unpacked_size(path: Path, kind: registry.Format) -> int:
    """Of a file with its sidecars, or of all that is in a zip or a folder."""
    if kind in (registry.ZIP, registry.EXCEL):
        with suppress(BadZipFile), ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    beside = (path.with_suffix(spell(x)) for x in kind.sidecars for spell in (str.lower, str.upper))
    files = path.iterdir() if path.is_dir() else [path, *beside]
    return sum({(x := each.stat()).st_ino: x.st_size for each in files if each.is_file()}.values())


def _of_parquet(path: Path) -> int:
    import pyarrow.parquet as pq

    with path.open("rb") as stream:
        about = pq.read_metadata(stream)
    need = FEATURE_BYTES * about.num_rows
    for group in map(about.row_group, range(about.num_row_groups)):
        for column in map(group.column, range(group.num_columns)):
            is_geometry = column.path_in_schema in ("geometry", "geom", "wkb_geometry")
            need += column.total_uncompressed_size * (WKB_COPIES if is_geometry else 1)
    return int(need)
