"""A map of all the rows."""

import numpy as np
import shapely
from matplotlib.axes import Axes

from geoquad._arrays import Floats, Geometries
from geoquad.errors import counted
from geoquad.viz.boxes import in_view, longer_side, meeting
from geoquad.viz.colours import border
from geoquad.viz.figure.artists import Look, Markers, draw, swatch, view
from geoquad.viz.figure.context import behind, covered_share
from geoquad.viz.figure.page import Caption, Key
from geoquad.viz.figure.style import Style
from geoquad.viz.scene import Scene

# With more of a map than this in colour, dots for slivers get in the way, but for a rare class.
EVIDENT, EVIDENT_ZONES, RARE = 0.2, 0.05, 200
FULL_WIDTH = 500  # points; dots and lines are smaller on a smaller map


def overview(scene: Scene, ax: Axes, style: Style, width: float, markers: bool | None) -> Caption:
    """Draw on axes whose view is set. `width` is about that of the map, in points."""
    subject, classes, box = scene.labels.subject, scene.classes, view(ax)
    rows = scene.uppermost()
    seen = rows[in_view(scene.shapes[rows], box)]
    found = scene.shapes[seen[classes.codes[seen] != classes.quiet]]
    # Dots that were not asked for go under the zones, where they cannot hide a deeper class.
    lift = -1 if markers is None and subject.tiles and classes.amounts else 1
    most = np.inf if markers else 0  # rows in a class that gets dots
    if markers is None and subject.marks:
        evident = covered_share(found, box) > (EVIDENT_ZONES if subject.tiles else EVIDENT)
        most = np.inf if not evident else 0 if classes.amounts else RARE
    shrink, crowd = min(width / FULL_WIDTH, 1) ** 0.5, max(len(found), 1) ** 0.25
    dot, line = shrink * np.clip(22 / crowd, 1.2, 6), shrink * np.clip(7 / crowd, 0.4, 1.8)
    edge = _edge_width(scene.shapes[seen], box, width) if subject.tiles else line / 2

    counts, dotted = dict(classes.legend(seen)), False
    key: Key = []
    for code, count in classes.legend(rows):
        quiet = code == classes.quiet
        colour = style.plain if quiet else classes.colours[code]
        # Rare classes go on top, where common ones cannot bury them.
        zorder = 1 if quiet else 3 + (code / 100 if lift < 0 else 1 / (1 + count))
        look = Look(colour, border(colour), edge, colour, line, dot, zorder)
        shapes, small = scene.shapes[rows[classes.codes[rows] == code]], 0
        draw(ax, shapes, look)
        if count <= most and not quiet:
            marks = Markers(shapes, c=colour, ms=dot, mec=style.paper, mew=dot / 12)
            ax.add_line(marks).set_zorder(zorder + lift)
            small = int(meeting(np.tile(marks.needed(), 2), box).sum())
        if code in counts:
            dotted |= small > 0
            handle = swatch(shapes, look, as_dots=small >= counts[code])
            key.append(
                (
                    handle,
                    classes.labels[code] if style.narrow else classes.label(code, counts[code]),
                )
            )
    key += behind(scene, ax, scene.shapes[seen], style, width)

    notes = scene.without_geometry()
    if outside := len(rows) - len(seen):
        noun = "zone" if subject.by_class else scene.labels.noun()
        notes.append(f"Outside this view: {counted(outside, noun)}.")
    if dotted:
        notes.append(
            "Dots: too small to see." if style.narrow else "Dots mark what is too small to see."
        )
    if len(rows) < (~shapely.is_missing(scene.shapes)).sum():
        by = classes.column if classes.amounts else subject.colour
        notes.append(f"Each zone shows its row with the highest {scene.column_name(by)}.")
    title = f"{subject.title}: " * (subject.tiles and not style.narrow) + scene.labels.headline()
    drawn = np.concatenate([scene.shapes[:0], *scene.layers])
    return Caption(title, notes, scene.legend_title(), key, scene.shapes[seen], drawn)


def _edge_width(shapes: Geometries, box: Floats, width: float) -> float:
    """Fine enough to leave the colour of a typical zone."""
    areas = shapely.area(shapes)
    typical = np.sqrt(np.median(areas)) * width / longer_side(box) if len(areas) else width
    return float(np.clip(typical / 25, 0.1, 0.6))
