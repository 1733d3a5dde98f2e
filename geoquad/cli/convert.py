"""`geoquad convert`."""

import os
from pathlib import Path
from typing import Any

import click

from geoquad.cli import _options
from geoquad.cli._answer import quiet_progress


def _are_alike(paths: list[str]) -> bool:
    """As what a wildcard leaves: files that exist, with one suffix."""
    return len({Path(each).suffix for each in paths}) == 1 and all(map(os.path.isfile, paths))


@click.command()
@click.argument("paths", metavar="SOURCE... OUT", nargs=-1, required=True)
@_options.option("-o --output OUT", "OUT, in place of the last argument.")
@_options.repeated(
    "--columns A,B,...",
    "Attributes to keep; '' for none.  [default: all]",
    lambda given: _options.all_names(given) if given else None,
)
@_options.choosing
@_options.option("--precision N", "Round coordinates to N decimals.", type=int)
@_options.length("--simplify", "Remove detail of this size. Neighbours keep common borders.", "0")
@_options.option("--rfc7946", "Lon/lat, the right-hand rule, and cuts at the antimeridian.")
@click.option(
    "--antimeridian",
    type=click.Choice(["as_drawn", "cross"]),
    help="cross takes an edge that is over 180° wide the short way.",
)
@_options.option("--geometry/--no-geometry", "Or write attributes only.", default=True)
@_options.option("--layer NAME", "The layer to read, where there are several.")
@_options.to_layer
@_options.crs
@_options.option("--to-crs CRS", "Reproject to this CRS, such as EPSG:2154.")
@_options.encoding
@_options.placing
@_options.choice("--invalid", ["keep", "repair", "skip", "raise"], _options.ON_INVALID)
@_options.format
@_options.bom
@_options.overwrite
@_options.progress
@_options.verbosity
def convert(paths: tuple[str, ...], output: str | None, **options: Any) -> None:
    """Write SOURCE in the format of OUT's suffix, and warn of what that cannot hold.

    Several files, or a folder's, are merged. If OUT is a folder, each is converted to --format.

    \b
    In and out: .geojson .geojsonl .csv .tsv, each also as .gz
                .shp .zip .gpkg .fgb .parquet .xlsx
    In only:    .topojson .kml .kmz .gdb .gml .gpx .mif .tab, Esri JSON, JSON-FG
    - is standard input or output. GeoParquet may also be read from a URL.

    GeoJSON is written in longitude and latitude, unless --to-crs says otherwise.
    """
    sources = list(paths)
    if output is None and len(sources) < 2:
        raise click.UsageError("Missing argument 'OUT'.", click.get_current_context())
    from geoquad import io
    from geoquad.io.scan import scan

    is_meant = output is not None or options["overwrite"] or options["to_layer"]
    if not is_meant and len(sources) > 2 and _are_alike(sources):
        raise click.UsageError(
            f"The last argument, {sources[-1]}, exists, and looks like one more source. Name the "
            "output after it; or if it is the output, give it with -o."
        )
    output = sources.pop() if output is None else output
    quiet_progress(options)
    io.convert(scan(sources[0] if len(sources) == 1 else sources), output, **options)
