"""A DataFrame as a source, for `convert`."""

from collections.abc import Iterator

from geoquad.io.dataset import Dataset, Request
from geoquad.io.frames import from_frame


def read(request: Request) -> Iterator[Dataset]:
    assert request.stream is not None
    yield from_frame(request.stream())
