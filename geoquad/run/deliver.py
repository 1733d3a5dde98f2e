"""Give a result its description and its form, and say what there is to say."""

from collections.abc import Iterable, Iterator
from typing import Protocol, TypeAlias, TypeVar

import geopandas as gpd
import numpy as np
import pyarrow as pa

from geoquad.io.dataset import Dataset
from geoquad.io.save import save
from geoquad.layer.pairing import LayerPair
from geoquad.layer.report import COUNTED, Report
from geoquad.options import Options
from geoquad.results.forms import to_dataset, to_frame, to_table
from geoquad.results.result import Result

Description: TypeAlias = dict[str, object]
Answer: TypeAlias = gpd.GeoDataFrame | pa.Table | Description


class _Counted(Protocol):
    @property
    def length(self) -> int: ...


Batch = TypeVar("Batch", bound=_Counted)


def deliver(result: Result, layers: LayerPair, options: Options) -> Answer:
    """For a question that was answered in one piece."""
    if options.output is None and not options.arrow:
        description = concluded(layers, layers.report, options, result.notes, len(result))
        return as_frame(result, description, options)
    data = as_batch(result, layers.report, options)
    description = concluded(layers, layers.report, options, result.notes, len(result))
    return written([data], description, options)


def as_frame(result: Result, description: Description, options: Options) -> gpd.GeoDataFrame:
    frame = to_frame(result, options.pool)
    frame.attrs = {"geoquad": description, **frame.attrs}
    return frame


def as_batch(result: Result, report: Report, options: Options) -> Dataset:
    as_wkb = options.output is None or options.output.kind.takes_wkb
    if options.output and not options.output.geometry:
        result = result.without_geometry()
    return to_dataset(result, options.pool, as_wkb, report.say)


def written(batches: Iterable[Dataset], description: Description, options: Options) -> Answer:
    """An Arrow table, or the description of a file. That must be complete when the batches end."""
    target = options.output

    def described() -> Iterator[Dataset]:
        for data in with_rows(batches):
            data.attrs = description
            if target and target.watch:
                target.watch(data)
            yield data

    if target is None:
        return to_table(list(described()))
    save(described(), target)
    return description


def with_rows(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Those that have rows, or else one."""
    empty, has_rows = list[Batch](), False
    for data in batches:
        if data.length:
            has_rows = True
            yield data
        else:
            empty = [data]
    yield from () if has_rows else empty


def concluded(
    layers: LayerPair, report: Report, options: Options, notes: Description, rows: int
) -> Description:
    """Give the warnings, and what a result's `attrs["geoquad"]` holds."""
    sources = layers.left.source, layers.right.source
    report.settle()
    report.warn([layer.name for layer in sources], options.question)
    return {
        "question": options.question.name,
        "options": {name: _plain(value) for name, value in options.settings.items()},
        "ids": [_plain(layer.id) for layer in sources],
        "measure": layers.ruler.name,
        "unit": "m" if sources[0].crs is not None else None,
        **{kind: report.total(kind) for kind in COUNTED},
        **report.counts,
        **notes,
        "rows": rows,
    }


def _plain(value: object) -> object:
    """As JSON holds it, since a description is stored with its table."""
    if isinstance(value, tuple | list):
        return [*map(_plain, value)]
    if isinstance(value, float) and not np.isfinite(value):
        return None
    return value if isinstance(value, str | int | float | None) else str(value)
