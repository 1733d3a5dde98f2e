"""Which pieces of features are too small to count."""

from typing import NamedTuple

import numpy as np

from geoquad._arrays import Floats, Ints, Mask
from geoquad.errors import OptionError
from geoquad.layer.indexed import IndexedLayer
from geoquad.layer.pairing import LayerPair
from geoquad.options import amount

SLACK = 1 - 1e-9  # a piece that is just at a threshold counts, however it was rounded


class Thresholds(NamedTuple):
    min_area: float  # of a piece of a polygon
    min_share: float  # of its feature's area, length or points

    @classmethod
    def checked(cls, min_area: float, min_share: float) -> "Thresholds":
        if amount("min_share", min_share) > 1:
            raise OptionError(
                f"min_share must be from 0 to 1, not {min_share!r}. For 5%, give 0.05."
            )
        return cls(amount("min_area", min_area), float(min_share))

    def are_met(self, layers: LayerPair, layer: IndexedLayer, feature: Ints, size: Floats) -> Mask:
        """For pieces of some features of a layer."""
        least = np.where(layer.dimensions[feature] == 2, self.min_area, 0)
        if self.min_share:
            least = np.maximum(least, self.min_share * layers.whole_sizes(layer, feature))
        return size >= least * SLACK
