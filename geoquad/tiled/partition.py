"""Deal rows out to their tiles, through Parquet files.

A task splits its rows `FAN` ways at most, and passes repeat until each pile is one tile's. So
pieces stay large, and the work grows with the rows and not with rows times tiles.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from geoquad._arrays import Floats
from geoquad._threads import weighted_spans
from geoquad.io.dataset import STREAM_BYTES
from geoquad.tiled.cluster import Cluster
from geoquad.tiled.ingest import BOX, WRAPPED
from geoquad.tiled.plan import Route
from geoquad.tiled.scratch import Piece, Stored, atomic_stream, load, writer

FAN = 64


def placed(table: pa.Table, wraps: bool) -> pa.Table:
    """Surveyed rows, with the one set of boxes that holds for this run."""
    wrapped_boxes = [WRAPPED + name for name in BOX]
    if wrapped_boxes[0] not in table.column_names:
        return table
    table = table.drop_columns(BOX if wraps else wrapped_boxes)
    return table.rename_columns([name.removeprefix(WRAPPED) for name in table.column_names])


def shuffle(
    cluster: Cluster, stem: Path, pieces: Sequence[Piece], route: Route, tiles: Stored, wraps: bool
) -> list[list[Piece]]:
    """Each tile's pieces."""
    shuffled: list[list[Piece]] = [[] for _ in range(len(tiles))]
    piles, turn = {(0, len(tiles)): list(pieces)} if pieces else {}, 0
    while piles:
        tasks: list[tuple[Path, tuple[Any, ...]]] = []
        for span, pile in piles.items():
            for some in weighted_spans(np.array([x.size for x in pile]), 2 * STREAM_BYTES):
                path = stem.with_name(f"{stem.name}-{turn}-{len(tasks)}.parquet")
                tasks.append((path, (pile[some], route, tiles, span, wraps)))
        piles, turn = defaultdict(list), turn + 1
        for (path, _), parts in zip(tasks, cluster.run("tiling", _shuffle, tasks), strict=True):
            for group, (start, stop, size) in enumerate(parts):
                pile = shuffled[start] if stop - start == 1 else piles[start, stop]
                pile.append(Piece(str(path), group, size))
    return shuffled


def _shuffle(
    path: Path, pieces: list[Piece], route: Route, tiles: Floats, span: tuple[int, int], wraps: bool
) -> list[tuple[int, int, int]]:
    """Write a row group for each run of tiles, and give each one's tiles and size."""
    table, (start, stop) = placed(load(pieces), wraps).combine_chunks(), span
    row, tile = route(table, tiles)
    ways = FAN if stop - start <= FAN else min(int((stop - start) ** 0.5), FAN)
    step, parts = -((start - stop) // ways), []
    with atomic_stream(path) as stream, writer(stream, table.schema) as file:
        for low in range(start, stop, step):
            high = min(low + step, stop)
            if len(rows := np.unique(row[(low <= tile) & (tile < high)])):
                some = table.take(rows)
                file.write_table(some, len(some))
                parts.append((low, high, some.nbytes))
    return parts
