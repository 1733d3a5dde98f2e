"""The classes that some columns put features in."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from geoquad._arrays import Ints, offsets
from geoquad.errors import OptionError
from geoquad.io.dataset import distinct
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
        columns = (as_series(values.as_pandas) for values in self.values.values())
        texts = (
            # As a Python object, a float32 of 0.3 would be 0.30000001192092896.
            x.astype(str if str(x.dtype).lower() == "float32" else object).where(
                x.notna(), "missing"
            )
            for x in columns
        )
        return distinct(["_".join(map(str, row)) for row in zip(*texts, strict=True)])

    def check_width(self, columns_each: int, name: str) -> None:
        if self.number * columns_each > MOST_COLUMNS:
            raise OptionError(
                f"{name} has {self.number:,} classes, which would pass the limit of "
                f"{MOST_COLUMNS:,} columns. Leave out wide, for a row for each class."
            )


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
