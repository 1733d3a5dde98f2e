"""Tell of invalid features, whether a source was checked whole or a chunk at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from geoquad._arrays import Geometries
from geoquad.errors import GeometryError, counted, first_few, warn
from geoquad.geometry.repair import Repaired
from geoquad.layer.source import Source


class Tally(NamedTuple):
    """The invalid features among some rows, in plain values that JSON can hold."""

    invalid: int
    labels: list[str]  # of the first few
    gone: int  # those that nothing is left of
    gone_labels: list[str]
    reason: str  # the first one's, where it is to be raised


def tally(source: Source, given: Geometries, repaired_layers: Repaired, action: str) -> Tally:
    rows = np.flatnonzero(repaired_layers.invalid)
    if not len(rows):
        return Tally(0, [], 0, [], "")
    gone = rows[shapely.is_missing(repaired_layers.geometries[rows])]
    labels, gone_labels = ([*map(str, source.labels(some[:6]))] for some in (rows, gone))
    reason = shapely.is_valid_reason(given[rows[0]]) if action == "raise" else ""
    return Tally(len(rows), labels, len(gone), gone_labels, reason)


def report_invalid(sources: Sequence[tuple[str, Sequence[Tally]]], action: str) -> None:
    """One warning for all sources, or an error. Each comes as its name and its rows' tallies."""
    notes = []
    for name, tallies in sources:
        if not (found := [one for one in tallies if one.invalid]):
            continue
        count = sum(one.invalid for one in found)
        if action == "raise":
            raise GeometryError(
                f"{name}: feature {found[0].labels[0]} is invalid: {found[0].reason} "
                f"({count:,} invalid in all). Mend it, or set invalid to repair or skip."
            )
        done = "repaired" if action == "repair" else "skipped"
        labels = first_few(label for one in found for label in one.labels)
        note = f"{name}: {done} {counted(count, 'invalid feature')} ({labels})"
        if action == "repair" and (gone := sum(one.gone for one in found)):
            labels = first_few(label for one in found for label in one.gone_labels)
            note += f", and skipped {gone:,} that had no area ({labels})"
        notes.append(note)
    if notes:
        warn("; ".join(notes))
