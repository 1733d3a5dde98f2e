"""Colours and sizes: those of Matplotlib's style where the user has set them, and else our own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, ListedColormap, is_color_like, to_hex
from matplotlib.font_manager import FontProperties

from geoquad.errors import OptionError
from geoquad.viz.colours import LAYERS, PLAIN, Palette, is_dark, mixed

NARROW = 360  # points: five inches, more than a journal's column
QUALITATIVE = 20  # a colour map of no more colours is a list of them, and not a ramp


def setting(name: Any, own: Any) -> Any:
    return own if rcParams[name] == rcParamsDefault[name] else rcParams[name]


@dataclass(frozen=True)
class Style:
    narrow: bool
    paper: str
    ink: str

    @classmethod
    def of(cls, ax: Axes, width: float) -> "Style":
        paper = ax.get_facecolor() if np.ravel(ax.get_facecolor())[3] else "white"
        return cls(width < NARROW, to_hex(paper), to_hex(rcParams["text.color"]))

    def tone(self, share: float) -> str:
        return mixed(self.paper, self.ink, share)

    @property
    def plain(self) -> str:
        return self.tone(0.25) if is_dark(self.paper) else PLAIN

    def layer(self, side: int) -> tuple[str, str]:
        """The fill and the edge of a source."""
        if not is_dark(self.paper):
            return LAYERS[side]
        return mixed(self.paper, LAYERS[side][1], 0.2), mixed(self.paper, LAYERS[side][1], 0.5)

    @property
    def title_size(self) -> float:
        return _points(setting("axes.titlesize", "small" if self.narrow else "large"))

    @property
    def legend_size(self) -> float:
        return _points(setting("legend.fontsize", self._relative(0.65 if self.narrow else 0.9)))

    @property
    def note_size(self) -> float:
        return _points(setting("xtick.labelsize", self._relative(0.6 if self.narrow else 0.8)))

    def _relative(self, share: float) -> float:
        """A style's small font is taken to be chosen for its figure, and is not shrunk as far."""
        return float(max(share * rcParams["font.size"], min(rcParams["font.size"], 6)))


def _points(size: Any) -> float:
    return float(FontProperties(size=size).get_size_in_points())


def palette(cmap: Any) -> Palette:
    """From the user's `cmap`, or else from the style's colour map and cycle."""
    given = None if cmap is None else _colour_map(cmap)

    def colours(count: int, ordered: bool) -> list[str] | None:
        chosen = given
        if chosen is None and ordered and setting("image.cmap", None):
            chosen = _colour_map(rcParams["image.cmap"])
        elif chosen is None and not ordered and setting("axes.prop_cycle", None):
            cycle = rcParams["axes.prop_cycle"].by_key().get("color", [])
            chosen = ListedColormap(cycle) if len(cycle) >= count > 0 else None
        if chosen is None:
            return None
        if not ordered and count <= chosen.N <= QUALITATIVE:
            return [to_hex(chosen(k)) for k in range(count)]
        return [to_hex(chosen(x)) for x in (np.linspace(0, 1, count) if count > 1 else [0.6])]

    return colours


def _colour_map(cmap: Any) -> Colormap:
    if isinstance(cmap, Colormap):
        return cmap
    if isinstance(cmap, str) and cmap in colormaps:
        return colormaps[cmap]
    if isinstance(cmap, list | tuple) and cmap and all(map(is_color_like, cmap)):
        return ListedColormap([*cmap])
    raise OptionError(
        f'cmap must be a Matplotlib colour map, its name, such as "viridis", or a list of colours, '
        f"not {cmap!r}."
    )
