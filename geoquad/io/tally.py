"""Features that one message is about, counted over any number of batches."""

import re
from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from geoquad.errors import counted, first_few

NAMED = 6  # one more than a message lists, so that it knows when to say "..."

# What readers and analyses alike say of invalid features.
REPAIRED = "repaired {number} invalid feature{s} ({ids})"
SKIPPED = "skipped {number} invalid feature{s} ({ids})"
IMPOSSIBLE = "skipped {counted} with impossible coordinates ({ids}): {example}"
NONE_POSSIBLE = "no feature has possible coordinates: {example}. Check the CRS."

Kind = TypeVar("Kind", bound=Hashable)


class Count(NamedTuple):
    number: int
    first: list[str]  # the names of the first few
    example: str = ""  # words on the very first

    def worded(self, text: str, **more: str) -> str:
        """`text` with its fields filled in. Other braces stay: they may be in a user's name."""
        features, ids = counted(self.number, "feature"), first_few(self.first)
        more |= {
            "number": f"{self.number:,}",
            "s": "" if self.number == 1 else "s",
            "counted": features,
            "rows": counted(self.number, "row"),
            "ids": ids,
            "features": f"{features} ({ids})",
            "example": self.example,
        }
        return re.sub(r"\{(\w+)\}", lambda found: more.get(found[1], found[0]), text)


class Tally(Generic[Kind]):
    def __init__(self) -> None:
        self.counts: dict[Kind, Count] = {}

    def count(self, kind: Kind, new: Count) -> None:
        old = self.counts.get(kind, new._replace(number=0, first=[]))
        first = [*old.first, *new.first][:NAMED]
        self.counts[kind] = Count(old.number + new.number, first, old.example)

    def merge(self, other: "Tally[Kind]") -> None:
        for kind, count in other.counts.items():
            self.count(kind, count)

    def add(
        self: "Tally[str]", message: str, features: Sequence[object], example: str = ""
    ) -> None:
        """`message` is as in `Count.worded`. The first `example` that is given stays."""
        if len(features):
            self.count(message, Count(len(features), [*map(str, features[:NAMED])], example))

    def messages(self: "Tally[str]") -> list[str]:
        """One for each wording. The tally is then empty."""
        counts, self.counts = self.counts, {}
        return [count.worded(message) for message, count in counts.items()]
