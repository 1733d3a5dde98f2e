"""What goes into a report, within a size that can be mailed, and notes on what does not."""

import numpy as np
import pandas as pd
import shapely

from geoquad._arrays import Ints
from geoquad.errors import counted
from geoquad.viz.boxes import padded
from geoquad.viz.colours import LAYERS, PARTNERS, border
from geoquad.viz.formatting import MULTIPLES
from geoquad.viz.partners import partners
from geoquad.viz.report import packing
from geoquad.viz.report.columns import columns
from geoquad.viz.report.packing import PageData
from geoquad.viz.report.shapes import ShapeStore, full_geojson
from geoquad.viz.report.summary import summary
from geoquad.viz.scene import Scene

MOST_ROWS = 100_000
BYTE_BUDGET = 19_500_000  # bytes of data; Leaflet and the page's own code take under 300,000
FOR_COLUMNS = 0.4  # of the budget, and more if the shapes do not need it
MAP_SIDE = 256
MOST_PARTNERS = 2_000_000  # whole tracks, row after row, could be any number


def contents(scene: Scene) -> tuple[PageData, list[str]]:
    """The data for the page, and what it leaves out."""
    labels, notes = scene.labels, scene.without_geometry()
    rows = _first_rows(scene, notes)
    found = partners(scene, rows)
    if sum(len(group) for side in found for group in side) > MOST_PARTNERS:
        found = []
        notes.append("Rows are shown without their own features, which are too many.")
    box = padded(scene.box(), 0.02, scene.crs)
    stretch = np.array([1, scene.aspect(box)])
    scale = stretch * MAP_SIDE / ((box[2:] - box[:2]) * stretch).max()
    metres, classes, subject = scene.metres(box), scene.classes, labels.subject
    alone = len(scene.layers) == 1
    needs = [
        _by_need(len(x), found if alone else found[k : k + 1]) for k, x in enumerate(scene.layers)
    ]
    groups, orders = [scene.shapes[rows], *scene.layers], [np.arange(len(rows)), *needs]
    store, kinds = ShapeStore(groups, orders, box[:2], scale), scene.right_classes()

    data: PageData = {
        "box": [0, 0, *((box[2:] - box[:2]) * scale).tolist()],
        "metres": metres and metres / scale[0],
        "looks": {
            "classes": [(colour, border(colour)) for colour in classes.colours],
            "layers": LAYERS,
            "partners": PARTNERS,
            "quiet": classes.quiet,
            "ordered": classes.amounts is not None,
            "tiles": subject.tiles,
            "marks": subject.marks,
            "over": subject.over,
            "tracks": scene.tracks is not None,
            "meets": subject.question == "encounters",
        },
        "multiples": MULTIPLES,
        "summary": summary(scene, rows),
        "mainColumn": str(classes.column if classes.amounts else labels.size or ""),
        "codes": packing.integers(classes.codes[rows]),
        "heights": None,
        "rightClasses": None if kinds is None else packing.integers(kinds),
        "members": [packing.integers(members) for members in store.members],
        "names": scene.names,
        "sides": subject.sides,
        "zone": labels.time_zone(),
        "grouped": "group" in subject.others,
        "partners": [
            {
                "counts": packing.integers(np.array([*map(len, side)])),
                "members": packing.integers(np.concatenate([rows[:0], *side])),
            }
            for side in found
        ],
    }
    if len(scene.uppermost()) < shapely.is_geometry(scene.shapes).sum():
        data["heights"] = packing.integers(pd.factorize(scene.heights()[rows], sort=True)[0])
        by = scene.column_name(classes.column if classes.amounts else subject.colour)
        notes.append(f"Of a zone's rows, the map shows that with the highest {by}.")

    budget = BYTE_BUDGET - packing.weight(data)
    for_columns = max(FOR_COLUMNS * budget, 0.9 * budget - store.needs(packing.SIMPLIFIED))
    data["columns"] = columns(scene, rows, int(for_columns), notes)
    data["shapes"], bits, keep = store.fitted(BYTE_BUDGET - packing.weight(data))
    notes += _cuts(scene, [keep[members] for members in store.members], bits, bool(found))
    own = np.array(labels.table.geometry.array, dtype=object)[rows]
    data["whole"] = full_geojson(own, labels.table.crs, BYTE_BUDGET - packing.weight(data), notes)
    return data, notes


def _first_rows(scene: Scene, notes: list[str]) -> Ints:
    labels = scene.labels
    sizes, closest = labels.sizes(), "distance" in (labels.size or "")
    in_order = labels.subject.question == "along"
    if labels.size is None and labels.subject.categories:  # what there is to act on comes first
        sizes = (scene.classes.codes != scene.classes.quiet).astype(float)
    elif labels.size is None and scene.classes.amounts and labels.measured and not in_order:
        sizes = scene.classes.amounts.values
    rows = np.argsort(sizes if closest else -sizes, kind="stable")[:MOST_ROWS]
    if len(rows) < len(sizes):
        which = "first" if labels.size is None else "closest" if closest else "largest"
        notes.append(
            f"The map, the table and the downloads have the {which} {len(rows):,} of "
            f"{len(sizes):,} rows. The summary counts them all, until there is a filter."
        )
    return rows


def _cuts(scene: Scene, keep: list[np.ndarray], bits: int, paired: bool) -> list[str]:
    notes = []
    if dots := int((~keep[0]).sum()):
        notes.append(f"The last {counted(dots, 'row')} are dots, not outlines.")
    for name, features in zip(scene.names, keep[1:], strict=True):
        if not features.all():
            notes.append(
                f"The map has {features.sum():,} of the {len(features):,} features of {name}"
                + (": those of the first rows before others." if paired else ".")
            )
    if bits <= packing.SIMPLIFIED:
        notes.append(
            f"Outlines are simplified, by about 1/{2**bits:,} of each shape's size. "
            "The numbers are not."
        )
    return notes


def _by_need(count: int, sides: list[list[Ints]]) -> Ints:
    """A layer's features, in the order in which rows ask for them."""
    first_row = np.full(count, np.inf)
    for side in filter(None, sides):
        np.minimum.at(
            first_row, np.concatenate(side), np.repeat(range(len(side)), [*map(len, side)])
        )
    return np.argsort(first_row, kind="stable")
