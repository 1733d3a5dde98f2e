"""Find the two features behind a row, from its ids."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike

from geoquad._arrays import Geometries, Ints
from geoquad.errors import OptionError
from geoquad.layer.layer import Layer
from geoquad.viz.formatting import text
from geoquad.viz.labels import SIDES, SUFFIXES
from geoquad.viz.scene import Scene

SAMPLE = 50  # rows on which a column is tried as the source of the ids
SLACK = 1e-3  # of a feature's size, for edges that a change of CRS has bent


def partners(scene: Scene, rows: Ints) -> list[list[Ints]]:
    """For the left and the right, each row's features, as positions in that side's layer.

    There are none for a table that is not of pairs, or that came without its sources.
    """
    table, subject = scene.labels.table, scene.labels.subject
    if not scene.layers or not is_of_pairs(scene) or (subject.tiles and len(scene.layers) < 2):
        return []
    found = []
    for side, lookup in enumerate(_lookups(scene)):
        if lookup is None and subject.tiles:  # its rows can be read without them
            return []
        if lookup is None:
            raise OptionError(
                f"no column of {scene.sources[-side].name} names the features in {SIDES[side]}. "
                "Give all the sources that the table was made from, in their order, or none."
            )
        groups = lookup.groups(table[SIDES[side]].to_numpy(object)[rows])
        if not scene.is_track(side):
            groups = [
                _meeting(scene.layers[-side], group, scene.shapes[row]) if len(group) > 1 else group
                for row, group in zip(rows.tolist(), groups, strict=True)
            ]
        found.append(groups)
    return found


def is_of_pairs(scene: Scene) -> bool:
    """A table that keeps its source's columns may have the ids of an earlier analysis."""
    labels = scene.labels
    return SIDES[0] in labels.subject.others and set(SIDES) <= set(labels.table.columns)


def is_numbered(scene: Scene, side: int) -> bool:
    """Whether a side's ids are only the numbers of rows, which a reader could take for names."""
    ids = scene.labels.table.get(SIDES[side])
    if ids is None or ids.dtype.kind not in "iuf" or "ids" not in scene.labels.notes:
        return False
    given = scene.sources[-side].index.name if scene.sources else None
    return scene.labels.id_column(side) is None and given is None


def partner_name(scene: Scene, side: int, row: int) -> str:
    """`Tanzania`; or `row 12`, with the first of the feature's texts that the table has."""
    name = text(scene.labels.table[SIDES[side]].iloc[row], 40)
    if not is_numbered(scene, side):
        return name
    cells = scene.labels.table.iloc[row].items()
    own = [cell for column, cell in cells if str(column).endswith(SUFFIXES[side])]
    said = [cell for cell in own if isinstance(cell, str) and cell]
    return f"{text(', '.join(said[:2]), 40)} (row {name})" if said else f"row {name}"


class _Lookup:
    """A layer's features by their ids."""

    def __init__(self, layer: Layer, id: Hashable) -> None:
        codes, names = pd.factorize(np.asarray(replace(layer, id=id).ids(None).as_pandas, object))
        self.names = pd.Index(names, dtype=object, tupleize_cols=False)
        self._order = np.argsort(codes, kind="stable")
        self._starts = np.searchsorted(codes[self._order], np.arange(len(names) + 1))

    def codes(self, ids: ArrayLike) -> Ints:
        return self.names.get_indexer(pd.Index(ids, dtype=object, tupleize_cols=False))

    def groups(self, ids: ArrayLike) -> list[Ints]:
        order, starts = self._order, self._starts
        return [
            order[starts[code] : starts[code + 1]] if code >= 0 else order[:0]
            for code in self.codes(ids).tolist()
        ]


def _lookups(scene: Scene) -> Iterator[_Lookup | None]:
    """For each side, by the column that the table's notes name.

    Only where they name none that fits, as in a table from a CSV, is the source searched for one.
    """
    table = scene.labels.table
    for side in 0, 1:
        source = scene.sources[-side]
        noted = [scene.labels.id_column(side)] if "ids" in scene.labels.notes else []
        columns, ids = source.attribute_names, table[SIDES[side]]
        carried = [x for x in columns if ids.equals(table.get(f"{x}{SUFFIXES[side]}"))]
        every = [*carried, None, *columns, *source.index.names]
        # In one layer, a column that suits both sides beats one that suits a side by chance.
        yield (
            _best(scene, [side], noted)
            or (_best(scene, [0, 1], every) if len(scene.sources) == 1 else None)
            or _best(scene, [side], every)
        )


def _best(scene: Scene, sides: list[int], names: list[Hashable]) -> _Lookup | None:
    """By the first of these columns that leads to the rows most often. None is the index."""
    best, best_score = None, 0.5
    for name in dict.fromkeys(names):
        try:
            lookup = _Lookup(scene.sources[-sides[0]], name)
        except (OptionError, TypeError):  # there is no such column, or it holds lists
            continue
        if (score := min(_score(scene, side, lookup) for side in sides)) == 1:
            return lookup
        if score > best_score:
            best, best_score = lookup, score
    return best


def _score(scene: Scene, side: int, lookup: _Lookup) -> float:
    """0 if `lookup` lacks an id; otherwise how often it leads to a feature where the row is."""
    ids = scene.labels.table[SIDES[side]].to_numpy(object)
    named = np.flatnonzero(~pd.isna(ids) & ~shapely.is_missing(scene.shapes))
    if (lookup.codes(ids[named]) < 0).any():
        return 0
    if scene.is_track(side):  # they meet between their samples, so only their number can tell
        return 0.6 + 0.4 / (1 + abs(len(lookup.names) - scene.labels.notes.get("tracks", 0)))
    sample = named[:: len(named) // SAMPLE + 1]
    hits = [
        len(_meeting(scene.layers[-side], group, scene.shapes[row])) > 0
        for row, group in zip(sample, lookup.groups(ids[sample]), strict=True)
    ]
    return float(np.mean(hits)) if hits else 1


def _meeting(features: Geometries, group: Ints, shape: shapely.Geometry) -> Ints:
    """Those of `group` that hold `shape`, or failing that, that reach it."""
    if shape is None:
        return group[:0]
    boxes, box = shapely.bounds(features[group]), shapely.bounds(shape)
    reach = SLACK * (boxes[:, 2:] - boxes[:, :2]).max(axis=1) + 1e-9 * np.abs(box).max()
    apart = np.maximum(boxes[:, :2] - box[2:], box[:2] - boxes[:, 2:]).max(axis=1)
    close = np.flatnonzero(apart <= reach)
    close = close[shapely.distance(features[group[close]], shape) <= reach[close]]
    outside = np.maximum(boxes[close, :2] - box[:2], box[2:] - boxes[close, 2:]).max(axis=1)
    holding = close[outside <= reach[close]]
    return group[holding if len(holding) else close]
