"""Features that one message is about, counted over any number of batches."""

from collections.abc import Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

from geoquad.errors import counted, first_few

NAMED = 6  # one more than a message lists, so that it knows when to say "..."

Kind = TypeVar("Kind", bound=Hashable)


class Count(NamedTuple):
    number: int
    first: list[str]  # the names of the first few
    example: str = ""  # words on the very first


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
        """`message` may hold `{features}`, `{rows}`, and `{example}`, for the first one given."""
        if len(features):
            self.count(message, Count(len(features), [*map(str, features[:NAMED])], example))

    def messages(self: "Tally[str]") -> list[str]:
        """One for each wording. The tally is then empty."""
        counts, self.counts = self.counts, {}
        return [
            message.replace("{features}", f"{counted(x.number, 'feature')} ({first_few(x.first)})")
            .replace("{rows}", counted(x.number, "row"))
            .replace("{example}", x.example)
            for message, x in counts.items()
        ]
