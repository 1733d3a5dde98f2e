"""A map of one row, with its two features."""

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from matplotlib.typing import ColorType

from geoquad._arrays import Floats, Geometries, Ints
from geoquad.viz.boxes import extent, in_view, longer_side, meeting, padded
from geoquad.viz.colours import PARTNERS, border
from geoquad.viz.figure.artists import Look, Markers, draw, swatch, view
from geoquad.viz.figure.context import behind
from geoquad.viz.figure.page import Caption
from geoquad.viz.figure.style import Style
from geoquad.viz.formatting import text, time_text, with_unit
from geoquad.viz.partners import is_of_pairs, partner_name
from geoquad.viz.scene import Scene

WHEN = {"at": "closest_time", "from": "start"}
CONTEXT = 12  # a close-up takes in the two features if they are under this many overlaps long


def close_box(scene: Scene, row: int, found: list[Ints]) -> Floats:
    shape = scene.shapes[row : row + 1]
    near = [scene.layers[-side][group] for side, group in enumerate(found) if len(group)]
    own = shapely.bounds(shape[0])
    paths = [x for side in range(len(found)) for x in _stretches(scene, row, found, side)]
    if paths:
        return padded(shapely.total_bounds([*paths, *shape]), 0.3, scene.crs, 0.6)
    both = extent(np.concatenate([shape, *near]))
    assert both is not None
    fits = near and not 0 < CONTEXT * longer_side(own) < longer_side(both)
    return padded(both, 0.06, scene.crs) if fits else padded(own, 0.5, scene.crs)


def close_up(
    scene: Scene, ax: Axes, style: Style, width: float, row: int, found: list[Ints], marked: bool
) -> Caption:
    """Draw on axes whose view is set. `found` are the row's features, on each side."""
    labels, shape, code = scene.labels, scene.shapes[row : row + 1], scene.classes.codes[row]
    colour, notes = scene.classes.colours[code], []
    look = Look(colour, border(colour), 1.2, colour, 2.5, 7, 1.5 if labels.subject.tiles else 3)
    draw(ax, shape, look)
    if labels.subject.tracks and not is_of_pairs(scene):  # the row is itself a track
        _arrows(ax, shape, colour)
    if marked:
        ax.add_line(Markers(shape, True, ms=14, mfc="none", mec=colour, mew=1.5, zorder=4))
    label = scene.classes.labels[code]
    if scene.classes.amounts and not np.isnan(value := scene.classes.amounts.values[row]):
        label = scene.classes.amounts.name(value)
    key, drawn = [(swatch(shape, look), label)], [shape]
    for side, group in enumerate(found):
        drawn.append(features := scene.layers[-side][group])
        if not in_view(features, view(ax)).any():
            continue
        look = Look((PARTNERS[side], 0.16), PARTNERS[side], 1, PARTNERS[side], 1.2, 5, 2)
        draw(ax, features, look)
        name = partner_name(scene, side, row)
        layer = f"{scene.names[side]}: " if len(scene.layers) > 1 else ""
        key.append((swatch(features, look), layer + name))
        if scene.tracks is not None and scene.is_track(side):
            _arrows(ax, features, look.colour)
        if len(stretches := _stretches(scene, row, found, side)):
            _times(scene, ax, style, row, stretches, side, _stretches(scene, row, found, 1 - side))
            notes = ["Thick lines run from the start to the end. Arrows show the direction."]
    key += behind(scene, ax, np.concatenate(drawn), style, width)

    title = f"{labels.subject.noun.capitalize()} {text(labels.table.index[row], 40)}"
    sizes = [(name, labels.table[name].iloc[row]) for name in labels.subject.sizes]
    metrics = [with_unit(size, labels.unit(name)) for name, size in sizes if size > 0]
    title += f": {', '.join(metrics)}" * bool(metrics)
    if labels.subject.tracks:
        when = [(word, x) for word, x in WHEN.items() if x in labels.table]
        title += "".join(f" {word} {time_text(labels.table[x].iloc[row])}" for word, x in when[:1])
    clear = np.concatenate([*drawn, _lettering(ax)])
    return Caption(title, notes, scene.legend_title(), key, clear, shape[:0])


def _lettering(ax: Axes) -> Geometries:
    """The boxes of the texts on a map, with a margin for it to shrink under them."""
    ax.apply_aspect()
    boxes = [x.get_window_extent().expanded(1.4, 2) for x in ax.texts if x.get_text()]
    corners = [box.transformed(ax.transData.inverted()).extents for box in boxes]
    return np.array([shapely.box(*each) for each in corners], object)


def _stretches(scene: Scene, row: int, found: list[Ints], side: int) -> Geometries:
    return scene.travelled(row, found[side]) if scene.is_track(side) else scene.shapes[:0]


def _times(
    scene: Scene,
    ax: Axes,
    style: Style,
    row: int,
    paths: Geometries,
    side: int,
    others: Geometries,
) -> None:
    colour, times = PARTNERS[side], [scene.labels.table[x].iloc[row] for x in ("start", "end")]
    look = Look("none", colour, 0, colour, 3, 5.5, 2.5)
    ends = shapely.get_coordinates(paths)[[0, -1]]
    draw(ax, np.append(paths, shapely.points(ends)), look)
    said = [time_text(time) for time in times]
    if hasattr(times[0], "date"):
        said = [x[11:19] if times[0].date() == times[1].date() else x[5:16] for x in said]
    if np.ptp(ends, axis=0).max() < ax.viewLim.width / 20:  # it hardly moved
        ends, said = ends[:1], [" – ".join(dict.fromkeys(said))]
    # Beside the track, on the side away from the other object.
    upright = np.ptp(ends[:, 1]) * float(ax.get_aspect()) > np.ptp(ends[:, 0])
    theirs = shapely.get_coordinates(others)[[0, -1]] if len(others) else ends
    away = ends.mean(axis=0) - theirs.mean(axis=0)
    sign = np.sign(away[0 if upright else 1]) or (-1 if side else 1)
    across, up = (
        ("right" if sign < 0 else "left", "center")
        if upright
        else ("center", "top" if sign < 0 else "bottom")
    )
    for xy, label in zip(ends, said, strict=True):
        ax.annotate(
            label,
            tuple(xy),
            (7 * sign, 0) if upright else (0, 7 * sign),
            textcoords="offset points",
            ha=across,
            va=up,
            color=colour,
            fontsize=style.legend_size,
            path_effects=[withStroke(linewidth=2.5, foreground=style.paper)],
            zorder=6,
        ).set_in_layout(False)


def _arrows(ax: Axes, lines: Geometries, colour: ColorType) -> None:
    """Arrowheads at even steps along what is in view of some lines."""
    box = view(ax)
    step = longer_side(box) / 5
    lines = lines[(shapely.length(lines) > 0) & meeting(shapely.bounds(lines), box)]
    for part in shapely.get_parts(shapely.clip_by_rect(lines, *box))[:50]:
        count = int(np.clip(part.length / step, 1, 12))
        for along in (np.arange(count) + 0.5) * part.length / count:
            ends = shapely.line_interpolate_point(part, [max(along - step / 100, 0), along])
            tail, head = map(tuple, shapely.get_coordinates(ends))
            shaft = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "lw": 0}
            arrow = ax.annotate("", head, tail, arrowprops=shaft | {"mutation_scale": 20})
            arrow.set(in_layout=False, zorder=2.6)
