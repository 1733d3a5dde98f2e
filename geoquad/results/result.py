"""The answer to a question, before it is given a form."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from pandas.api.extensions import ExtensionArray
from pyproj import CRS

from geoquad._arrays import Codes, Ints
from geoquad._memory import GEOMETRY_BYTES, VERTEX_BYTES
from geoquad._threads import emptying
from geoquad.geometry.column import GeometryColumn
from geoquad.io.dataset import Column
from geoquad.io.frames import column_of
from geoquad.layer.attribute import Attribute, as_series
from geoquad.layer.layer import Layout

Gaps: TypeAlias = Literal["nullable", "float"] | None


class Taken(NamedTuple):
    """Some rows of an attribute, which are fetched last."""

    attribute: Attribute
    rows: Ints | None = None  # None for all
    # What a row of -1 does to a frame's column. As in a join of pandas's, "float" makes whole
    # numbers floats, and booleans objects.
    gaps: Gaps = None

    def to_pandas(self) -> ExtensionArray | np.ndarray:
        attribute, rows = self.attribute, self.rows
        if rows is None or not self.gaps:
            return (attribute if rows is None else attribute.take(rows)).as_pandas
        if isinstance(attribute.values, Column):  # so that only these rows are converted
            attribute, rows = self._present(rows)
        values = attribute.as_pandas
        if self.gaps == "nullable":
            return nullable(values).take(rows, allow_fill=True)
        if type(values) is not pd.arrays.NumpyExtensionArray:
            return values.take(rows, allow_fill=True)
        # With one gap more, so that the dtype is the same whichever rows there are.
        return pd.api.extensions.take(np.asarray(values), np.append(rows, -1), allow_fill=True)[:-1]

    def to_arrow(self) -> Column:
        return self.attribute.as_arrow if self.rows is None else self.attribute.pick(self.rows)

    def fetched(self) -> "Taken":
        """The same, holding no other row of the attribute."""
        if self.rows is None:
            return self
        if not self.gaps:
            return Taken(self.attribute.take(self.rows))
        return Taken(*self._present(self.rows), self.gaps)

    def _present(self, rows: Ints) -> tuple[Attribute, Ints]:
        there = rows >= 0
        return self.attribute.take(rows[there]), np.where(there, np.cumsum(there) - 1, -1)


Values: TypeAlias = np.ndarray | ExtensionArray | Taken | GeometryColumn


@dataclass(frozen=True)
class Result:
    columns: Sequence[tuple[Hashable, Values]]  # names may repeat; one at most is the geometry
    index: pd.Index | None  # None where rows are numbered afresh
    crs: CRS | None
    layout: Layout = field(default_factory=Layout)  # that of the source whose rows it keeps
    notes: dict[str, object] = field(default_factory=dict)  # for its description

    def __len__(self) -> int:
        if self.index is not None:
            return len(self.index)
        first = self.columns[0][1]
        if not isinstance(first, Taken):
            return len(first)
        return len(first.attribute) if first.rows is None else len(first.rows)

    @property
    def labels(self) -> pd.Index:
        return pd.RangeIndex(len(self)) if self.index is None else self.index

    @property
    def geometry(self) -> GeometryColumn | None:
        return next((x for _, x in self.columns if isinstance(x, GeometryColumn)), None)

    def without_geometry(self) -> "Result":
        columns = [(name, x) for name, x in self.columns if not isinstance(x, GeometryColumn)]
        return replace(self, columns=columns, index=self.labels)


def detached(result: Result) -> Result:
    """Ready for a frame, and holding on to nothing else of the batch that it came from."""

    def alone(values: Values) -> Values:
        if isinstance(values, GeometryColumn):
            return GeometryColumn.from_shapely(values.take(slice(None)).shapely())
        return values.fetched() if isinstance(values, Taken) else values

    return replace(result, columns=[(name, alone(values)) for name, values in result.columns])


def frame_bytes(result: Result) -> int:
    """About the memory of a `detached` result."""

    def size(values: Values) -> int:
        if isinstance(values, GeometryColumn):
            vertices = int(shapely.get_num_coordinates(values.shapely()).sum())
            return GEOMETRY_BYTES * len(values) + VERTEX_BYTES * vertices
        own = values.attribute.values if isinstance(values, Taken) else values
        return int((own.values if isinstance(own, Column) else own).nbytes)

    return sum(size(values) for _, values in result.columns)


def concat_results(parts: list[Result]) -> Result:
    """The `detached` results of one question's batches. Each column of theirs is let go in turn."""
    first, names = parts[0], [name for name, _ in parts[0].columns]
    indexes = [part.labels for part in parts if len(part)] or [first.labels]
    index = None if first.index is None else indexes[0].append(indexes[1:])
    pieces = list(zip(*([x for _, x in part.columns] for part in emptying(parts)), strict=True))
    first = replace(first, columns=(), index=index)
    return replace(first, columns=[*zip(names, map(_concat, emptying(pieces)), strict=True)])


def _concat(pieces: Sequence[Any]) -> Values:
    if isinstance(pieces[0], GeometryColumn):
        return GeometryColumn.from_shapely(np.concatenate([each.shapely() for each in pieces]))
    if isinstance(pieces[0], np.ndarray):
        return np.concatenate(pieces)
    attribute = Attribute.concat([each.attribute for each in pieces])
    if not (gaps := next((each.gaps for each in pieces if each.gaps), None)):
        return Taken(attribute)
    there = [np.ones(len(x.attribute), bool) if x.rows is None else x.rows >= 0 for x in pieces]
    present = np.concatenate(there)
    return Taken(attribute, np.where(present, np.cumsum(present) - 1, -1), gaps)


def to_pandas(values: np.ndarray | ExtensionArray | Taken) -> np.ndarray | ExtensionArray:
    return values.to_pandas() if isinstance(values, Taken) else values


def to_arrow(values: np.ndarray | ExtensionArray | Taken) -> Column:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iufb":
        return Column(pa.array(values, from_pandas=True))
    return values.to_arrow() if isinstance(values, Taken) else column_of(as_series(values))


def categories(codes: Codes, vocabulary: tuple[str, ...]) -> Taken:
    """A text column from positions in `vocabulary`."""
    return Taken(_as_attribute(vocabulary), codes.astype(np.int64))


@lru_cache(maxsize=16)
def _as_attribute(vocabulary: tuple[str, ...]) -> Attribute:
    return Attribute(pd.Index(vocabulary).array)


def nullable(values: ExtensionArray) -> ExtensionArray:
    """An array in a dtype that has a missing value, so whole numbers need not become floats."""
    plain = values.dtype.kind in "iub" and isinstance(values, pd.arrays.NumpyExtensionArray)
    return pd.array(np.asarray(values)) if plain else values
