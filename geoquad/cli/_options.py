"""Options that mean the same in every verb, each defined once."""

import csv
import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import click

IN_METRES = "In true metres, whatever the CRS; or with a unit: 5km, 100ft, 2mi, 1nmi."
ON_INVALID = "What to do with invalid features. skip also skips impossible coordinates."
BOM = "Start a CSV with a byte-order mark, so that Excel reads its accents."
PATHS = ("output", "report", "plot", "weights")  # the options that name a file
FOR_ANY_NUMBER = ("where", "bbox", "layer")  # of sources, once for each

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


_flag = partial(click.option, is_flag=True, expose_value=False)  # acts through its callback


def together(*decorators: Decorator) -> Decorator:
    """Several options as one, listed in this order."""

    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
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


def _log_from(level: int) -> Callable[[click.Context, click.Parameter, bool], None]:
    def callback(context: click.Context, parameter: click.Parameter, given: bool) -> None:
        if given:
            logging.getLogger("geoquad").setLevel(level)

    return callback


def _remember(context: click.Context, parameter: click.Parameter, given: bool) -> None:
    """For a flag that is about the output, and is no argument of the verb's function."""
    context.meta[str(parameter.name)] = given


def finished(verb: click.Command) -> click.Command:
    """With paths that a shell completes, and --no-geometry even where its function has none."""
    for parameter in verb.params:
        if isinstance(parameter, click.Argument) or parameter.name in PATHS:
            parameter.type = click.Path(readable=False)  # the library says what is wrong with one
    names = {parameter.name for parameter in verb.params}
    if "output" in names and "geometry" not in names:
        _flag("--no-geometry", callback=_remember, help="Write attributes only.")(verb)
    return verb


verbosity = together(
    _flag(
        "-q",
        "--quiet",
        callback=_log_from(logging.ERROR),
        help="Print errors only: no summary, warnings or progress.",
    ),
    _flag(
        "-v", "--verbose", callback=_log_from(logging.DEBUG), help="Print details of the run too."
    ),
)
overwrite = click.option("--overwrite", is_flag=True, help="Replace the output if it exists.")
crs = click.option(
    "--crs",
    metavar="CRS",
    help="What the coordinates are, for a source that doesn't say; none for plain numbers.",
)
encoding = click.option(
    "--encoding", metavar="NAME", help="The text encoding, for a source that doesn't say."
)


def split(text: str) -> list[str]:
    """Names between commas. One that holds a comma goes in double quotes."""
    return next(csv.reader([text], skipinitialspace=True), [])


