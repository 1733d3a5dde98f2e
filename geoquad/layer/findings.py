"""What inspection finds in a batch of features, and what is said of it once all batches are in."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from geoquad.errors import CRSError, GeometryError, first_few, warn
from geoquad.io.dataset import SKIP
from geoquad.options import Options

MOST_IDS = 6  # a message lists five, and shows that there are more
Note = Callable[
    ..., None
]  # takes a kind, which features, and a function from the first to a detail


class Finding(NamedTuple):
    """Some features of one kind, in plain values that JSON can hold."""

    kind: str
    side: int
    number: int
    ids: list[str]  # of the first few
    detail: Any = ""  # words on the first of them


ERRORS = {
    "not finite": (
        GeometryError,
        "feature {ids} has a coordinate that is NaN or infinite. Mend or remove it, or {skip}.",
    ),
    "out of range": (CRSError, "feature {first} has {detail}"),
    "long edge": (
        GeometryError,
        "feature {ids} has an edge over 180° wide, which may be meant to cross the antimeridian. "
        "Give --antimeridian cross to go the short way, or --antimeridian as_drawn to go the long "
        "way round (antimeridian= in Python).",
    ),
    "no transform": (CRSError, "{detail}."),
    "undrawable": (
        CRSError,
        "feature {ids} {detail}. Clip the source to the area of interest, or bring the other "
        "source to its CRS, as swapping the two does.",
    ),
    "refused": (
        GeometryError,
        "feature {first} is invalid: {detail} ({number:,} invalid in all). Mend it, or {allow}.",
    ),
    "wrong type": (
        GeometryError,
        "{question} needs {detail[0]} here, but feature {first} is a {detail[1]} ({number:,} such "
        "in all). {cure}",
    ),
}
WARNINGS = {
    "impossible": "skipped {number:,} feature{s} with impossible coordinates ({ids}): {detail}.",
    "open ring": "closed the open rings of {number:,} feature{s} ({ids}).",
    "rough datum": "{detail}.",
    "mixed": "{question} uses only the parts of highest dimension in {number:,} mixed "
    "collection{s} ({ids})",
}


def merged(findings: Iterable[Finding]) -> dict[tuple[str, int], Finding]:
    """One finding for each kind and side."""
    totals: dict[tuple[str, int], Finding] = {}
    for new in findings:
        if (old := totals.setdefault(new[:2], new)) is not new:
            ids = (old.ids + new.ids)[:MOST_IDS]
            totals[new[:2]] = old._replace(number=old.number + new.number, ids=ids)
    return totals


class Findings:
    """The findings of a whole run, and words for them."""

    def __init__(self, findings: Iterable[Finding], names: Sequence[str], options: Options) -> None:
        self.totals, self.names, self.options = merged(findings), names, options
        allow = "give --invalid repair or skip (invalid= in Python)"
        if options.question.as_geopandas:
            allow = "leave out make_valid=False"
        self.context = {
            "question": options.question.name,
            "allow": allow,
            "skip": SKIP,
            "cure": options.question.cure,
        }

    def count(self, kind: str) -> int:
        return sum(finding.number for finding in self._of(kind))

    def refuse(self) -> None:
        for kind, (error, text) in ERRORS.items():
            for finding in self._of(kind):
                raise error(self._worded(text, finding))
        for finding in self._of("impossible"):
            if ("placed", finding.side) not in self.totals:
                text = "no feature has possible coordinates: {detail}. Check the CRS."
                raise CRSError(self._worded(text, finding))

    def warn(self) -> None:
        done = "repaired" if self.options.invalid == "repair" else "skipped"
        notes = []
        for finding in () if self.options.question.lists_invalid else self._of("invalid"):
            note = self._worded(done + " {number:,} invalid feature{s} ({ids})", finding)
            if done == "repaired" and (gone := self.totals.get(("no area", finding.side))):
                note += f", and skipped {gone.number:,} that had no area ({first_few(gone.ids)})"
            notes.append(note)
        if notes:
            warn("; ".join(notes))
        for kind, text in WARNINGS.items():
            for finding in self._of(kind):
                if kind != "impossible" or not self.options.question.lists_invalid:
                    warn(self._worded(text, finding))

    def _of(self, kind: str) -> list[Finding]:
        return [self.totals[key] for key in sorted(self.totals) if key[0] == kind]

    def _worded(self, text: str, finding: Finding) -> str:
        values = finding._asdict() | {"ids": first_few(finding.ids), "first": finding.ids[0]}
        said = text.format(**values, **self.context, s="" if finding.number == 1 else "s")
        return f"{self.names[finding.side]}: {said}"
