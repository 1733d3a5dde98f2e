"""From a source's fragments to batches: placed, numbered, merged and chosen."""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, compress, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geoquad._arrays import Floats, Mask
from geoquad._memory import check_fit
from geoquad.crs.identify import GivenCrs, crs_name, same_crs
from geoquad.crs.range import extent_of
from geoquad.errors import CRSError, ReadError, warn
from geoquad.io import georef, registry
from geoquad.io.columns import is_binary, repeated
from geoquad.io.dataset import Column, Dataset, Request, concatenated
from geoquad.io.files.listing import for_each
from geoquad.io.files.open import blaming
from geoquad.io.fragments import Fragment
from geoquad.io.merge import Merger
from geoquad.io.registry import Format
from geoquad.io.selection.rows import Selection, may_meet, windows
from geoquad.io.spool import Spool
from geoquad.io.tables import geometry_from_columns
from geoquad.io.wkb import decode_geometry

if TYPE_CHECKING:
    from geoquad.io.formats.parquet.read import RowGroups

WHOLE_BYTES = 2**26  # an analysis parses a smaller text in one piece, with no batches on disk

Near = Callable[[Floats, CRS | None], Mask]  # which of these boxes may matter
Choose = Callable[["RowGroups"], Mask]
# What the caller does to the batches of each fragment. Its errors and notes are that fragment's.
Step = Callable[[Iterator[Dataset], Request], Iterable[Dataset]]
Reader = Callable[[Step], Iterable[Dataset]]  # reads one fragment


class Span(NamedTuple):
    """Some rows of one of a source's files, with what it takes to read them by themselves."""

    rows: range
    first: int = 0  # the whole source's number for the file's row 0
    merger: Merger | None = None  # settled, if the source has several files


@dataclass(frozen=True)
class ReadOptions:
    layer: str | None = None
    crs: GivenCrs = None
    encoding: str | None = None
    geometry_columns: tuple[Hashable, ...] = ()
    columns: tuple[str, ...] | None = None  # all that the source is to have; they must exist
    selection: Selection = field(default_factory=Selection)
    # The rest are the calling function's.
    needed: tuple[object, ...] | None = None
    lenient: bool = False
    for_analysis: bool = False
    shares_crs: bool = False  # `crs` is the call's, and may be meant for another source
    doubts_crs: bool = False  # coordinates that belie a format's default get only a warning
    keeps_crs: bool = False  # files stay each in its own CRS, for the caller to reproject
    whole: bool = False  # a file is one batch
    labelled: bool = False  # a merge has the column `source_file`
    names_output: bool = False  # `layer` is not the source's, if that has none to choose from
    verbatim: bool = False  # as in a `Request`, and so is `eager`
    eager: bool = False
    progress: Callable[[str, int], None] | None = None  # told a file's name, and the rows read
    span: Span | None = None


