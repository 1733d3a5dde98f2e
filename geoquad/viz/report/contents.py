"""What goes into a report, within a size that can be mailed, and notes on what does not."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad.errors import counted, first_few
from geoquad.viz.colours import LAYERS, PARTNERS, PLAIN
from geoquad.viz.labels import text
from geoquad.viz.outlines import spots
from geoquad.viz.partners import partners
from geoquad.viz.report import packing
from geoquad.viz.scene import Scene, padded

MOST_ROWS = 100_000
# Bytes, each a running total: what one part doesn't use, the next may.
FOR_COLUMNS, FOR_ROWS, FOR_ALL = 7_000_000, 13_000_000, 19_000_000
FINE, COARSE = 20, 12  # bits of a shape's size to which its vertices are kept
FINE_BYTES = 7  # about what a fine vertex takes in the page
MAP_SIDE = 256
MOST_PARTNERS = 2_000_000  # whole tracks, row after row, could be any number


def contents(scene: Scene) -> tuple[dict[str, Any], list[str]]:
    """The data for the page, and what it leaves out."""
    words, notes = scene.words, scene.undrawn()
    if words.has_classes():
        notes.append("A zone with several rows is drawn once for each, one over another.")
    sizes, closest = words.sizes(), "distance" in (words.size or "")
    rows = np.argsort(sizes if closest else -sizes, kind="stable")[:MOST_ROWS]
    if len(rows) < len(sizes):
        which = "first" if words.size is None else "closest" if closest else "largest"
        notes.append(
            f"The map and the table have the {which} {len(rows):,} of {len(sizes):,} rows. "
            "The summary counts them all."
        )
    box = padded(scene.box(), 0.02, scene.crs)
    stretch = np.array([1, scene.aspect(box)])
    scale = stretch * MAP_SIDE / ((box[2:] - box[:2]) * stretch).max()
    metres, tiles = scene.metres(box), words.subject.tiles
    data: dict[str, Any] = {
        "box": [0, 0, *((box[2:] - box[:2]) * scale).tolist()],
        "metres": metres and metres / scale[0],
        "colours": scene.classes.colours,
        "plain": PLAIN,
        "tiles": tiles,
        "looks": {"layers": LAYERS, "partners": PARTNERS},
        "codes": packing.integers(scene.classes.codes[rows]),
        "columns": _columns(scene, rows, notes),
    }
    found = partners(scene, rows)
    if sum(len(group) for side in found for group in side) > MOST_PARTNERS:
        found = []
        notes.append("Rows are shown without their own features, which are too many.")
    members = [np.concatenate([rows[:0], *side]) for side in found]
    data["partners"] = [
        {"counts": packing.integers(np.array([*map(len, side)])), "members": packing.integers(each)}
        for side, each in zip(found, members, strict=True)
    ]

    shapes = scene.shapes[rows]
    centres = spots(shapes)[0]
    dots = shapely.points(np.nan_to_num(centres))
    dots[shapely.is_missing(shapes)] = None
    room = FOR_ROWS - packing.weight(data)
    vertices = sum(shapely.get_num_coordinates(each).sum() for each in (shapes, *scene.layers))
    bits = FINE if FINE_BYTES * vertices < FOR_ALL - packing.weight(data) else COARSE
    pack = partial(packing.shapes, origin=box[:2], scale=scale)
    data["shapes"], kept, bits = _fitted(shapes, dots, np.arange(len(rows)), pack, bits, room)
    if kept < len(rows):
        notes.append(f"The last {counted(len(rows) - kept, 'row')} are dots, not outlines.")
    data["layers"] = []
    for side, (backdrop, layer) in enumerate(zip(scene.backdrops, scene.layers, strict=True)):
        room = (FOR_ALL - packing.weight(data)) // (len(scene.layers) - side)
        order = _by_need(len(layer), found if len(scene.layers) == 1 else found[side : side + 1])
        packed, kept, bits = _fitted(layer, np.full(len(layer), None), order, pack, bits, room)
        data["layers"].append(packed)
        if kept < len(layer):
            notes.append(
                f"The map has {kept:,} of the {len(layer):,} features of {backdrop.name}"
                + (": those of the first rows before others." if found else ".")
            )
    if bits == COARSE:
        notes.append(
            f"Outlines are rounded to 1/{2**COARSE:,} of each shape's size. The figures are not."
        )
    return data, notes


def _columns(scene: Scene, rows: Ints, notes: list[str]) -> list[dict[str, Any]]:
    table, words = scene.words.table, scene.words
    named = {name: table[name] for name, dtype in table.dtypes.items() if dtype != "geometry"}
    if words.subject.tiles:  # the analysis's own columns come after all of the source's
        named = dict(sorted(named.items(), key=lambda item: item[0] not in words.subject.columns))
    labels = table.index.to_flat_index().to_series()
    columns = [packing.column(labels.take(rows), str(table.index.name or "row"))]
    room, dropped = FOR_COLUMNS - packing.weight(columns), []
    for name, values in named.items():
        packed = packing.column(values.take(rows), words.heading(name)) if room > 0 else None
        if packed is not None and (needed := packing.weight(packed)) <= room:
            columns.append(packed | {"figure": bool(words.power(name))})
            room -= needed
        else:
            dropped.append(text(name, 40))
    if dropped:
        notes.append(f"The table lacks {counted(len(dropped), 'column')}: {first_few(dropped, 8)}.")
    return columns


def _by_need(count: int, sides: list[list[Ints]]) -> Ints:
    """A layer's features, in the order in which rows ask for them."""
    first_row = np.full(count, np.inf)
    for side in filter(None, sides):
        np.minimum.at(
            first_row, np.concatenate(side), np.repeat(range(len(side)), [*map(len, side)])
        )
    return np.argsort(first_row, kind="stable")


def _fitted(
    shapes: Geometries,
    instead: Geometries,
    order: Ints,
    pack: Callable[..., Any],
    bits: int,
    room: int,
) -> tuple[dict[str, Any], int, int]:
    """Pack shapes into `room`: more coarsely if need be, then with the last of `order` replaced.

    Also gives how many were kept, and to how many bits.
    """
    vertices = np.cumsum(shapely.get_num_coordinates(shapes[order]))
    kept = len(shapes)
    while True:
        chosen = instead.copy()
        chosen[order[:kept]] = shapes[order[:kept]]
        packed = pack(chosen, bits=bits)
        needed = packing.weight(packed)
        if needed <= room or not kept:
            return packed, kept, bits
        if bits == COARSE:
            kept = int(np.searchsorted(vertices, vertices[kept - 1] * 0.95 * room / needed))
        bits = COARSE
