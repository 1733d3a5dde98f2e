"""The options of a verb that are no arguments of its function: which rows, and where they go."""

import sys
from typing import TYPE_CHECKING, NamedTuple

import click

from geoquad.errors import OptionError

if TYPE_CHECKING:
    from geoquad.io.save import Target

Corners = list[str]  # of a box, as they were typed


class Flags(NamedTuple):
    output: str | None
    format: str | None
    to_layer: str | None
    report: str | None
    plot: str | None
    bom: bool
    overwrite: bool
    where: str | tuple[str | None, ...] | None  # a tuple has one for each source
    bbox: Corners | tuple[Corners | None, ...] | None
    no_geometry: bool = False
    workers: int | None = None
    memory_limit: str | None = None
    scheduler: str | None = None
    tile_size: int | None = None

    @classmethod
    def given(cls) -> "Flags":
        """Those of the verb that is running."""
        values = click.get_current_context().params
        return cls(**{name: values[name] for name in cls._fields if name in values})

    @property
    def tiling(self) -> dict[str, str | int]:
        """The keywords for `geoquad.tiled`. With none, the run is not tiled."""
        sizes = {"memory_limit": self.memory_limit, "tile_size": self.tile_size}
        every = {"client": self.scheduler, "workers": self.workers, **sizes}
        return {name: value for name, value in every.items() if value is not None}

    @property
    def holds_one_type(self) -> bool:
        """Whether the output is a shapefile, whose shapes must all be of one dimension."""
        from geoquad.io.registry import SHAPEFILE, ZIP

        return self.output is not None and self.target(True).kind in (SHAPEFILE, ZIP)

    def target(self, geometry: bool) -> "Target":
        """With no output, a pipe gets CSV and a terminal none."""
        from geoquad.io.save import Target

        is_asked = bool(self.output or self.format)
        format = self.format if is_asked else "csv"
        return Target(
            self.output or "-",
            self._tiled_format() if self.tiling else format,
            self.to_layer,
            self.overwrite,
            self.bom,
            geometry=is_asked and geometry,
            writes=is_asked or not sys.stdout.isatty(),
        )

    def _tiled_format(self) -> str:
        for name in "to_layer", "report", "plot":
            if getattr(self, name):
                flag = name.replace("_", "-")
                raise OptionError(f"--{flag} is not for tiled runs. Leave it out.")
        format = (self.format or "parquet").lower().lstrip(".").removeprefix("geo")
        if self.output in (None, "", "-") or format != "parquet":
            raise OptionError(
                "a tiled run writes GeoParquet. Name it with -o OUT.parquet, or -o OUT/."
            )
        return format