@dataclass(frozen=True)
class Reading:
    """One pass over a source."""

    name: str
    fragments: tuple[Fragment, ...]
    is_merged: bool
    options: ReadOptions
    said: set[str]  # the warnings of any earlier pass

    def request(self) -> Request:
        options = self.options
        columns = options.needed if options.needed is not None else options.columns
        return Request(
            self.name,
            encoding=options.encoding,
            columns=None if columns is None else list(map(str, columns)),
            has_crs=options.crs is not None,
            for_analysis=options.for_analysis,
            shares_crs=options.shares_crs or self.is_merged,
            geometry_columns=options.geometry_columns,
            lenient=options.lenient,
            said=self.said,
            compared=options.selection.names,
            bbox=None if options.span else next(iter(options.selection.boxes), None),
            rows=options.span.rows if options.span else None,
            streamed=not options.whole,
        )

    def run(self, step: Step, near: Near | None = None) -> Generator[Dataset, None, None]:
        selection, extent = self.options.selection, np.full(4, np.nan)
        seen = count = 0

        def chosen(batches: Iterator[Dataset], request: Request) -> Iterator[Dataset]:
            nonlocal extent, seen, count
            for data in batches:
                if selection:
                    seen += data.length
                    extent = extent_of(np.array([extent, selection.apply(data, request, seen)]))
                data.stored, count = list(data.columns), count + data.length
                yield data

        # Rows are chosen first, so that no feature that is left out can stop the rest.
        def both(batches: Iterator[Dataset], request: Request) -> Iterator[Dataset]:
            yield from step(chosen(batches, request), request)
            request.report()

        near = None if selection else near  # what it skips is counted, and so must all be chosen
        if self.is_merged:
            yield from self._merged(both, near)
        else:
            (fragment,) = self.fragments
            yield from self.of_fragment(fragment, both, partial(self.choose, fragment, near))
        if selection.boxes and not (count or self.options.span) and np.isfinite(extent).all():
            reach = ", ".join(f"{each:.7g}" for each in extent + 0.0)  # no -0
            self.request().warn(
                f"no feature meets bbox, which is in its coordinates. They span {reach}"
            )

    def of_fragment(
        self, fragment: Fragment, step: Step, choose: Choose | None = None
    ) -> Generator[Dataset, None, None]:
        options = self.options
        with fragment.opened(self.request()) as file:
            is_own = not options.names_output or file.has_layers
            request, kind = file.find(options.layer if is_own else None)
            # A merge must see every value, or its types would depend on the rows that are chosen.
            request = replace(request, choose=choose, bbox=None if self.is_merged else request.bbox)
            if options.progress:
                request = replace(request, progress=partial(options.progress, fragment.name))
            if options.verbatim and kind in registry.JSON_FORMATS and not self.is_merged:
                # The features go on as they were written. Columns are made only to choose by.
                is_compared = request.columns is None and options.selection.conditions
                columns = [] if is_compared else request.columns
                request = replace(request, verbatim=True, columns=columns, eager=options.eager)
            if options.for_analysis and kind in registry.TEXT_FORMATS:
                is_large = request.path.stat().st_size > WHOLE_BYTES
                request = replace(request, streamed=request.streamed and is_large)
            if options.for_analysis and not kind.streams:
                cure = "is read whole: export it as GeoParquet, GeoPackage or FlatGeobuf."
                check_fit(fragment.name, request.path.stat().st_size, f"{kind.title} {cure}")
            with closing(registry.handler(str(kind.reader))(request)) as batches:
                yield from step(self._placed(batches, fragment, request, kind), request)

    def _placed(
        self, batches: Iterator[Dataset], fragment: Fragment, request: Request, kind: Format
    ) -> Iterator[Dataset]:
        """With their geometry, their CRS, their rows' positions and their partition's keys."""
        head, first, crs = next(batches), 0, self.options.crs
        # Any row of EWKT may name the CRS, and only the reader of CSV looks ahead for that.
        named = request.geometry_columns
        texts = head.columns.get(str(named[0])) if len(named) == 1 else None
        waits = texts and not is_binary(texts.values.type) and not head.has_geometry
        batches = chain([head], batches)
        if self.options.whole or (waits and not request.verbatim):
            batches = iter([concatenated(list(batches))])
        settled: list[CRS | None] = []
        del head, texts
        for data in batches:
            if data.rows is None or kind in registry.JSON_FORMATS:
                data.rows = np.arange(first, first := first + data.length)
            data.name = fragment.name
            geometry_from_columns(data, request)
            try:
                self._settle_crs(data, crs, request, kind)
            except CRSError as error:
                if crs is not None or not self.options.doubts_crs:
                    raise
                request.warn(str(error))  # seeing the extent is how one finds out what the CRS is
                crs = False
            settled = settled or [data.crs]
            if crs is None and not same_crs(settled[0], data.crs):
                raise CRSError(f"only some of it can be lon/lat. {georef.SAY_WHICH}")
            for key, value in fragment.keys.items():
                if key not in data.columns:
                    data.columns[key] = Column(repeated(value, data.length))
            yield data

    def _settle_crs(self, data: Dataset, crs: GivenCrs, request: Request, kind: Format) -> None:
        data.states_crs = data.crs is not None
        if data.crs and crs and not request.shares_crs and not same_crs(data.crs, crs):
            fault = f"it says that it is in {crs_name(data.crs)}, not {crs_name(crs)}"
            if not request.for_analysis:
                raise CRSError(f"{fault}. Leave out --crs; to reproject, use --to-crs")
            request.warn(f"{fault}, so the crs of scan is not used")
        # Nothing is guessed of a table in memory.
        if kind not in registry.IN_MEMORY or crs is not None or data.default == "lon/lat":
            georef.assign_crs(data, crs, request)
        if request.for_analysis:
            georef.follow_geodesics(data, request)

    def choose(self, fragment: Fragment, near: Near | None, groups: "RowGroups") -> Mask:
        """The row groups of a Parquet file that may matter."""
        chosen, given = np.ones(len(groups.rows), bool), self.options.crs
        crs = None if given is False else groups.layout.crs or given
        for box in self.options.selection.boxes:
            chosen &= may_meet(groups.boxes, windows(box, crs))
        if near and (known := ~np.isnan(groups.boxes[:, 0])).any():
            chosen[known] &= near(groups.boxes[known], crs)

        def ranges(name: str) -> tuple[pa.Array, pa.Array] | None:
            if name in groups.empty.columns or name not in (keys := fragment.keys):
                return groups.ranges(name)
            values = repeated(keys[name], len(chosen))
            return values, values

        return chosen & self.options.selection.may_hold(ranges, len(chosen))

    def _merged(self, step: Step, near: Near | None) -> Iterator[Dataset]:
        """The columns and their types depend on all the files."""
        options, first = self.options, 0

        def fitted(batches: Iterator[Dataset], request: Request) -> Iterator[Dataset]:
            nonlocal first
            start = first
            for data in batches:
                merger.fit(data, request)
                data.first = start
                first += data.length + (data.skipped.rows if data.skipped else 0)
                yield data

        def reprojected(batches: Iterator[Dataset], request: Request) -> Iterator[Dataset]:
            for data in batches:
                if not options.keeps_crs and not same_crs(data.crs, merger.crs):
                    assert merger.crs is not None
                    decode_geometry(data, request)
                    georef.reproject_to(data, merger.crs, request)
                yield data

        def each(batches: Iterator[Dataset], request: Request) -> Iterable[Dataset]:
            return step(reprojected(fitted(batches, request), request), request)

        if (span := options.span) and span.merger:
            merger, first, (fragment,) = span.merger, span.first, self.fragments
            near = near if merger.is_in_its_crs(fragment.name) else None
            yield from self.of_fragment(fragment, each, partial(self.choose, fragment, near))
            return
        with Spool() as spool:
            merger, files = self._from_footers(near) or self._from_rows(spool)
            wanted = self.request().columns
            for message in merger.settle(wanted, options.keeps_crs, bool(options.selection.boxes)):
                if message not in self.said:
                    self.said.add(message)
                    warn(message)
            for read in files:
                if isinstance(read, int):  # the rows of a file that need not be read
                    first += read
                else:
                    yield from read(each)

    def settled_merger(self) -> Merger | None:
        """If the files' footers are enough."""
        if not (found := self._from_footers(None)):
            return None
        list(found[0].settle(None, self.options.keeps_crs, bool(self.options.selection.boxes)))
        return found[0]

    def _merger(self) -> Merger:
        labels = {each.name: each.label for each in self.fragments}
        return Merger(labels, self.options.labelled)

    def _from_footers(self, near: Near | None) -> tuple[Merger, list[Reader | int]] | None:
        """For Parquet files whose types can be settled unread. Some need not be opened again."""
        if self.options.geometry_columns or not all(each.is_parquet for each in self.fragments):
            return None
        from geoquad.io.formats.parquet.read import outline

        merger, files = self._merger(), list[Reader | int]()
        ruled_out, known = self._ruled_out(), set[tuple[object, ...]]()

        def survey(fragment: Fragment) -> None:
            chosen, like = list[Mask](), None
            if fragment in ruled_out:  # only its rows are counted, if another had its columns
                with suppress(OSError, ReadError), fragment.binary() as file:
                    rows, shape = outline(file)
                    if (like := (shape, *fragment.keys)) in known:
                        return files.append(rows)

            def nothing(groups: "RowGroups") -> Mask:
                if like and not {*fragment.keys} & {*groups.empty.columns}:  # or else its own win
                    known.add(like)
                # What is skipped is told of in the layer's CRS.
                is_alike = merger.is_like_the_first(groups.layout.crs)
                chosen.append(self.choose(fragment, near if is_alike else None, groups))
                return np.zeros(len(groups.rows), bool)

            def see(batches: Iterator[Dataset], request: Request) -> Iterator[Dataset]:
                merger.see(head := next(batches), request, is_footer=True)
                if chosen and not chosen[0].any():
                    files.append(partial(_again, [head], request))
                else:
                    files.append(partial(self.of_fragment, fragment, choose=lambda _: chosen[0]))
                yield head

            list(self.of_fragment(fragment, see, nothing))

        for_each(self.fragments, survey, "so nothing was done")
        return (merger, files) if merger.agrees else None

    def _ruled_out(self) -> set[Fragment]:
        """The files whose partitions' keys fail a condition."""
        keys = [each.keys for each in self.fragments]

        def ranges(name: str) -> tuple[pa.Array, pa.Array] | None:
            if not all(name in each for each in keys):
                return None
            values = pa.array([each[name] for each in keys], pa.large_string())
            return values, values

        return set(compress(self.fragments, ~self.options.selection.may_hold(ranges, len(keys))))

    def _from_rows(self, spool: Spool) -> tuple[Merger, list[Reader | int]]:
        """All are read before any is passed on."""
        merger, counts = self._merger(), list[tuple[Request, int]]()

        def see(batches: Iterator[Dataset], request: Request) -> Iterable[Dataset]:
            before = len(spool)
            for data in batches:
                merger.see(data, request)
                spool.append(data)
            counts.append((request, len(spool) - before))
            return ()

        for_each(self.fragments, lambda x: list(self.of_fragment(x, see)), "so nothing was done")
        waiting = iter(spool)
        return merger, [partial(_again, islice(waiting, n), request) for request, n in counts]


def _again(batches: Iterable[Dataset], request: Request, step: Step) -> Iterator[Dataset]:
    """For a fragment that was read already."""
    with blaming(request.name, ReadError):
        yield from step(iter(batches), request)
