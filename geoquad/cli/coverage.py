"""`geoquad coverage`."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

import click

from geoquad.cli import _options
from geoquad.cli._answer import answer, largest
from geoquad.cli._digest import Digest
from geoquad.cli._sources import by_source
from geoquad.errors import OptionError, counted

if TYPE_CHECKING:
    from geoquad.io.scan import Scan

Layers = str | tuple[str | None, ...] | None  # a tuple has one for each source


@click.command()
@click.argument("zones")
@click.argument("covers", metavar="COVER...", nargs=-1, required=True)
@_options.repeated(
    "--by COLUMN",
    "A column of COVER: a row for each zone and class. Give it again for more columns.",
    _options.one_or_list,
)
@_options.option("--wide", "With --by, columns for each class instead.")
@_options.column_list("--names", "For the covers' columns.  [default: the files' names]")
@_options.tolerance
@_options.of_zones
def coverage(
    zones: str, covers: tuple[str, ...], names: list[str], layer: Layers, **options: object
) -> None:
    """Give each of ZONES the area, or length, and the share that COVER covers.

    Ground that is covered twice counts once. Several covers each get columns of their own, after
    those for all of them together.
    """
    sources, digest = [zones, *covers], Digest("covered_share", "covered_area", "covered_length")
    layers = by_source("--layer", layer, sources)
    if len(covers) == 1 and not names:
        answer("coverage", sources, options | {"layer": layer}, _summary, digest)
        return
    names = _checked(names or _default_names(covers, layers[1:]), covers)
    options["layer"] = layers[0], layers[1] if len(covers) == 1 else None

    def arrange(scans: list["Scan"]) -> list[object]:
        chosen = [x.with_defaults(layer=layer) for x, layer in zip(scans, layers, strict=True)]
        return [chosen[0], dict(zip(names, chosen[1:], strict=True))]

    answer("coverage", sources, options, _summary, digest, arrange=arrange)


def _default_names(covers: Sequence[str], layers: Sequence[str | None]) -> list[str]:
    files = [PurePath(cover.partition("?")[0].removesuffix(".gz")).stem for cover in covers]
    if len(set(files)) == len(files):
        return files
    return [layer or file for layer, file in zip(layers, files, strict=True)]


def _checked(names: list[str], covers: Sequence[str]) -> list[str]:
    if not len(set(names)) == len(names) == len(covers):
        raise OptionError(
            f"each of the {len(covers)} covers needs a name of its own, and the names are "
            f"{', '.join(names)}. Give them with --names, in the covers' order."
        )
    return names


def _summary(digest: Digest) -> str:
    some, size = digest.positive["covered_share"], largest(digest, covered_area=2, covered_length=1)
    return f"{counted(digest.rows, 'row')}, {some:,} with cover{size}"
