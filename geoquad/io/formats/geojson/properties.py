"""Features' ids and properties as columns, whose types depend on the whole file."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

import pyarrow as pa

from geoquad.errors import TooLargeError
from geoquad.io.columns import from_values, spread, type_sample
from geoquad.io.dataset import Column, JsonObject, Request, unused
from geoquad.io.files import input_limits


@dataclass
class PropertyBatch:
    """Of one batch: the ids, and for each property the rows that have it and their values."""

    ids: list[object] = field(default_factory=list)
    rows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    values: dict[str, list[object]] = field(default_factory=lambda: defaultdict(list))


class Properties:
    def __init__(self, request: Request) -> None:
        self._request, self._cells = request, PropertyBatch()
        self._length, self._has_ids = 0, False
        self._counts = Counter[str]()  # of the features that have each property
        self._samples: dict[str | None, list[object]] = defaultdict(list)  # None for the ids

    def add(self, ids: list[object], properties: list[JsonObject]) -> None:
        rows, values = self._cells.rows, self._cells.values
        for row, each in enumerate(properties, len(self._cells.ids)):
            for name, value in each.items():
                rows[name].append(row)
                values[name].append(value)
        self._cells.ids += ids

    def take_batch(self, alone: bool) -> PropertyBatch:
        """The cells since the last cut. `alone` says that they are the whole file."""
        cells, self._cells = self._cells, PropertyBatch()
        self._length += len(cells.ids)
        self._has_ids = self._has_ids or any(each is not None for each in cells.ids)
        for name in list(cells.rows):
            self._counts[name] += len(cells.rows[name])
            if not self._request.wants(name):
                del cells.rows[name], cells.values[name]
        for key, values in () if alone else [(None, cells.ids), *cells.values.items()]:
            self._samples[key] = type_sample(self._samples[key] + values)
        return cells

    def check_size(self) -> None:
        counts = [count for name, count in self._counts.items() if self._request.wants(name)]
        if len(counts) * self._length > max(input_limits.SPARSE_CELLS, 100 * sum(counts)):
            raise TooLargeError(
                f"its {self._length:,} features have {len(counts):,} different properties, which "
                "is past the limit for a table. Choose some with `columns`, or write GeoJSON"
            )

    def columns(self, cells: PropertyBatch) -> tuple[str | None, dict[str, Column]]:
        """The name of the ids' column, and all the columns. Every batch must have been cut."""
        key, length, columns = None, len(cells.ids), {}
        if self._has_ids:
            key = "id" if "id" not in self._counts else unused("feature_id", self._counts)
            columns[key] = self._column(None, cells.ids, self._length)
        columns |= dict.fromkeys(self._counts, Column(pa.nulls(length)))
        for name in filter(self._request.wants, self._counts):
            column = self._column(name, cells.values[name], self._counts[name])
            columns[name] = spread(column, cells.rows[name], length)
        return key, columns

    def _column(self, name: str | None, values: list[object], count: int) -> Column:
        others = self._samples[name]
        column = from_values(others + values)
        sparse = count < self._length and not column.values.null_count
        return replace(column, values=column.values[len(others) :], sparse=sparse)
