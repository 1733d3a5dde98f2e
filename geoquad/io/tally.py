"""Features that one message is about, counted over any number of batches."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from geoquad.errors import counted, first_few

NAMED = 6  # one more than a message lists, so that it knows when to say "..."


@dataclass
class _Count:
    example: str
    total: int = 0
    first: list[int] = field(default_factory=list)


class Tally:
    def __init__(self) -> None:
        self._counts: dict[str, _Count] = {}

    def add(self, words: str, positions: Sequence[int], example: str = "") -> None:
        """`words` may hold `{features}`, `{rows}`, and `{example}`, for the first one given."""
        if len(positions):
            count = self._counts.setdefault(words, _Count(example))
            count.total += len(positions)
            count.first += positions[: NAMED - len(count.first)]

    def messages(self) -> list[str]:
        """One for each wording. The tally is then empty."""
        counts, self._counts = self._counts, {}
        return [
            words.replace("{features}", f"{counted(x.total, 'feature')} ({first_few(x.first)})")
            .replace("{rows}", counted(x.total, "row"))
            .replace("{example}", x.example)
            for words, x in counts.items()
        ]
