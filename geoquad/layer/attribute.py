"""A column of attributes, kept as its source had it until a result needs the other form."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.extensions import ExtensionArray

from geoquad._arrays import Ints
from geoquad.io.dataset import Column, chained, pickable
from geoquad.io.frames import column_of, series_of


@dataclass(frozen=True, eq=False)
class Attribute:
    values: ExtensionArray | Column
    # Whether the whole source lacks a value, so that a dtype never depends on the rows at hand.
    has_nulls: bool = False
    was: pa.DataType | None = None  # the type of nested values, before they were put in a frame
    name: Hashable = None  # for messages
    # What a frame's values were taken from, and where. Their Arrow type depends on all of that.
    origin: "tuple[Attribute, Ints] | None" = None

    @classmethod
    def of_column(cls, column: Column) -> "Attribute":
        values = pickable(column.values)
        return cls(replace(column, values=values), bool(values.null_count))

    def __len__(self) -> int:
        return len(self.values.values if isinstance(self.values, Column) else self.values)

    @cached_property
    def as_pandas(self) -> ExtensionArray:
        if isinstance(self.values, Column):
            return series_of(self.values, self.has_nulls).array
        return self.values

    @cached_property
    def as_arrow(self) -> Column:
        if isinstance(self.values, Column):
            return self.values
        if self.origin:
            return self.origin[0].pick(self.origin[1])
        column = column_of(as_series(self.values).rename(self.name), self.was)
        return replace(column, values=pickable(column.values))

    def take(self, rows: Ints) -> "Attribute":
        if isinstance(self.values, Column):
            return replace(self, values=self.pick(rows))
        return replace(self, values=self.values.take(rows), origin=(self, rows))

    def copy(self) -> "Attribute":
        """One that changes to its frame do not reach."""
        return self if isinstance(self.values, Column) else replace(self, values=self.values.copy())

    def pick(self, rows: Ints) -> Column:
        """Some rows as Arrow, in the type that the whole has. A row of -1 is null."""
        gaps = rows < 0 if rows.min(initial=0) < 0 else None
        return replace(self.as_arrow, values=self._whole.take(pa.array(rows, mask=gaps)))

    @cached_property
    def _whole(self) -> pa.Array:
        """Arrow would join the chunks anew at every `take`."""
        values = self.as_arrow.values
        return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values

    @classmethod
    def concat(cls, several: Sequence["Attribute"]) -> "Attribute":
        first, has_nulls = several[0], any(each.has_nulls for each in several)
        if not isinstance(first.values, Column):
            values = pd.concat([as_series(each.as_pandas) for each in several]).array
            return replace(first, values=values, origin=None)
        values = chained([each.as_arrow.values for each in several])
        return cls(replace(first.values, values=values), has_nulls)


def as_series(values: ExtensionArray | np.ndarray, index: pd.Index | None = None) -> pd.Series:
    """pandas would take an array of objects that are all text for its own text type."""
    return pd.Series(values, index, object if holds_objects(values) else None, copy=False)


def holds_objects(values: ExtensionArray | np.ndarray) -> bool:
    """Whether its dtype is NumPy's `object`, and not one of pandas's own."""
    return type(values) in (np.ndarray, pd.arrays.NumpyExtensionArray) and values.dtype.kind == "O"
