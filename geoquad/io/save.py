"""Batches to a file: the one way out, for `write`, `convert` and the verbs."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import shapely

from geoquad._threads import emptying
from geoquad.crs.identify import is_wgs84, wgs84
from geoquad.errors import GeoquadError, OptionError, WriteError, warn
from geoquad.io import georef, registry
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.atomic import check_place, is_packed, located, output_format, piped, staged
from geoquad.io.files.open import PathName, blaming, spelled
from geoquad.io.job import Job
from geoquad.io.wkb import decode_geometry, is_iso


@dataclass(frozen=True)
class Target:
    """An output, as the user gave it."""

    path: PathName
    format: str | None = None
    layer: str | None = None
    overwrite: bool = False
    bom: bool = False
    flows: bool = True  # or else standard output gets nothing until all is written
    geometry: bool = True  # whether a result's is written
    # Is shown each batch of a result, which it may change; and None if the result starts again.
    watch: Callable[[Dataset | None], None] | None = None
    writes: bool = True  # or else the batches are only for `watch`
    within: Path | None = None  # where its draft goes, if not beside it
    # Is given a question's plan, sources and options, to run it elsewhere and write the rows here.
    runner: Callable[..., dict[str, object]] | None = None

    def __post_init__(self) -> None:
        if self.bom and self.kind not in (registry.CSV, registry.TSV):
            raise OptionError(
                f"a byte-order mark is for CSV, not {self.kind.title}. Leave out bom."
            )

    def check(self, inputs: Iterable[object] = ()) -> None:
        """Raise now if it would be refused, or would replace one of the `inputs` that are paths."""
        is_package = self.kind is registry.GEOPACKAGE
        if self.is_stream:
            return
        adds_layer, place = is_package and self.layer is not None, located(self.path)
        check_place(self.path, inputs=inputs, overwrite=self.overwrite or adds_layer)
        if is_package and place.exists():
            from geoquad.io.formats import geopackage

            with blaming(self.name, WriteError):
                geopackage.check_target(place, self.layer, Path(self.path).stem, self.overwrite)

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
    """Write batches that have the same columns and CRS. Returns the number of rows.

    Their `attrs` are stored as the last batch has them once there are no more.
    """
    if not target.writes:
        return sum(data.length for data in batches)
    kind, length = target.kind, 0
    about = Request(target.name, streamed=True)

    def ready() -> Iterator[Dataset]:
        nonlocal length
        for data in _unblamed(batches):
            if not (data.has_geometry or data.columns or data.originals is not None):
                raise WriteError("the table has no columns to write")
            if data.wkb is not None and not (kind.takes_wkb and is_iso(data.wkb)):
                decode_geometry(data, about)
            # Only GeoParquet has geodesic edges, and its version 1.1 only those on a sphere.
            if kind is not registry.PARQUET or data.parquet.get("edges") != "spherical":
                georef.follow_geodesics(data, about)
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
        georef.reproject_to(data, wgs84(), about)
    if not data.own_winding and data.geometry is not None:
        data.geometry = shapely.orient_polygons(data.geometry)


def _write(batches: Iterator[Dataset], target: Target) -> None:
    kind, final = target.kind, None if target.is_stream else located(target.path)
    ahead = list(islice(batches, 2))
    # A long text goes down a pipe as it comes. A short one waits, so that an error leaves none.
    flows = target.flows and not final and len(ahead) > 1 and kind in registry.TEXT_FORMATS
    stream = getattr(sys.stdout, "buffer", None) if flows else None
    with _staging(target, final) as (draft, layer):
        if stream:
            sys.stdout.flush()
            draft.touch()
        job = Job(draft, final, layer, target.bom, is_packed(target.path, target.format), stream)
        registry.handler(str(kind.writer))(chain(emptying(ahead), batches), job)
        # Before the rename, so that where warnings are errors, no changed data is left behind.
        if changes := job.all_changes():
            warn(f"{target.name}: {'; '.join(changes)}.")


@contextmanager
def _staging(target: Target, final: Path | None) -> Iterator[tuple[Path, str]]:
    """The draft to write, and the name of its layer."""
    suffix, default = target.kind.suffixes[0], Path(target.path).stem if final else "features"
    if final and target.kind is registry.GEOPACKAGE:
        from geoquad.io.formats import geopackage

        if geopackage.is_one(final):
            with geopackage.updated(final, target.layer, default, target.overwrite) as found:
                yield found
            return
    within = target.within
    with staged(final, suffix, target.overwrite, within) if final else piped(suffix) as draft:
        yield draft, target.layer or default
