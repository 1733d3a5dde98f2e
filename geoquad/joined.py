"""Two frames' rows side by side, under the names and with the index that GeoPandas's joins give."""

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
    frames = [pd.DataFrame(source.frame) for source in sides]
    frames[1] = frames[1].drop(columns=shared)
    frames[1 - lead] = frames[1 - lead].drop(columns=sides[1 - lead].frame.active_geometry_name)
    levels = [_level_names(sides[k], frames[k], frames[1 - k], suffixes[k]) for k in (0, 1)]
    names = [[*levels[k], *frames[k].columns] for k in (0, 1)]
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

    halves = []
    for k, frame in enumerate(frames):
        depth = len(levels[k])
        if k == lead:
            frame = frame.set_axis(pd.Index(names[k][depth:], tupleize_cols=False), axis=1)
        else:
            frame = frame.set_axis(range(depth, len(names[k])), axis=1)
            frame = frame.reset_index(names=list(range(depth))).set_axis(
                pd.Index(names[k], tupleize_cols=False), axis=1
            )
        frame = frame.reset_index(drop=True)
        frame = frame.reindex(rows[k]) if (rows[k] < 0).any() else frame.take(rows[k])
        halves.append(frame.reset_index(drop=True))
    table, index = pd.concat(halves, axis=1), frames[lead].index.take(rows[lead])
    kept = zip(index.names, names[lead], strict=False)
    table.index = index.set_names([None if old is None else new for old, new in kept])
    table = type(sides[lead].frame)(table, geometry=shape, copy=False)
    if distances is not None:
        table[distances[0]] = np.append(distances[1], np.nan)[places]
    return (
        table
        if sides[lead].crs is table.crs
        else table.set_crs(sides[lead].crs, allow_override=True)
    )


def _level_names(
    source: Source, frame: pd.DataFrame, other: pd.DataFrame, suffix: Any
) -> list[Any]:
    """What the levels of a frame's index are called as columns."""
    numbered = frame.index.nlevels > 1 or "index" in frame.columns
    names = []
    for level, name in enumerate(frame.index.names):
        taken = [*frame.columns, *(other.columns if name is None else ())]
        names.append(f"index_{suffix}{level if numbered else ''}" if name is None else name)
        if names[-1] in taken:
            raise OptionError(
                f"{names[-1]!r} cannot be a column name in the frames being joined, since the "
                f"index of {source.name} takes it. Drop or rename that column."
            )
    return names
