"""What a writer is asked for, and what it has to say of the result."""

import gzip
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from geoquad._arrays import Mask
from geoquad.errors import WriteError, counted, first_few
from geoquad.io.dataset import Dataset
from geoquad.io.tally import Tally

GZIP_LEVEL = 6  # that of the gzip command; 9 takes several times as long for 1% less


def unwritten(cause: object) -> WriteError:
    return WriteError(f"it could not be written ({cause}). Check that the disk has room")


@dataclass(frozen=True)
class Job:
    path: Path  # where to write: a plain name in an empty folder
    final: Path | None  # where the file will end up; None for standard output
    layer: str
    bom: bool = False  # a CSV starts with a byte-order mark
    packed: bool = False  # a text format is gzipped
    stream: IO[bytes] | None = None  # takes a text format as it comes, in place of `path`
    # What the format could not hold as it was.
    changes: list[str] = field(default_factory=list)
    columns: dict[str, dict[str, None]] = field(default_factory=dict)
    features: Tally = field(default_factory=Tally)

    @contextmanager
    def opened(self) -> Iterator[IO[bytes] | gzip.GzipFile]:
        """The binary file for a text format."""
        with ExitStack() as stack:
            file: IO[bytes] | gzip.GzipFile = self.stream or stack.enter_context(
                self.path.open("wb")
            )
            if self.packed:  # with no name or time in its header, the same data gives the same file
                file = stack.enter_context(gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0))
            yield file

    def note_columns(self, names: Iterable[str], change: str) -> None:
        if found := dict.fromkeys(names):
            self.columns.setdefault(change, {}).update(found)

    def note_features(self, data: Dataset, rows: Mask, change: str) -> None:
        self.features.add(f"{change} in {{features}}", data.positions(rows))

    def all_changes(self) -> list[str]:
        of_columns = [
            f"{change} in {counted(len(names), 'column')} ({first_few(names)})"
            for change, names in self.columns.items()
        ]
        return [*dict.fromkeys(self.changes), *self.features.messages(), *of_columns]
