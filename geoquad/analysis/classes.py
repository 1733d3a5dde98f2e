"""The classes that some columns put features in."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from geoquad._arrays import Ints, offsets
from geoquad.errors import OptionError
from geoquad.io.dataset import unique_names
from geoquad.layer.attribute import Attribute, as_series
from geoquad.layer.layer import Layer
from geoquad.results.result import Taken, Values

MOST_COLUMNS = 2000  # of a wide table; a GeoPackage holds no more


class Classes(NamedTuple):
    """In sorted order. A missing value is a class too, and comes last."""

    values: dict[Hashable, Attribute]  # of each column, for each class
    number: int  # with no columns, there is one

    def columns(self, classes: Ints) -> dict[Hashable, Values]:
        """For rows of these classes, or of -1 for none."""
        return {key: Taken(values, classes, "nullable") for key, values in self.values.items()}

    def labels(self) -> list[str]:
        """For the columns of a wide table. No two are alike."""
        texts = (_as_text(as_series(values.as_pandas)) for values in self.values.values())
        return unique_names(["_".join(row) for row in zip(*texts, strict=True)])

    def check_width(self, columns_each: int, name: str) -> None:
        if self.number * columns_each > MOST_COLUMNS:
            raise OptionError(
                f"{name} has {self.number:,} classes, which would pass the limit of "
                f"{MOST_COLUMNS:,} columns. Leave out wide, for a row for each class."
            )


def _as_text(values: pd.Series) -> Iterable[str]:
    """A whole number is written alike whether or not nulls have made its column one of floats."""
    if values.dtype.kind == "f":  # as a Python object, a float32 of 0.3 is 0.30000001192092896
        texts = values.astype(str).str.removesuffix(".0")
    else:
        texts = values.astype(object)
    return map(str, texts.where(values.notna(), "missing"))


def classes_by(layer: Layer, keys: Sequence[Hashable]) -> tuple[Ints, Classes]:
    """Each feature's class, as a position among the classes."""
    columns = {key: layer.attribute(key) for key in keys}
    return layer.cache.get(("classes", *keys), lambda: classes_of(columns, len(layer), layer.name))


def merged(several: Sequence[Classes], name: str) -> tuple[list[Ints], Classes]:
    """The classes of several batches together, and where each batch's own are among them."""
    starts = offsets(np.array([each.number for each in several]))
    columns = {k: Attribute.concat([x.values[k] for x in several]) for k in several[0].values}
    places, classes = classes_of(columns, starts[-1], name)
    return np.split(places, starts[1:-1]), classes


def classes_of(columns: dict[Hashable, Attribute], length: int, name: str) -> tuple[Ints, Classes]:
    kinds, firsts = np.zeros(length, np.int64), np.zeros(1, np.int64)
    for key, values in columns.items():
        try:
            own, found = pd.factorize(as_series(values.as_pandas), sort=True, use_na_sentinel=False)
        except TypeError as error:
            raise OptionError(f"{name}: column {key!r} cannot name classes: {error}.") from error
        kinds, combined = pd.factorize(kinds * len(found) + own, sort=True)
        firsts = np.empty(len(combined), np.int64)
        firsts[kinds[::-1]] = np.arange(length)[::-1]
    return kinds, Classes({key: x.take(firsts) for key, x in columns.items()}, len(firsts))
