"""The sources, drawn so that they never bury the rows, and listed only if they can be seen."""

import numpy as np
import shapely
from matplotlib.axes import Axes

from geoquad._arrays import Floats, Geometries
from geoquad.viz.boxes import in_view, longer_side, meeting
from geoquad.viz.colours import PARTNERS
from geoquad.viz.figure.artists import Look, draw, swatch, view
from geoquad.viz.figure.page import Key
from geoquad.viz.figure.style import Style
from geoquad.viz.scene import Scene

GRID = 40  # points a side, at which a map is sampled
MOST_INK = 0.02  # of the map; more lines and dots over the rows would hide their colours
OVER = Look("none", PARTNERS[0], 0.5, PARTNERS[0], 0.5, 2, 5)


def behind(scene: Scene, ax: Axes, rows: Geometries, style: Style, width: float) -> Key:
    """`rows` are the shapes in view, and `width` is about that of the map, in points."""
    key, box, hiding = [], view(ax), shapely.STRtree(rows)
    for side, (name, shapes) in enumerate(zip(scene.names, scene.layers, strict=True)):
        if side == 1 and (classes := scene.right_classes()) is not None:
            shapes = shapes[classes >= 0]
        seen = shapes[meeting(shapely.bounds(shapes), box)]
        fill, edge = style.layer(side)
        thin = 0.5 if len(seen) * 250 < width**2 else 0.2
        look = Look(
            (fill, 0.6 if side else 1), edge, thin, edge, 2 * thin, 4 * thin, 0.6 + side / 10
        )
        over = side == scene.labels.subject.over
        if over and _ink(seen, box, width) <= MOST_INK:
            look, shows = OVER, bool(in_view(seen, box).any())
        elif over and (shapely.get_dimensions(seen) == 2).any():
            continue  # under the rows it would show only as a fringe
        else:
            shows = _shows(seen, box, hiding)
        if look is OVER:  # a pale line under it sets it off from any colour
            halo = style.paper, 0.7
            draw(ax, shapes, Look("none", halo, 1.2, halo, 1.2, 2.8, look.zorder))
        draw(ax, shapes, look)
        if shows:
            key.append((swatch(seen, look), name))
    return key


def covered_share(shapes: Geometries, box: Floats) -> float:
    """About how much of the view is in polygons."""
    return len(np.unique(shapely.STRtree(_grid(box)).query(shapes, "contains")[1])) / GRID**2


def _grid(box: Floats) -> Geometries:
    steps = (np.arange(GRID) + 0.5) / GRID
    x, y = np.meshgrid(*(box[k] + (box[k + 2] - box[k]) * steps for k in (0, 1)))
    return np.asarray(shapely.points(x.ravel(), y.ravel()))


def _ink(shapes: Geometries, box: Floats, width: float) -> float:
    """The share of the map that outlines and dots would cover."""
    boxes, scale = shapely.bounds(shapes), width / longer_side(box)
    sides = (boxes[:, 2:] - boxes[:, :2]).sum(axis=1)
    inside = (np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2])).sum(axis=1)
    lengths = shapely.length(shapes) * inside / np.where(sides > 0, sides, 1) * scale
    return float(np.maximum(lengths * OVER.width, OVER.dot**2).sum() / width**2)


def _shows(shapes: Geometries, box: Floats, hiding: shapely.STRtree) -> bool:
    """Whether more than a trace of a layer is in view and under no row."""
    grid, dimensions = _grid(box), shapely.get_dimensions(shapes)
    samples = grid[np.unique(shapely.STRtree(grid).query(shapes[dimensions == 2], "contains")[1])]
    if len(samples) < 20:
        some = shapes[:: len(shapes) // 200 + 1]
        lines = shapely.get_dimensions(some) == 1
        # A line may cross the view with no vertex in it.
        seen = shapely.clip_by_rect(some[lines & (shapely.length(some) > 0)], *box)
        xy = shapely.get_coordinates(
            [*some[~lines], *shapely.segmentize(seen, longer_side(box) / 9)]
        )
        xy = xy[meeting(np.c_[xy, xy], box)]
        samples = np.append(samples, shapely.points(xy[:: len(xy) // 500 + 1]))
    sample, row = hiding.query(samples, "dwithin", longer_side(box) / 1e4)
    # A point at the end of a line is seen all the same.
    hides = np.isin(shapely.get_dimensions(hiding.geometries[row]), [2, dimensions.max(initial=0)])
    return len(np.unique(sample[hides])) < 0.98 * len(samples)
