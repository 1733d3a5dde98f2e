"""How a question splits. The runners know these kinds, and never a question by name."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from geoquad._arrays import Floats, Ints
from geoquad.engine.join import candidate_pairs
from geoquad.layer.layer import Layer
from geoquad.layer.pairing import LayerPair
from geoquad.results.result import Result

Part = TypeVar("Part")


@dataclass(frozen=True, kw_only=True)
class Plan:
    lead: int = 0  # the side whose order the result's rows are in
    keeps_rows: bool = False  # a feature of that side has a row even if it meets nothing
    reach: float = 0.0  # how many metres apart two features may be and still matter to each other
    # Batches of `(2, k)` positions, among which are all the pairs that matter.
    partners: Callable[[LayerPair], Iterable[Ints]] = candidate_pairs
    needs_extent: bool = False  # `Choices.extent` must be the whole one from the first batch
    pairwise: bool = False  # each row depends on only one pair
    unites_piles: bool = False  # its work on a pile grows with the features, and not their pairs
    # If only the nearest matter: how many metres out each leading feature has found all of those,
    # or infinity. Tiles ask further out until they are sure.
    horizon: Callable[[LayerPair], Floats] | None = None

    @property
    def lists_pairs(self) -> bool:
        """Whether its memory grows with the pairs of features that are within reach."""
        return not (self.horizon or self.unites_piles)

    @property
    def search_radius(self) -> float:
        """Without a horizon, an infinite `reach` only says that every feature must be seen."""
        return self.reach if self.horizon or math.isfinite(self.reach) else 0.0

    def needs_all(self, side: int) -> bool:
        """Whether the features on a side matter however far they are from the other's."""
        return self.reach == math.inf or (self.keeps_rows and self.lead == side)


@dataclass(frozen=True)
class Rows(Plan):
    """The rows of a leading feature depend only on itself and its partners."""

    compute: Callable[[LayerPair], Result]
    in_turn: tuple["Rows", ...] = ()  # if the rows come in blocks, a plan for each
    takes_pieces: bool = False  # `compute` heeds `LayerPair.pieces`


@dataclass(frozen=True)
class Neighbours(Rows):
    """The same within one source. `compute` gives only the rows that `LayerPair.wanted` allows."""


@dataclass(frozen=True)
class Totals(Plan, Generic[Part]):
    """Each feature of the other side adds a part to the leading features that it meets.

    Of one source, each feature adds a part to a result that has other rows altogether.
    """

    compute: Callable[[LayerPair], Part]
    combine: Callable[[Sequence[Part]], Part]
    finish: Callable[[LayerPair, Layer, Part], Result]  # the rows of some leading features
    shrinks: bool = True  # combined parts are smaller, so it pays to combine them on the way

    def whole(self, layers: LayerPair) -> Result:
        """For leading features that have all their partners beside them."""
        return self.finish(layers, layers.distinct[self.lead].source, self.compute(layers))
