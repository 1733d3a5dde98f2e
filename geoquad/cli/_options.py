"""Options that mean the same in every verb, each defined once."""

import csv
import logging
from collections.abc import Callable, Sequence
from typing import Any

import click

IN_METRES = "In true metres, whatever the CRS; or with a unit: 5km, 100ft, 2mi, 1nmi."
ON_INVALID = "What to do with invalid features. skip also skips impossible coordinates."
PATHS = ("output", "report", "plot", "weights")  # the options that name a file

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
Given = tuple[str, ...]  # the values of an option, as often as it was given


def option(usage: str, help: str, **more: Any) -> Decorator:
    """`usage` is as the help shows it: `-o --output OUT`, or for a flag `--overwrite`."""
    *names, last = usage.split()
    if last.startswith("-"):
        return click.option(*names, last, help=help, is_flag=True, **more)
    return click.option(*names, help=help, metavar=last, **more)


def defaulted(usage: str, help: str, default: str | float) -> Decorator:
    return option(usage, help, default=default, show_default=True)


def repeated(usage: str, help: str, read: Callable[[Given], object], **more: object) -> Decorator:
    """An option that may be given several times. Its value is what `read` makes of them all."""
    return option(usage, help, multiple=True, callback=lambda _, __, given: read(given), **more)


