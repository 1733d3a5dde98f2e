"""The colours of classes: from the user's `cmap`, or else from the style's map and cycle."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.colors import Colormap, LinearSegmentedColormap, is_color_like, to_hex, to_rgb
from matplotlib.typing import ColorType

from geoquad._arrays import Floats
from geoquad.errors import OptionError, counted
from geoquad.viz.colours import LONGEST_LABEL, Palette, is_dark
from geoquad.viz.figure.style import plain_on, setting
from geoquad.viz.formatting import text

QUALITATIVE = 20  # a colour map of no more colours is a list of them, and not a ramp
# The least distances in RGB, from 0 to 1, at which a thin line is still told from them.
FROM_PAPER, FROM_PLAIN = 0.24, 0.15

ColourMap = str | Colormap | Sequence[ColorType] | Mapping[Any, ColorType] | None


def palette(cmap: ColourMap, paper: str) -> Palette:
    if cmap is None:
        return Palette(partial(_of_style, paper), dark=is_dark(paper))
    if isinstance(cmap, Mapping) and cmap and all(map(is_color_like, cmap.values())):
        return Palette(named={text(key, LONGEST_LABEL): to_hex(x) for key, x in cmap.items()})
    if isinstance(cmap, str) and cmap in colormaps:
        cmap = colormaps[cmap]
    if isinstance(cmap, Colormap) and cmap.N > QUALITATIVE:
        return Palette(lambda classes, _: _along(cmap, _visible(cmap, paper), len(classes)))
    colours = [cmap(k) for k in range(cmap.N)] if isinstance(cmap, Colormap) else cmap
    if isinstance(colours, list | tuple) and colours and all(map(is_color_like, colours)):
        return Palette(partial(_of_list, [*map(to_hex, colours)]))
    raise OptionError(
        'cmap must be a Matplotlib colour map, its name, such as "viridis", a list of colours, or '
        f"a dict with a colour for each class, not {cmap!r}."
    )


def _of_list(colours: list[str], classes: list[int], ordered: bool) -> list[str]:
    count = len(classes)
    if count <= len(colours):
        places = np.linspace(0, len(colours) - 1, count).round() if ordered else range(count)
        return [colours[int(k)] for k in places]
    if ordered and len(colours) > 1:
        return _along(LinearSegmentedColormap.from_list("", colours), (0, 1), count)
    raise OptionError(
        f"cmap has {counted(len(colours), 'colour')}, for {count} classes. Give one to each class."
    )


def _of_style(paper: str, classes: list[int], ordered: bool) -> list[str] | None:
    if not ordered:
        if not setting("axes.prop_cycle", None):
            return None
        cycle = rcParams["axes.prop_cycle"].by_key().get("color", [])
        if len(classes) <= len(cycle):
            # A class keeps its place, and so its colour from map to map, if the cycle has room.
            places = classes if max(classes, default=0) < len(cycle) else range(len(classes))
            return [to_hex(cycle[k]) for k in places]
    if not setting("image.cmap", None):
        return None
    ramp = colormaps.get_cmap(rcParams["image.cmap"])
    # More goes further from the paper: in "grayscale", the most would be white.
    start, end = _distances(ramp(np.array([0.0, 1.0])), paper)
    ramp = ramp.reversed() if end < FROM_PAPER < start else ramp
    return _along(ramp, _visible(ramp, paper), len(classes))


def _visible(ramp: Colormap, paper: str) -> tuple[float, float]:
    """The stretch of a ramp without an end that looks like the paper, or like nothing found."""
    places = np.linspace(0, 1, 101)
    colours = ramp(places)
    clear = _distances(colours, paper) > FROM_PAPER
    usable = places[clear & (_distances(colours, plain_on(paper)) > FROM_PLAIN)]
    return (usable[0], usable[-1]) if len(usable) > len(places) / 2 else (0, 1)


def _distances(colours: Floats, other: str) -> Floats:
    return np.asarray(np.linalg.norm(colours[:, :3] - to_rgb(other), axis=1))


def _along(ramp: Colormap, ends: tuple[float, float], count: int) -> list[str]:
    return [to_hex(ramp(x)) for x in (np.linspace(*ends, count) if count != 1 else [0.6])]
