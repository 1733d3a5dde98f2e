"""A source as spans of rows, which other processes can read side by side."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from geoquad._arrays import Mask, offsets
from geoquad._threads import spans, weighted_spans
from geoquad.io import registry
from geoquad.io.fragments import Fragment
from geoquad.io.reading import Span
from geoquad.io.scan import Scan

if TYPE_CHECKING:
    from geoquad.io.formats.parquet.read import RowGroups

MOST_SPANS = 16  # of a file that GDAL reads, as it has to step over all the rows before each


def split_scan(scan: Scan, rows: int, size: int) -> list[Scan]:
    """Scans of about so many rows or bytes each; none if it can only be read in one go."""
    merger = scan.reading.settled_merger() if scan.is_merged else None
    if (scan.is_merged and not merger) or any(x.content for x in scan.fragments):
        return []
    scans, first = list[Scan](), 0
    for fragment in scan.fragments:
        if not (found := list(_ranges(scan, fragment, rows, size))):
            return []
        whole_path = fragment.path and os.path.abspath(os.path.expanduser(fragment.path))
        alone = replace(scan, paths=(), fragments=(replace(fragment, path=whole_path),))
        own = merger.for_file(fragment.name) if merger else None
        scans += [alone.using(span=Span(each, first, own)) for each in found]
        first += found[-1].stop
    return scans


def _ranges(scan: Scan, fragment: Fragment, rows: int, size: int) -> Iterator[range]:
    found: list[RowGroups] = []

    def nothing(groups: "RowGroups") -> Mask:
        found.append(groups)
        return np.zeros(len(groups.rows), bool)

    kind = fragment.path and registry.by_suffix(Path(fragment.path))
    if not (fragment.is_parquet or kind in (registry.GEOPACKAGE, registry.FLATGEOBUF)):
        return
    reading = replace(scan.reading, is_merged=True)  # so that no index leaves rows out
    with closing(reading.of_fragment(fragment, lambda batches, _: batches, nothing)) as batches:
        count = next(batches).rows_in_file
    for groups in found:
        starts = offsets(groups.rows).tolist()
        for some in weighted_spans(np.maximum(groups.rows / rows, groups.sizes / size), 1):
            yield range(starts[some.start], starts[some.stop])
    if count and not found:
        yield from (range(count)[x] for x in spans(count, max(rows, -(-count // MOST_SPANS))))
