"""The frame of a map, with a scale bar under it or else coordinates."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from geoquad._arrays import Floats
from geoquad.crs.identify import half_turn, is_lonlat
from geoquad.viz.figure.style import Style, setting
from geoquad.viz.formatting import number
from geoquad.viz.scene import Scene

BAR = 0.25  # of the map's width, at most


class ScaleBar(AnchoredSizeBar):
    """Outside the frame, where it hides nothing. It takes a new length at each zoom."""

    def __init__(self, ax: Axes, metres: float, style: Style) -> None:
        super().__init__(
            *(ax.transData, 1, "", "upper right"),
            bbox_to_anchor=(1, 0),
            bbox_transform=ax.transAxes,
            fontproperties=FontProperties(size=style.note_size),
            color=style.ink,
            frameon=False,
            borderpad=0,
            pad=0.6,
            sep=2,
        )
        self._metres = metres
        self.fit(ax)
        ax.callbacks.connect("xlim_changed", self.fit)

    def fit(self, ax: Axes) -> None:
        longest = abs(ax.viewLim.width) * self._metres * BAR
        lengths = np.array([1, 2, 5]) * 10 ** np.floor(np.log10(longest))
        length = lengths[lengths <= longest * 1.01].max()
        self.size_bar.get_children()[0].set(width=length / self._metres)
        self.txt_label.set_text(
            f"{number(length / 1000)} km" if length >= 1000 else f"{number(length)} m"
        )


def frame(scene: Scene, ax: Axes, box: Floats, style: Style) -> bool:
    """Set the view. Says whether it has a scale bar."""
    ax.set(xlim=box[::2], ylim=box[1::2], aspect=scene.aspect(box), axisbelow=True)
    for spine in ax.spines.values():
        spine.set_color(setting("axes.edgecolor", style.tone(0.22)))
        spine.set_linewidth(setting("axes.linewidth", 0.6))
    if (metres := scene.metres(box)) is not None:
        ax.set(xticks=[], yticks=[])
        ax.add_artist(ScaleBar(ax, metres, style)).set_clip_on(False)
        return True
    colour = setting("xtick.color", style.tone(0.6))
    ax.tick_params(colors=colour, labelsize=style.note_size, length=2, width=0.5, pad=2)
    ax.locator_params(nbins=4 if style.narrow else 7)
    if is_lonlat(scene.crs) and half_turn(scene.crs) == 180:
        ax.xaxis.set_major_formatter(_longitude)
        ax.yaxis.set_major_formatter(_latitude)
    return False


def _longitude(x: float, _: object) -> str:
    return _degrees((x + 180) % 360 - 180, "EW")


def _latitude(y: float, _: object) -> str:
    return _degrees(y, "NS") if abs(y) <= 90 else ""


def _degrees(value: float, letters: str) -> str:
    return f"{abs(value):g}°{letters[int(value < 0)] if value % 180 else ''}"
