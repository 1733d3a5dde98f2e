"""What every task is told: the question, and the choices that were made for the whole layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from geoquad.engine.overlaps.rows import OverlapOptions
from geoquad.geometry.measure.rulers import Ruler
from geoquad.layer.prepare import Layers, part_of
from geoquad.layer.ruler import choose_ruler
from geoquad.layer.source import Source
from geoquad.options import gather
from geoquad.tiled.ingest import ROW, Side
from geoquad.tiled.scratch import Piece, load


@dataclass(frozen=True)
class Plan:
    question: str
    wanted: OverlapOptions
    keep: str = "all"
    by: Any = None
    sides: tuple[Side, ...] = field(default=(), repr=False)  # left and right, even if they are one
    alone: bool = False
    measure: str = "auto"
    invalid: Any = "repair"
    threads: int = field(default=1, repr=False)
    extent: tuple[float, ...] = ()
    fold: bool = False
    dimensions: tuple[int, ...] = ()  # those found among the left features

    @property
    def crs(self) -> Any:
        return self.sides[0].crs

    def ruler(self) -> Ruler:
        return _ruler(self.crs, self.extent, self.measure, self.sides[0].name)

    def rows(self, k: int, pieces: Sequence[Piece]) -> Any:
        """One side's rows in a tile, in the order of the source."""
        if not pieces:
            return self.sides[k].no_rows()
        table = load(pieces)
        rows = table[ROW].to_numpy()
        return table if (np.diff(rows) > 0).all() else table.take(np.argsort(rows))

    def layers(self, left: Any, right: Any) -> Layers:
        first = self.sides[0].source(left)
        second: Source = self.sides[1].source(right, first.geometries if self.alone else None)
        options = gather({"invalid": self.invalid, "threads": self.threads, "progress": False})
        return part_of((first, second), self.alone, options, self.ruler(), self.fold)


@lru_cache(maxsize=4)
def _ruler(crs: Any, extent: tuple[float, ...], measure: str, name: str) -> Ruler:
    return choose_ruler(crs, np.array(extent), measure, name)