def together(*decorators: Decorator) -> Decorator:
    """Several options as one, listed in this order."""

    def apply(function: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def distance_or_column(text: str) -> float | str:
    """A bare number as one. Other text is left for the library to read."""
    try:
        return float(text)
    except ValueError:
        return text


def _logging(usage: str, help: str, level: int) -> Decorator:
    def set_level(context: click.Context, parameter: click.Parameter, given: bool) -> None:
        if given:
            logging.getLogger("geoquad").setLevel(level)

    return option(usage, help, expose_value=False, callback=set_level)


def finished(verb: click.Command) -> click.Command:
    """With paths that a shell completes, and --no-geometry even where its function has none."""
    for parameter in verb.params:
        if isinstance(parameter, click.Argument) or parameter.name in PATHS:
            parameter.type = click.Path(readable=False)  # the library says what is wrong with one
    names = {parameter.name for parameter in verb.params}
    if "output" in names and "geometry" not in names:
        option("--no-geometry", "Write attributes only.")(verb)
    return verb


QUIET = "Print errors only: no summary, warnings or progress."
verbosity = together(
    _logging("-q --quiet", QUIET, logging.ERROR),
    _logging("-v --verbose", "Print details of the run too.", logging.DEBUG),
)
bom = option("--bom", "Start a CSV with a byte-order mark, so that Excel reads its accents.")
overwrite = option("--overwrite", "Replace the output if it exists.")
crs = option(
    "--crs CRS", "What the coordinates are, for a source that doesn't say; none for plain numbers."
)
encoding = option("--encoding NAME", "The text encoding, for a source that doesn't say.")


def split_names(text: str) -> list[str]:
    """Names between commas. One that holds a comma goes in double quotes."""
    return next(csv.reader([text], skipinitialspace=True), [])


def all_names(given: Given) -> list[str]:
    return [name for text in given for name in split_names(text)]


def column_list(name: str, help: str) -> Decorator:
    return repeated(f"{name} A,B,...", help, all_names)


def length(name: str, help: str, default: str | None = None, **more: object) -> Decorator:
    more |= {"default": default, "show_default": True} if default else {}
    return option(f"{name} M", help, type=distance_or_column, **more)


def choice(name: str, choices: list[str], help: str | None = None) -> Decorator:
    """The first is the default."""
    kind = click.Choice(choices)
    return click.option(name, type=kind, default=choices[0], show_default=True, help=help)


def for_each_side(
    parse: Callable[[Given], Sequence[object]], any_number: bool = False
) -> Callable[[Given], object]:
    """For an option that is given once for all sources, or once for each: two, or `any_number`."""

    def read(given: Given) -> object:
        values, parameters = parse(given), click.get_current_context().command.params
        if len(values) > 2 and not (any_number and any(each.nargs < 0 for each in parameters)):
            raise click.BadParameter("give one for both sources, or one for each.")
        return tuple(values) if len(values) > 1 else next(iter(values), None)

    return read


def one_or_list(given: Given) -> str | list[str] | None:
    return list(given) if len(given) > 1 else next(iter(given), None)


_name_for_each_side = for_each_side(
    lambda given: [n or None for x in given for n in split_names(x) or [""]]
)

lists_for_each_side = for_each_side(lambda given: [split_names(text) for text in given])
id = repeated(
    "--id COLUMN",
    "The column that names features, or zones.  [default: the row number]",
    _name_for_each_side,
)
id_for_each = repeated(
    "--id COLUMN",
    "The column that names features, or LEFT,RIGHT.  [default, or if empty: the row number]",
    _name_for_each_side,
)
columns = repeated(
    "--columns A,B,...",
    "Attributes to carry; '' for none. Give it twice for a list per source.  [default: all]",
    lists_for_each_side,
)


def _all_of(given: Given) -> str | None:
    return " AND ".join(f"({x})" for x in given) if len(given) > 1 else next(iter(given), None)


def _filters(given: Given) -> list[str | None]:
    """An empty one stands for none only beside another. Alone, it may be an unset variable."""
    return [text or None for text in given] if len(given) > 1 else list(given)


def _boxes(given: Given) -> list[list[str] | None]:
    return [None if text is None else text.replace(",", " ").split() for text in _filters(given)]


def _one_box(given: Given) -> list[str] | None:
    if len(given) > 1:
        raise click.BadParameter("give one box.")
    return next(iter(_boxes(given)), None)


def _choosing(
    conditions: Callable[[Given], object], boxes: Callable[[Given], object], more: str
) -> Decorator:
    return together(
        repeated(
            "--where SQL",
            f"Read only the rows that meet this, such as 'height > 20'.{more}",
            conditions,
        ),
        repeated(
            "--bbox XMIN,YMIN,XMAX,YMAX",
            f"Read only the features that meet this box, in the source's coordinates.{more}",
            boxes,
        ),
    )


choosing = _choosing(_all_of, _one_box, "")
choosing_each = _choosing(
    for_each_side(_filters, any_number=True),
    for_each_side(_boxes, any_number=True),
    " One is for both sources; give it twice for each, with '' for none.",
)
geometry = option(
    "--geometry/--no-geometry", "Without geometry, the same rows come faster.", default=True
)
measure = click.option(
    "--measure",
    type=click.Choice(["auto", "planar", "ellipsoid"]),
    default="auto",
    help="auto takes the ellipsoid for lon/lat, and where a projection distorts area.",
)
invalid = choice("--invalid", ["repair", "skip", "raise"], ON_INVALID)
placing = together(
    repeated(
        "--xy X,Y",
        "A table's columns of x and y, where their names do not tell.",
        for_each_side(lambda given: [split_names(text) or None for text in given]),
    ),
    repeated(
        "--geometry-column COLUMN", "A table's column of WKT, WKB or GeoJSON.", _name_for_each_side
    ),
)
antimeridian = click.option(
    "--antimeridian",
    type=click.Choice(["as_drawn", "cross"]),
    help="Whether an edge over 180° wide goes the long way round, as drawn, or crosses 180°.",
)
reading = together(
    crs,
    repeated(
        "--layer NAME",
        "The layer to read. Give it twice for two sources, with '' where none is needed.",
        for_each_side(lambda given: [name or None for name in given], any_number=True),
    ),
    encoding,
)
progress = option(
    "--progress/--no-progress", "[default: in a terminal, after a second]", default=None
)
running = together(
    option("--threads N", "[default: all usable cores]", type=int),
    progress,
    verbosity,
)
to_layer = option("--to-layer NAME", "The layer to write, in a GeoPackage or zip.")
format = option(
    "--format SUFFIX",
    "The format to write, such as csv. By default that of OUT's suffix, or geojson for -.",
)
output = together(
    option(
        "-o --output OUT", "The file to write, in the format of its suffix; - for standard output."
    ),
    to_layer,
    format,
    option("--report FILE.html", "Also write a report that opens in any browser."),
    option("--plot FILE.png", "Also draw a map: PNG, SVG, PDF or JPEG."),
    bom,
    overwrite,
)
tiling = together(
    option("--workers N", "Run in tiles, on N local Dask workers.", type=int),
    option("--memory-limit SIZE", "Run in tiles, with SIZE (1GB) a worker."),
    option("--scheduler ADDRESS", "Run in tiles, on this Dask cluster."),
    option("--tile-size N", "Run in tiles of about N features.", type=int),
)
measuring = together(measure, invalid, antimeridian, reading, placing, running)
analysis = together(geometry, measuring)
of_one_source = together(output, choosing, id, columns, analysis)
of_zones = together(output, choosing_each, id, columns, analysis)
of_two_sources = together(output, choosing_each, id_for_each, columns, analysis)
distance = length("--distance", IN_METRES, required=True)
thresholds = together(
    option("--min-area M2", "Ignore smaller pieces.", type=float, default=0),
    option(
        "--min-share SHARE",
        "Ignore pieces that are less of their feature, such as 0.01.",
        type=float,
        default=0,
    ),
)
minimums = together(
    option("--min-area M2", "Drop smaller areas.", type=float, default=0),
    option("--min-width M", "Drop thinner areas.", type=distance_or_column, default="0"),
)
tolerance = length(
    "--tolerance", "Lines overlap where they run along each other this closely.", "0"
)
