"""Colours and sizes: those of Matplotlib's style where the user has set them, and else our own."""

from dataclasses import dataclass
from typing import Any

from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgba
from matplotlib.font_manager import FontProperties

from geoquad.viz.colours import LAYERS, PLAIN, is_dark, mixed

NARROW = 360  # points: five inches, more than a journal's column


def setting(name: Any, own: Any) -> Any:
    return own if rcParams[name] == rcParamsDefault[name] else rcParams[name]


def paper_of(ax: Axes | None) -> str:
    """The colour behind a map on these axes, or on new ones."""
    paper = to_rgba(rcParams["axes.facecolor"] if ax is None else ax.get_facecolor())
    return to_hex(paper if paper[3] else "white")


def plain_on(paper: str) -> str:
    """For the rows where nothing was found."""
    return mixed(paper, "#ffffff", 0.25) if is_dark(paper) else PLAIN


@dataclass(frozen=True)
class Style:
    narrow: bool
    paper: str
    ink: str

    @classmethod
    def of(cls, ax: Axes, width: float) -> "Style":
        return cls(width < NARROW, paper_of(ax), to_hex(rcParams["text.color"]))

    def tone(self, share: float) -> str:
        return mixed(self.paper, self.ink, share)

    @property
    def plain(self) -> str:
        return plain_on(self.paper)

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


def _points(size: float | str) -> float:
    return float(FontProperties(size=size).get_size_in_points())
