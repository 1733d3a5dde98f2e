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
import numpy as np

from geoquad.errors import WriteError, needs
from geoquad.io.files.atomic import atomic_file, check_place
from geoquad.layer.source import Given
from geoquad.options import flag
from geoquad.viz.colours import LAYERS, NO_DATA, breaks, ranges
from geoquad.viz.labels import text
from geoquad.viz.report.contents import contents
from geoquad.viz.scene import Scene, stage

BARS = 10
MEASURES = {"planar": "in the plane", "ellipsoid": "on the ellipsoid"}


def report(
    table: gpd.GeoDataFrame,
    path: str | os.PathLike[str],
    left: Given | None = None,
    right: Given | None = None,
    *,
    column: Hashable = None,
    title: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write one HTML file, with a summary, a histogram, a map, and a table to sort and filter.

    It opens offline, makes no network request, stays under 20 MB, and says what it left out.

    Parameters
    ----------
    table, left, right, column
        As for `plot`. With the sources, a click on a row shows its two features.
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
    scene = stage(table, (left, right), column)
    data, notes = contents(scene)
    scripts = library, _asset("report.js")
    page = Template(_asset("report.html")).substitute(
        title=escape(text(scene.words.subject.title if title is None else title)),
        headline=escape(scene.words.headline()),
        facts=_facts(scene),
        legend=_legend(scene),
        histogram=_histogram(scene),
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


def _facts(scene: Scene) -> str:
    words, made = scene.words, scene.words.table.attrs.get("geoquad", {})
    facts = [(each.name, f"{len(each.frame):,} features") for each in scene.backdrops]
    facts += [
        (key.capitalize(), f"{made[key]:,}") for key in ("repaired", "skipped") if made.get(key)
    ]
    if words.size is not None:
        sizes = words.sizes()
        facts.append((f"Median {words.size}", words.figure(words.size, np.nanmedian(sizes))))
        facts.append((f"Largest {words.size}", words.figure(words.size, np.nanmax(sizes))))
    facts.append(("Coordinates", "no CRS" if scene.crs is None else scene.crs.name))
    if made.get("measure") in MEASURES:
        facts.append(("Measured", MEASURES[made["measure"]]))
    return "".join(f"<dt>{escape(text(a))}</dt><dd>{escape(text(b))}</dd>" for a, b in facts)


def _legend(scene: Scene) -> str:
    entries = [(colour, colour, label) for _, colour, label in scene.classes.legend()]
    entries += [(*look, each.name) for look, each in zip(LAYERS, scene.backdrops, strict=False)]
    return f"<h2>{escape(scene.classes.title or 'Key')}</h2>" + "".join(
        f'<div><i style="background:{fill};border-color:{edge}"></i>{escape(text(label))}</div>'
        for fill, edge, label in entries
    )


def _histogram(scene: Scene) -> str:
    words = scene.words
    name = words.size or words.subject.colour
    if name is None or words.table[name].dtype.kind not in "iuf":
        return "<h2>Sizes</h2><p>No row has a size.</p>"
    values = words.table[name].to_numpy(float, na_value=np.nan)
    if not len(values := values[np.abs(values) < NO_DATA]):
        return "<h2>Sizes</h2><p>No row has a size.</p>"
    edges = breaks(values, BARS)
    counts = np.bincount(np.searchsorted(edges[1:-1], values, "right"), minlength=len(edges) - 1)
    bars = "".join(
        f'<span>{escape(label)}</span><span><i style="width:{100 * count / counts.max():.1f}%"></i>'
        f"<b>{count:,}</b></span>"
        for label, count in zip(ranges(words, name, edges), counts, strict=True)
    )
    return f'<h2>Rows by {escape(text(name))}</h2><div class="bars">{bars}</div>'
