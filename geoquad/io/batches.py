"""A scan's batches, as a tiled run takes them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from geoquad._threads import spans
from geoquad.errors import counted, warn
from geoquad.io.dataset import STREAM, Dataset
from geoquad.io.scan import local
from geoquad.io.wkb import to_wkb


class Batch(NamedTuple):
    data: Dataset  # with its geometry as `wkb`
    name: str  # of the file, for messages
    first: int  # the position of its first row in that file
    states_crs: bool


def read_batches(path: Any, layer: Any, crs: Any, **options: Any) -> Iterator[Batch]:
    options["needed"], faults = options.pop("columns", None), list[str]()
    progress = options.pop("progress", None)
    source = local(path).with_defaults(layer=layer, crs=crs, **options)
    for data in source.using(progress=progress and (lambda _, n: progress(n))).batches():
        faults += data.unreadable.values()
        yield from cut(data, data.name, sum(data.positions(slice(1))), data.states_crs)
    if faults:
        warn(f"{source.name}: skipped {counted(len(faults), 'feature')}: {faults[0]}.")


def cut(data: Dataset, name: str, first: int, states_crs: bool) -> Iterator[Batch]:
    """A dataset of any size, as batches."""
    for rows in spans(data.length, STREAM):
        some = data.sliced(rows)
        wkb = some.wkb if some.geometry is None else to_wkb(some.geometry)
        yield Batch(replace(some, geometry=None, wkb=wkb), name, first + rows.start, states_crs)
