"""Batches to a file: the one way out, for `write`, `convert` and the verbs."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import shapely

from geoquad.crs.identify import is_wgs84, wgs84
from geoquad.errors import GeoquadError, OptionError, WriteError, warn
from geoquad.io import georef, registry
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.atomic import is_packed, located, output_format, piped, staged
from geoquad.io.files.open import blaming, spelled
from geoquad.io.job import Job


@dataclass(frozen=True)
class Target:
    """An output, as the user gave it."""

    path: Any
    format: str | None = None
    layer: str | None = None
    overwrite: bool = False
    bom: bool = False

    def __post_init__(self) -> None:
        if self.bom and self.kind not in (registry.CSV, registry.TSV):
            raise OptionError(
                f"a byte-order mark is for CSV, not {self.kind.title}. Leave out bom."
            )

    @property
    def kind(self) -> registry.Format:
        return output_format(self.path, self.format)

    @property
    def is_stream(self) -> bool:
        return spelled(self.path) == "-"

    @property
    def name(self) -> str:
        return "standard output" if self.is_stream else spelled(self.path)


class _SourceFault(Exception):
    """Carries an input's error through the writer, which would put it down to the output."""


def save(batches: Iterable[Dataset], target: Target, keep_crs: bool = False) -> int:
    """Write batches that have the same columns and CRS. Returns the number of rows."""
    kind, length = target.kind, 0
    about = Request(target.name, Path(), Path(), streamed=True)

    def ready() -> Iterator[Dataset]:
        nonlocal length
        for data in _unblamed(batches):
            if (
                data.geometry is None
                and data.wkb is None
                and not data.columns
                and data.originals is None
            ):
                raise WriteError("the table has no columns to write")
            if kind in registry.JSON_FORMATS:
                _as_geojson(data, keep_crs, about)
            length += data.length
            yield data
        about.report()

    try:
        with blaming(target.name, WriteError):
            _write(ready(), target)
    except _SourceFault as fault:
        raise fault.args[0] from fault.args[0].__cause__
    return length


def _unblamed(batches: Iterable[Dataset]) -> Iterator[Dataset]:
    try:
        yield from batches
    except GeoquadError as error:
        raise _SourceFault(error) from None


def _as_geojson(data: Dataset, keep_crs: bool, about: Request) -> None:
    if not keep_crs and data.crs and not is_wgs84(data.crs):
        georef.move_to(data, wgs84(), about)
    if not data.own_winding and data.geometry is not None:
        data.geometry = shapely.orient_polygons(data.geometry)


def _write(batches: Iterator[Dataset], target: Target) -> None:
    kind, final = target.kind, None if target.is_stream else located(target.path)
    ahead = list(islice(batches, 2))
    # A long text goes down a pipe as it comes. A short one waits, so that an error leaves none.
    flows = not final and len(ahead) > 1 and kind in registry.TEXT_FORMATS
    stream = getattr(sys.stdout, "buffer", None) if flows else None
    layer = target.layer or (Path(target.path).stem if final else "features")
    with _staging(target, final) as draft:
        if stream:
            sys.stdout.flush()
            draft.touch()
        job = Job(draft, final, layer, target.bom, is_packed(target.path, target.format), stream)
        registry.handler(str(kind.writer))(chain(_emptying(ahead), batches), job)
        # Before the rename, so that where warnings are errors, no changed data is left behind.
        if changes := job.all_changes():
            warn(f"{target.name}: {'; '.join(changes)}.")


def _emptying(held: list[Dataset]) -> Iterator[Dataset]:
    while held:
        yield held.pop(0)


def _staging(target: Target, final: Path | None) -> AbstractContextManager[Path]:
    kind = target.kind
    if not final:
        return piped(kind.suffixes[0])
    if kind is not registry.GEOPACKAGE:
        return staged(final, kind.suffixes[0], target.overwrite)
    from geoquad.io.formats import geopackage

    if geopackage.is_one(final):
        return geopackage.updated(final)
    # `check_output` has let this layer be added to the file that is there.
    return staged(final, kind.suffixes[0], target.overwrite or target.layer is not None)