def column_list(name: str, help: str) -> Decorator:
    def callback(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
        return [column for text in given for column in split(text)]

    return click.option(name, metavar="A,B,...", multiple=True, callback=callback, help=help)


def length(name: str, help: str, default: str) -> Decorator:
    return click.option(
        name, type=distance_or_column, default=default, show_default=True, metavar="M", help=help
    )


def choice(name: str, choices: list[str], help: str | None = None) -> Decorator:
    """The first is the default."""
    kind = click.Choice(choices)
    return click.option(name, type=kind, default=choices[0], show_default=True, help=help)


def _for_each_side(parse: Callable[[tuple[str, ...]], list[Any]]) -> Callable[..., Any]:
    """A callback for an option that is given once for both sources, or once for each."""

    def callback(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
        values = parse(given)
        has_more_sources = any(each.nargs < 0 for each in context.command.params)
        if len(values) > 2 and not (has_more_sources and parameter.name in FOR_ANY_NUMBER):
            raise click.BadParameter("give one for both sources, or one for each.")
        return tuple(values) if len(values) > 1 else next(iter(values), None)

    return callback


_name_for_each_side = _for_each_side(
    lambda given: [n or None for x in given for n in split(x) or [""]]
)

id = click.option(
    "--id",
    metavar="COLUMN",
    multiple=True,
    callback=_name_for_each_side,
    help="The column that names features, or LEFT,RIGHT.  [default, or if empty: the row number]",
)
columns = click.option(
    "--columns",
    metavar="A,B,...",
    multiple=True,
    callback=_for_each_side(lambda given: [split(text) for text in given]),
    help="Attributes to carry; '' for none. Give it twice for a list per source.  [default: all]",
)


def _all_of(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    return " AND ".join(f"({x})" for x in given) if len(given) > 1 else next(iter(given), None)


def _filters(given: tuple[str, ...]) -> list[str | None]:
    """An empty one stands for none only beside another. Alone, it may be an unset variable."""
    return [text or None for text in given] if len(given) > 1 else list(given)


def _boxes(given: tuple[str, ...]) -> list[list[str] | None]:
    return [None if text is None else text.replace(",", " ").split() for text in _filters(given)]


def _one_box(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> Any:
    if len(given) > 1:
        raise click.BadParameter("give one box.")
    return next(iter(_boxes(given)), None)


def _choosing(conditions: Callable[..., Any], boxes: Callable[..., Any], more: str) -> Decorator:
    return together(
        click.option(
            "--where",
            metavar="SQL",
            multiple=True,
            callback=conditions,
            help=f"Read only the rows that meet this, such as 'height > 20'.{more}",
        ),
        click.option(
            "--bbox",
            metavar="XMIN,YMIN,XMAX,YMAX",
            multiple=True,
            callback=boxes,
            help=f"Read only the features that meet this box, in the source's coordinates.{more}",
        ),
    )


choosing = _choosing(_all_of, _one_box, "")
choosing_each = _choosing(
    _for_each_side(_filters),
    _for_each_side(_boxes),
    " One is for both sources; give it twice for each, with '' for none.",
)
geometry = click.option(
    "--geometry/--no-geometry", default=True, help="Without geometry, the same rows come faster."
)
measure = click.option(
    "--measure",
    type=click.Choice(["auto", "planar", "ellipsoid"]),
    default="auto",
    help="auto takes the ellipsoid for lon/lat, and where a projection distorts area.",
)
invalid = choice("--invalid", ["repair", "skip", "raise"], ON_INVALID)
placing = together(
    click.option(
        "--xy",
        metavar="X,Y",
        multiple=True,
        callback=_for_each_side(lambda given: [split(text) or None for text in given]),
        help="A table's columns of x and y, where their names do not tell.",
    ),
    click.option(
        "--geometry-column",
        metavar="COLUMN",
        multiple=True,
        callback=_name_for_each_side,
        help="A table's column of WKT, WKB or GeoJSON.",
    ),
)
antimeridian = click.option(
    "--antimeridian",
    type=click.Choice(["as_drawn", "cross"]),
    help="Whether an edge over 180° wide goes the long way round, as drawn, or crosses 180°.",
)
reading = together(
    crs,
    click.option(
        "--layer",
        metavar="NAME",
        multiple=True,
        callback=_for_each_side(lambda given: [name or None for name in given]),
        help="The layer to read. Give it twice for two sources, with '' where none is needed.",
    ),
    encoding,
)
progress = click.option(
    "--progress/--no-progress", default=None, help="[default: in a terminal, after a second]"
)
running = together(
    click.option("--threads", type=int, metavar="N", help="[default: all usable cores]"),
    progress,
    verbosity,
)
to_layer = click.option(
    "--to-layer", metavar="NAME", help="The layer to write, in a GeoPackage or zip."
)
format = click.option(
    "--format",
    metavar="SUFFIX",
    help="The format to write, such as csv. By default that of OUT's suffix, or geojson for -.",
)
output = together(
    click.option(
        "-o",
        "--output",
        metavar="OUT",
        help="The file to write, in the format of its suffix; - for standard output.",
    ),
    to_layer,
    format,
    click.option(
        "--report", metavar="FILE.html", help="Also write a report that opens in any browser."
    ),
    click.option("--plot", metavar="FILE.png", help="Also draw a map: PNG, SVG, PDF or JPEG."),
    _flag("--bom", callback=_remember, help=BOM),
    overwrite,
)
analysis = together(geometry, measure, invalid, antimeridian, reading, placing, running)
of_one_source = together(output, choosing, id, columns, analysis)
of_two_sources = together(output, choosing_each, id, columns, analysis)
distance = click.option(
    "--distance", type=distance_or_column, required=True, metavar="M", help=IN_METRES
)
thresholds = together(
    click.option("--min-area", type=float, default=0, metavar="M2", help="Ignore smaller pieces."),
    click.option(
        "--min-share",
        type=float,
        default=0,
        metavar="SHARE",
        help="Ignore pieces that are less of their feature, such as 0.01.",
    ),
)
minimums = together(
    click.option("--min-area", type=float, default=0, metavar="M2", help="Drop smaller areas."),
    click.option(
        "--min-width", type=distance_or_column, default="0", metavar="M", help="Drop thinner areas."
    ),
)
tolerance = length(
    "--tolerance", "Lines overlap where they run along each other this closely.", "0"
)
