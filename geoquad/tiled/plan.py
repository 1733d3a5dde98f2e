"""What every task is told: the question, and the choices that were made for the whole layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj import CRS

from geoquad._arrays import Floats, Ints
from geoquad.layer.pairing import Choices, LayerPair, paired
from geoquad.layer.report import Report
from geoquad.options import Options
from geoquad.tiled.ingest import ROW, Side
from geoquad.tiled.scratch import Piece, load

# From rows, and the tiles, to `(2, k)` positions of rows and of the tiles that need them.
Route = Callable[[pa.Table, Floats], Ints]
Reach = Callable[[pa.Table, Floats], Floats]


@dataclass(frozen=True)
class Tiling:
    """How a question is answered in tiles. It is all that a run knows of the question."""

    schema: Callable[["TiledPlan"], pa.Schema]  # of the result
    json_columns: Callable[["TiledPlan"], set[str]]  # those of the result that hold JSON text
    route: Route  # for left rows
    # Each gives its `parts` of the result. `answer` may leave rows that are `shared` with other
    # tiles, for `merge_shared` to finish in their `owner_tiles`.
    answer: Callable[..., dict[str, Any]]
    merge_shared: Callable[..., dict[str, Any]]
    # From left rows, and the tiles, to rows of a tile and a box in which it needs right rows. By
    # default that is the tile itself.
    reach: Reach | None = None
    keeps_rows: bool = False  # the result has every left row, under its index
    totals: tuple[str, ...] = ()  # counts that `answer` gives, to add up for the description


@dataclass(frozen=True)
class TiledPlan:
    tiling: Tiling = field(repr=False)
    options: Options
    sides: tuple[Side, ...] = field(repr=False)  # left and right, even if they are one
    alone: bool
    choices: Choices | None = None  # once the sources are surveyed

    @property
    def crs(self) -> CRS | None:
        return self.sides[0].crs

    @property
    def wraps(self) -> bool:
        return bool(self.choices and self.choices.wraps)

    def rows(self, k: int, pieces: Sequence[Piece]) -> pa.Table:
        """One side's rows in a tile, in the order of the source."""
        if not pieces:
            return self.sides[k].no_rows()
        table = load(pieces)
        rows = table[ROW].to_numpy()
        return table if (np.diff(rows) > 0).all() else table.take(np.argsort(rows))

    def layers(self, left: pa.Table, right: pa.Table) -> LayerPair:
        """The survey has brought both sides to one CRS."""
        assert self.choices
        layers = [self.sides[0].layer(left)]
        if not self.alone:
            layers.append(replace(self.sides[1].layer(right), crs=self.crs))
        shapes = [each.shapes(self.options.rules, self.crs, self.options.pool) for each in layers]
        return paired(shapes, self.choices, Report(), self.options)
