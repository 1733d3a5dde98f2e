"""Two frames' rows side by side, under the names and with the index that GeoPandas's joins give."""

from collections.abc import Hashable, Iterator
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from geoquad._arrays import Floats, Ints
from geoquad.errors import OptionError, first_few, warn
from geoquad.layer.source import Source


def with_unmatched(pairs: Ints, how: str, sides: tuple[Source, Source]) -> tuple[Ints, Ints]:
    """The rows of a join, with -1 for no partner; and each one's place among `pairs`, or -1."""
    places, side = np.arange(pairs.shape[1]), int(how == "right")
    if how == "inner":
        return pairs, places
    if side:
        pairs = pairs[:, (places := np.argsort(pairs[1], kind="stable"))]
    lone = np.flatnonzero(np.bincount(pairs[side], minlength=len(sides[side].frame)) == 0)
    at = np.searchsorted(pairs[side], lone)
    rows = [np.insert(pairs[k], at, lone if k == side else -1) for k in (0, 1)]
    return np.stack(rows), np.insert(places, at, -1)


def joined(
    sides: tuple[Source, Source],
    pairs: Ints,
    how: str,
    suffixes: tuple[str | None, str | None],
    shared: list[Any],
    distances: tuple[Any, Floats] | None = None,
) -> gpd.GeoDataFrame:
    """The side that `how` leads with gives the index and geometry. `shared` columns come once."""
    rows, places = with_unmatched(pairs, how, sides)
    lead, shape = int(how == "right"), sides[how == "right"].frame.active_geometry_name
    if not any(suffixes) and all(source.frame.index.names == [None] for source in sides):
        raise OptionError("columns overlap but no suffix specified. Give lsuffix or rsuffix.")
    columns = [
        [(name, x.array) for name, x in _items(source) if name not in left_out]
        for source, left_out in zip(sides, _left_out(sides, lead, shared), strict=True)
    ]
    own_names = [[name for name, _ in some] for some in columns]
    levels = [_level_names(sides[k], own_names[k], own_names[1 - k], suffixes[k]) for k in (0, 1)]
    names = [[*levels[k], *own_names[k]] for k in (0, 1)]
    if clashes := set(names[0]) & set(names[1]):
        if not any(suffixes):
            raise OptionError(
                f"columns overlap but no suffix specified: {first_few(clashes)}. Give one."
            )
        for k in 0, 1:
            same = {shape} if k == lead else set()
            own = clashes - same if suffixes[k] is not None else set()
            new = [f"{name}_{suffixes[k]}" if name in own else name for name in names[k]]
            if len(set(new)) < len(set(names[k])):
                warn(f"{sides[k].name}: the suffix {suffixes[k]!r} gives two columns one name.")
            names[k] = new

    labels, arrays, count = [], [], pd.RangeIndex(rows.shape[1])
    for k, source in enumerate(sides):
        index, gaps = source.frame.index, bool((rows[k] < 0).any())
        values = [index.get_level_values(x).array for x in range(index.nlevels)] * (k != lead)
        values += [array for _, array in columns[k]]
        labels += names[k][len(names[k]) - len(values) :]
        arrays += [_taken(each, rows[k], gaps, count) for each in values]
    if distances is not None:
        at = labels.index(distances[0]) if distances[0] in labels else len(labels)
        labels[at : at + 1] = [distances[0]]
        arrays[at : at + 1] = [np.append(distances[1], np.nan)[places]]
    table, index = pd.DataFrame(dict(enumerate(arrays)), count, copy=False), sides[lead].frame.index
    kept = zip(index.names, names[lead], strict=False)
    table.columns = pd.Index(labels, tupleize_cols=False)
    table.index = index.take(rows[lead]).set_names(
        [old if old is None else new for old, new in kept]
    )
    table = type(sides[lead].frame)(table, geometry=shape, copy=False)
    if sides[lead].crs is not sides[lead].frame.crs:
        table = table.set_crs(sides[lead].crs, allow_override=True)
    return table


def _items(source: Source) -> Iterator[tuple[Hashable, pd.Series]]:
    """Under several levels of names, the geometry has its plain one and the rest are tuples."""
    attributes = set(source.attribute_names)
    for label, values in pd.DataFrame(source.frame, copy=False).items():
        yield (label if label in attributes else source.frame.active_geometry_name), values


def _left_out(sides: tuple[Source, Source], lead: int, shared: list[Any]) -> list[list[Any]]:
    names: list[list[Any]] = [[], [*shared]]
    names[1 - lead].append(sides[1 - lead].frame.active_geometry_name)
    return names


def _taken(values: Any, rows: Ints, gaps: bool, index: pd.Index) -> Any:
    """With gaps, whole numbers become floats and booleans objects, as in any join of pandas's."""
    if type(values) is not pd.arrays.NumpyExtensionArray:
        return values.take(rows, allow_fill=gaps)
    taken = pd.api.extensions.take(np.asarray(values), rows, allow_fill=gaps)
    return pd.Series(taken, index, object) if taken.dtype == object else taken


def _level_names(source: Source, own: list[Any], other: list[Any], suffix: Any) -> list[Any]:
    """What the levels of a frame's index are called among its `own` columns and the `other`'s."""
    numbered, names = source.frame.index.nlevels > 1 or "index" in own, []
    for level, name in enumerate(source.frame.index.names):
        taken = [*own, *(other if name is None else ())]
        names.append(f"index_{suffix}{level if numbered else ''}" if name is None else name)
        if names[-1] in taken:
            raise OptionError(
                f"{names[-1]!r} cannot be a column name in the frames being joined, since the "
                f"index of {source.name} takes it. Drop or rename that column."
            )
    return names
