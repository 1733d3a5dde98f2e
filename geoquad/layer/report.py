"""What was wrong with the features, added up over any number of batches, and said once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from geoquad._arrays import Ints, Mask
from geoquad.errors import CRSError, GeometryError, first_few, warn
from geoquad.io.dataset import SKIP
from geoquad.io.tally import IMPOSSIBLE, NONE_POSSIBLE, REPAIRED, SKIPPED, Count, Tally
from geoquad.options import Question

if TYPE_CHECKING:
    from geoquad.layer.layer import Layer


class Fault(NamedTuple):
    """The features of a layer that have one kind of fault, by position."""

    rows: Ints
    detail: str = ""  # words on the first of them

    def among(self, places: Ints) -> Fault:
        """For some of the layer: `places` has each feature's position in that, or -1."""
        rows = places[self.rows]
        return self._replace(rows=rows[rows >= 0])


class Note(Protocol):
    def __call__(self, kind: str, which: Mask, detail: str | Callable[[int], str] = "") -> None:
        """Record a fault. `detail` has, or gives, words on the first feature that has it."""


ERRORS = {
    "not finite": (
        GeometryError,
        "feature {ids} has a coordinate that is NaN or infinite. Fix or remove it, or {skip}.",
    ),
    "out of range": (CRSError, "feature {first} has {example}"),
    "long edge": (
        GeometryError,
        "feature {ids} has an edge over 180° wide, which may be meant to cross the antimeridian. "
        "Give --antimeridian cross to go the short way, or --antimeridian as_drawn to go the long "
        "way round (antimeridian= in Python).",
    ),
    "no transform": (CRSError, "{example}."),
    "off the map": (
        CRSError,
        "feature {ids} {example}. Clip the source to the area of interest, or bring the other "
        "source to its CRS, as swapping the two does.",
    ),
    "refused": (
        GeometryError,
        "feature {first} is invalid: {example} ({number} invalid in all). Fix it, or {allow}.",
    ),
    "wrong type": (
        GeometryError,
        "{question} needs {needed} here, but feature {first} is a {example} ({number} such in "
        "all). {cure}",
    ),
}
INVALID = {"invalid": REPAIRED, "left out": SKIPPED}
WARNINGS = {
    "impossible": f"{IMPOSSIBLE}.",
    "open ring": "closed the open rings of {features}.",
    "rough datum": "{example}.",
    "mixed": "{question} uses only the parts of highest dimension in {number} mixed "
    "collection{s} ({ids})",
}
COUNTED = "features", "repaired", "skipped"  # in a result's description


@dataclass
class Report:
    """Faults are kept by their kind and side, and a question's own warnings by their text."""

    faults: Tally[tuple[str, int]] = field(default_factory=Tally)
    warnings: Tally[str] = field(default_factory=Tally)
    counts: Counter[str] = field(default_factory=Counter)
    # On layers that are held beside the two, by name. Every batch has the same, so they count once.
    further: dict[str, Report] = field(default_factory=dict)
    # Faults that several batches may find, by kind, side and row number; with the feature's name.
    shared: dict[tuple[str, int, int], str] = field(default_factory=dict)

    def add(self, kind: str, side: int, layer: Layer, fault: Fault) -> None:
        if len(fault.rows) and (kind in COUNTED or kind not in layer.warned):
            self.faults.count((kind, side), layer.counted(*fault))

    def add_once(self, kind: str, side: int, layer: Layer, rows: Ints) -> None:
        if kind in COUNTED or kind not in layer.warned:
            for row, name in zip(layer.row_numbers[rows], layer.ids(rows).as_pandas, strict=True):
                self.shared[kind, side, int(row)] = str(name)

    def settle(self) -> None:
        """Count the shared faults, once all batches are merged."""
        for (kind, side, _), name in sorted(self.shared.items()):
            self.faults.count((kind, side), Count(1, [name]))
        self.shared = {}

    def say(self, message: str) -> None:
        """Warn once, however many batches have cause to."""
        self.warnings.count(message, Count(0, []))

    def merge(self, other: Report) -> None:
        self.faults.merge(other.faults)
        self.warnings.merge(other.warnings)
        self.counts.update(other.counts)
        self.further |= other.further
        self.shared |= other.shared

    def total(self, kind: str) -> int:
        own = sum(count.number for _, count in self._of(kind))
        return own + sum(report.total(kind) for report in self.further.values())

    @property
    def has_errors(self) -> bool:
        return any(kind in ERRORS for kind, _ in self.faults.counts)

    def refuse(self, names: Sequence[str], question: Question) -> None:
        """Raise for the first kind of error. `names` are the layers'."""
        for kind, (error, text) in ERRORS.items():
            for side, count in self._of(kind):
                raise error(_worded(text, names, side, count, question))
        for side, count in self._of("impossible"):
            if count.number >= self.faults.counts["present", side].number:
                raise CRSError(_worded(NONE_POSSIBLE, names, side, count, question))

    def warn(self, names: Sequence[str], question: Question) -> None:
        notes = []
        for kind, text in () if question.rules.lists_invalid else INVALID.items():
            for side, count in self._of(kind):
                notes.append(_worded(text, names, side, count, question))
                if gone := self.faults.counts.get(("no area", side)):
                    notes[-1] += f", and skipped {gone.number:,} that had no area"
                    notes[-1] += f" ({first_few(gone.first)})"
        if notes:
            warn("; ".join(notes))
        for kind, text in WARNINGS.items():
            for side, count in self._of(kind):
                if kind != "impossible" or not question.rules.lists_invalid:
                    warn(_worded(text, names, side, count, question))
        for name, report in self.further.items():
            report.warn([names[0], name], question)
        for message in sorted(self.warnings.messages()):
            warn(message)

    def _of(self, kind: str) -> list[tuple[int, Count]]:
        counts = self.faults.counts
        return [(side, counts[kind, side]) for side in (0, 1) if (kind, side) in counts]


def _worded(text: str, names: Sequence[str], side: int, count: Count, question: Question) -> str:
    allow = "give --invalid repair or skip (invalid= in Python)"
    least = question.least_dimensions and question.least_dimensions[side]
    said = count.worded(
        text,
        first=count.first[0],
        question=question.name,
        cure=question.cure,
        skip=SKIP,
        allow=allow if question.rules.on_globe else "leave out make_valid=False",
        needed="polygons" if least == 2 else "polygons or lines",
    )
    return f"{names[side]}: {said}"
