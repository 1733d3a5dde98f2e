"""The report: one HTML file that needs nothing else."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Hashable
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template

import geopandas as gpd

from geoquad.errors import WriteError, needs
from geoquad.io.files.atomic import atomic_file, check_place
from geoquad.layer.open import Source
from geoquad.options import flag
from geoquad.viz.formatting import text
from geoquad.viz.report.contents import contents
from geoquad.viz.report.summary import facts, selection, terms
from geoquad.viz.scene import NewNames, stage

# They are joined into one script, in this order: a page on disk can import no modules.
SCRIPTS = (
    *("dom", "unpack", "formatting", "query", "filters", "painter", "chart"),
    *("table", "details", "summary", "download", "print", "address", "main"),
)


def report(
    table: gpd.GeoDataFrame,
    path: str | os.PathLike[str],
    left: Source | None = None,
    right: Source | None = None,
    *,
    column: Hashable = None,
    title: str | None = None,
    overwrite: bool = False,
    labels: NewNames = None,
) -> None:
    """Write one HTML file, with a summary, a histogram, a map, and a table to sort and filter.

    It opens offline, makes no network request, stays under 20 MB, and says what it left out.

    Parameters
    ----------
    table, left, right, column, labels
        As for `plot`. With the sources, a click on a row shows its two features. The page
        holds their outlines, and no attribute that the table lacks.
    path : str or path
        Ends in ``.html``.
    title : str, optional
        The heading. By default, the kind of analysis.
    overwrite : bool, default False
        Replace the file if it exists.

    Examples
    --------
    >>> import geoquad, pathlib, tempfile
    >>> sources = "data/countries.geojson", "data/lakes.shp"
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "lakes.html")
    ...     geoquad.report(geoquad.overlaps(*sources), path, *sources, title="Shared lakes")
    ...     "<h1>Shared lakes</h1>" in path.read_text(encoding="utf-8")
    True
    """
    check_place(path, inputs=[left, right], overwrite=flag("overwrite", overwrite))
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise WriteError(f"{path}: a report is a web page. End its name with .html.")
    library, library_style = leaflet()
    scene = stage(table, (left, right), column, renamed=labels)
    data, notes = contents(scene)
    scripts = library, "\n".join(['"use strict";', *(_asset(f"script/{x}.js") for x in SCRIPTS)])
    page = Template(_asset("report.html")).substitute(
        title=escape(text(scene.labels.subject.title if title is None else title)),
        headline=escape(scene.labels.headline()),
        selection=selection(scene),
        asked=escape(text(scene.labels.asked(scene.names, scene.is_alone()), 2000)),
        facts=_definitions(facts(scene)),
        terms=_definitions(terms(scene)),
        notes="".join(f"<li>{escape(text(note, 1000))}</li>" for note in notes),
        style=library_style + _asset("report.css"),
        data=json.dumps(data, allow_nan=False).replace("<", "\\u003c"),
        library=scripts[0],
        script=scripts[1],
        allowed=" ".join(map(_fingerprint, scripts)),
    )
    with atomic_file(path, overwrite=overwrite) as draft:
        draft.write_bytes(page.encode())


def leaflet() -> tuple[str, str]:
    """Leaflet's script and style sheet, without their references to other files."""
    folder = Path(needs("xstatic.pkg.leaflet", "plot", "XStatic-Leaflet").BASE_DIR)
    script, style = ((folder / f"leaflet.{end}").read_text("utf-8") for end in ("js", "css"))
    return re.sub(r"//# sourceMappingURL=.*", "", script), re.sub(r"url\(.*?\)", "none", style)


def _asset(name: str) -> str:
    return (files("geoquad.viz.report") / name).read_text("utf-8")


def _fingerprint(script: str) -> str:
    """For the page's security policy, under which no other script can run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _definitions(pairs: list[tuple[str, str]]) -> str:
    return "".join(f"<dt>{escape(text(a))}</dt><dd>{escape(text(b))}</dd>" for a, b in pairs)
