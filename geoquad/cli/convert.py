"""`geoquad convert`."""

from typing import Any

import click

from geoquad.cli import _options


@click.command()
@click.argument("source")
@click.argument("out")
@click.option("--layer", metavar="NAME", help="The layer to read, where there are several.")
@click.option("--to-layer", metavar="NAME", help="The layer to write, in a GeoPackage or zip.")
@_options.crs
@click.option("--to-crs", metavar="CRS", help="Reproject to this CRS, such as EPSG:2154.")
@_options.encoding
@_options.placing
@click.option(
    "--invalid",
    type=click.Choice(["keep", "repair", "skip", "raise"]),
    default="keep",
    show_default=True,
    help="What to do with invalid features. skip also skips impossible coordinates.",
)
@click.option(
    "--format",
    metavar="SUFFIX",
    help="The format to write, such as csv. By default that of OUT's suffix, or geojson for -.",
)
@_options.overwrite
@_options.verbosity
def convert(source: str, out: str, **options: Any) -> None:
    """Write SOURCE in the format of OUT's suffix, and warn of what that cannot hold.

    \b
    In and out: .geojson .geojsonl .shp .zip .gpkg .fgb .parquet .csv .tsv
    In only:    .topojson .kml .kmz .gdb .gml .gpx .mif .tab .xlsx .gz, Esri JSON, JSON-FG
    - is standard input or output.

    GeoJSON is written in longitude and latitude, unless --to-crs says otherwise.
    """
    from geoquad import io

    io.convert(source, out, **options)
