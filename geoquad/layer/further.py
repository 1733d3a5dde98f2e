"""Several sources on the right side of one call. The largest may stream; the others are held."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from geoquad._arrays import Floats
from geoquad.crs.identify import same_crs
from geoquad.crs.range import extent_of
from geoquad.io.scan import Scan
from geoquad.layer.batches import FEATURE_BYTES, least_memory
from geoquad.layer.layer import Layer
from geoquad.layer.open import Source, check_crs, open_layers, source_of
from geoquad.layer.pairing import LayerPair, must_wrap, paired, right_side
from geoquad.layer.report import Report
from geoquad.options import Options


@dataclass(frozen=True)
class RightLayers:
    """By name. One of them is the right layer of the pair that a runner makes."""

    held: dict[str, Layer | None]  # None stands for that one
    left_extent: Floats | None  # None if the left source streams
    options: Options

    def needs_extent(self, left: Layer) -> bool:
        """Whether any is reprojected, which is done only near the left layer."""
        return any(x is not None and not same_crs(x.crs, left.crs) for x in self.held.values())

    def pairs(self, layers: LayerPair) -> dict[str, LayerPair]:
        """The left layer beside each of them. Their faults go in the report of `layers`."""
        options, crs = replace(self.options, pool=layers.pool), layers.crs
        extent = layers.choices.extent if self.left_extent is None else self.left_extent
        sides, extents = dict.fromkeys(self.held, layers.right), [layers.choices.extent]
        for label, layer in self.held.items():
            if layer is not None:
                report = layers.report.further[layer.name] = Report()
                sides[label], near = right_side(layer, crs, extent, report, options)
                report.refuse([layers.left.source.name, layer.name], options.question)
                extents.append(near.extent)
        extents += [layers.left.extent, layers.right.extent]  # a batch may lie past the first rows
        choices = replace(layers.choices, wraps=must_wrap(extent_of(np.array(extents)), crs))
        return {
            label: paired([layers.left, side], choices, layers.report, options)
            for label, side in sides.items()
        }


def open_several(
    left: Source, rights: Mapping[str, Source], options: Options, streams: Sequence[int]
) -> tuple[list[Layer], RightLayers]:
    """The two layers for a runner, as `open_layers` gives them; and all the right ones."""
    unread: dict[str, Layer | Scan] = {}
    for label, right in rights.items():
        question = replace(options.question, roles=(options.question.roles[0], label))
        source = source_of([left, right], 1, replace(options, question=question))
        if any(source.name == other.name for other in unread.values()):  # layers of one file
            source = replace(source, name=f"{source.name} ({label})")
        unread[label] = source
    largest = max(unread, key=lambda label: _size(unread[label]))
    placed = replace(options, crs=None)  # by now, each source that needed it has it
    both = open_layers([source_of([left, left], 0, options), unread[largest]], placed, streams)
    held = {
        label: None if label == largest else open_layers([both[0], source], placed)[1]
        for label, source in unread.items()
    }
    check_crs([*both, *(layer for layer in held.values() if layer is not None)], options)
    extent = None
    if not both[0].passes:
        extent = both[0].shapes(options.rules, both[0].crs, options.pool).extent
    return both, RightLayers(held, extent, options)


def _size(source: Layer | Scan) -> int:
    return least_memory(source.size()) if isinstance(source, Scan) else FEATURE_BYTES * len(source)
