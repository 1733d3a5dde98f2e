"""Find the two features behind a row, from its ids."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad.errors import OptionError
from geoquad.viz.scene import Scene

SIDES = ("left_id", "right_id")
SAMPLE = 50  # rows on which a column is tried as the source of the ids
SLACK = 1e-3  # of a feature's size, for edges that a change of CRS has bent


def partners(scene: Scene, rows: Ints) -> list[list[Ints]]:
    """For the left and the right, each row's features, as positions in that side's layer.

    There are none for a table that is not of pairs, or that came without its sources.
    """
    table = scene.words.table
    if not scene.layers or not set(SIDES) <= set(table.columns):
        return []
    return [_one_side(scene, side, rows) for side in (0, 1)]


def _one_side(scene: Scene, side: int, rows: Ints) -> list[Ints]:
    ids = scene.words.table[SIDES[side]].to_numpy(object)
    backdrop, features = scene.backdrops[-side], scene.layers[-side]
    named = np.flatnonzero(~pd.isna(ids) & ~shapely.is_missing(scene.shapes))
    sample = named[:: len(named) // SAMPLE + 1]
    tracks = scene.words.subject.noun == "encounter"  # which meet between their samples

    # A table doesn't record which column named its features. The right one has all the ids, and
    # leads to features that lie where the rows do.
    best, best_score = None, 0.5
    for labels in _namings(backdrop.frame):
        try:
            codes, names = pd.factorize(labels)
            wanted = pd.Index(names, dtype=object, tupleize_cols=False).get_indexer(ids)
        except TypeError:  # a column of lists
            continue
        if (wanted[named] < 0).any():
            continue
        order = np.argsort(codes, kind="stable")
        starts = np.searchsorted(codes[order], np.arange(len(names) + 1))
        found = [order[starts[code] : starts[code + 1]] for code in wanted[sample]]
        if tracks:
            score = 2 - len(names) / max(len(labels), 1) if backdrop.frame.index.is_unique else 2
        else:
            hits = [
                len(_meeting(features, each, scene.shapes[row])) > 0
                for row, each in zip(sample, found, strict=True)
            ]
            score = float(np.mean(hits)) if hits else 1
        if score > best_score:
            best, best_score = (order, starts, wanted), score
        if score == 1 + tracks:
            break
    if best is None:
        raise OptionError(
            f"no column of {backdrop.name} names the features in {SIDES[side]}. Give the sources "
            "that the table was made from, in the same order, or none."
        )
    order, starts, wanted = best
    groups = []
    for row, code in zip(rows.tolist(), wanted[rows].tolist(), strict=True):
        group = order[starts[code] : starts[code + 1]] if code >= 0 else order[:0]
        if len(group) > 1 and not tracks:
            group = _meeting(features, group, scene.shapes[row])
        groups.append(group)
    return groups


def _namings(frame: Any) -> Iterator[Any]:
    yield frame.index.to_flat_index().to_numpy(object)
    for level in range(frame.index.nlevels if frame.index.nlevels > 1 else 0):
        yield frame.index.get_level_values(level).to_numpy(object)
    for _, values in frame.items():
        if values.dtype != "geometry":
            yield values.to_numpy(object)


def _meeting(features: Geometries, group: Ints, shape: Any) -> Ints:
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
