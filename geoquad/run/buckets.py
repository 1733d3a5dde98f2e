"""The held layer a block at a time, each block with all that it meets of the source that streams.

That is for a question whose rows, or whose parts of a total, follow the held layer. The rows of the
other that matter are shuffled on disk into buckets, by the position of their partners.
"""

import pickle
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO, NamedTuple, TypeVar

import numpy as np

from geoquad._arrays import Ints, firsts
from geoquad._memory import check_fit
from geoquad._threads import spans, weighted_spans
from geoquad.errors import WriteError
from geoquad.io.dataset import Dataset
from geoquad.io.scan import Size
from geoquad.layer.batches import as_dataset, least_memory
from geoquad.layer.pairing import LayerPair
from geoquad.run.plans import Plan
from geoquad.run.stream import Stream

BUCKETS = 256  # a pass splits rows this many ways; a bucket that is too full is split again
IN_MEMORY = 2**26  # bytes of buckets before they go to disk
TOO_MANY = "One feature of the other source meets that much of it. Split that feature."

Made = TypeVar("Made")


class _Piece(NamedTuple):
    """One batch's rows for one bucket."""

    bucket: int
    rows: int
    start: int
    size: int


class _Block(NamedTuple):
    held: range
    pieces: list[bytes]


def by_blocks(
    stream: Stream, side: int, plan: Plan, task: Callable[[LayerPair], Made], label: str
) -> Iterator[Made]:
    """`task` for each block, in the order of the held layer, which is on that `side`."""
    every, shuffler = range(len(stream.held)), _Shuffler(stream, plan)

    def work(block: _Block) -> Made:
        return task(shuffler.pair(block.held, block.pieces))

    blocks = shuffler.blocks(
        every, stream.each(partial(shuffler.partition, every), "sorting", 1 - side)
    )
    for made in stream.pool.stream(work, blocks):
        stream.check()
        yield made


class _Shuffler:
    def __init__(self, stream: Stream, plan: Plan) -> None:
        self.stream, self.plan, self.side = stream, plan, stream.side
        self.with_nulls: set[Hashable] = set()  # the attributes that lack a value anywhere

    def partition(self, held: range, layers: LayerPair) -> list[tuple[int, int, bytes]]:
        """A batch's rows for each bucket, beside the `held` rows that are the other of `layers`."""
        layer, size = layers.distinct[self.side].source, _bucket_size(held)
        self.with_nulls |= {name for name, values in layer.attributes if values.has_nulls}
        keys = [np.empty(0, np.int64)]
        for pairs in self.plan.partners(layers):
            keys.append(_distinct(pairs[1 - self.side] // size * len(layer) + pairs[self.side]))
        buckets, rows = np.divmod(_distinct(np.concatenate(keys)), max(len(layer), 1))
        starts = np.flatnonzero(firsts(buckets))
        shares = np.split(rows, starts)[1:]
        return [
            (int(buckets[start]), len(share), pickle.dumps(as_dataset(layer, share)))
            for start, share in zip(starts, shares, strict=True)
        ]

    def blocks(
        self, held: range, partitioned: Iterable[list[tuple[int, int, bytes]]]
    ) -> Iterator[_Block]:
        # It has no name, so no other program can change it, and none is left after a crash.
        with tempfile.SpooledTemporaryFile(IN_MEMORY, prefix="geoquad-") as file:
            size, most = _bucket_size(held), self.stream.rows_at_once
            buckets: list[list[_Piece]] = [[] for _ in spans(len(held), size)]
            for piece in _stored(partitioned, file):
                buckets[piece.bucket].append(piece)
            loads = np.array([sum(piece.rows for piece in bucket) for bucket in buckets])
            for group in _groups(loads + size, most):
                rows = held[group.start * size : group.stop * size]
                pieces = sorted(
                    (x for bucket in buckets[group] for x in bucket), key=lambda x: x.start
                )
                if loads[group].sum() <= 2 * most or (len(rows) == 1 and not self.plan.pairwise):
                    need = least_memory(Size(loads[group].sum(), sum(x.size for x in pieces)))
                    check_fit(f"A part of {self.stream.head.name}", need, TOO_MANY)
                    yield _Block(rows, _loaded(pieces, file))
                    continue
                shares = weighted_spans(np.array([piece.rows for piece in pieces]), most)
                batches = (_Block(rows, _loaded(pieces[share], file)) for share in shares)
                if len(rows) == 1:
                    yield from batches
                else:
                    again = self.stream.pool.stream(
                        lambda x: self.partition(x.held, self.pair(*x)), batches
                    )
                    yield from self.blocks(rows, again)

    def pair(self, held: range, pieces: list[bytes]) -> LayerPair:
        stream = self.stream
        datasets: list[Dataset] = [replace(pickle.loads(x), crs=stream.head.crs) for x in pieces]
        layer = stream.batch(datasets, self.side, self.with_nulls)
        _, once = np.unique(layer.row_numbers, return_index=True)
        if len(once) < len(layer) or (np.diff(once) < 0).any():
            layer = layer.take(once)
        both = [layer]
        both.insert(1 - self.side, stream.held.source.take(np.array(held, np.int64)))
        return stream.pair([stream.shapes(x, k, stream.in_thread) for k, x in enumerate(both)])


def _bucket_size(held: range) -> int:
    return -(-len(held) // BUCKETS) or 1


def _distinct(keys: Ints) -> Ints:
    keys = np.sort(keys)
    return keys[firsts(keys)]


def _groups(loads: Ints, most: int) -> Iterator[slice]:
    """Runs of buckets that hold no more than `most` rows, or are one bucket."""
    start, total = 0, 0
    for k, load in enumerate(loads.tolist()):
        if total and total + load > most:
            yield slice(start, k)
            start, total = k, 0
        total += load
    yield slice(start, len(loads))


def _stored(
    partitioned: Iterable[list[tuple[int, int, bytes]]], file: IO[bytes]
) -> Iterator[_Piece]:
    for batch in partitioned:
        for bucket, rows, content in batch:
            yield _Piece(bucket, rows, file.tell(), len(content))
            try:
                file.write(content)
            except OSError as error:
                raise WriteError(
                    f"{tempfile.gettempdir()}: {error.strerror}, while rows were being sorted "
                    "there. Set TMPDIR to a folder that has room."
                ) from None


def _loaded(pieces: Iterable[_Piece], file: IO[bytes]) -> list[bytes]:
    contents = []
    for piece in pieces:
        file.seek(piece.start)
        contents.append(file.read(piece.size))
    return contents
