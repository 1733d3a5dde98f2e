"""The interactive map, on folium."""

import json
from collections.abc import Hashable
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import shapely

from geoquad._arrays import Geometries, Ints
from geoquad.crs.identify import parse_crs
from geoquad.errors import OptionError, counted, needs, warn
from geoquad.geometry.parts import explode
from geoquad.layer.open import Source
from geoquad.viz.boxes import longer_side, padded
from geoquad.viz.colours import LAYERS
from geoquad.viz.formatting import number, text
from geoquad.viz.scene import Scene, stage
from geoquad.viz.spots import spots

if TYPE_CHECKING:
    import folium

# Past these, a notebook grows by tens of megabytes and the map stutters.
MOST_ROWS, MOST_VERTICES = 10_000, 500_000
TOOLTIP_LINES = 16
# A tip is HTML, with its text made inert. folium's own tooltips escape it again, in some releases.
BIND_TOOLTIP = "(feature, layer) => layer.bindTooltip(feature.properties.tip, {sticky: true})"
SMALL = 1 / 150  # of the map's side; a smaller shape gets a marker


def explore(
    table: gpd.GeoDataFrame,
    left: Source | None = None,
    right: Source | None = None,
    *,
    column: Hashable = None,
    tiles: str | None = "OpenStreetMap",
) -> "folium.Map":
    """An interactive map of the result of any analysis, with a tooltip on each row.

    Of over 10,000 rows it shows the largest, and warns. `report` takes more.

    Parameters
    ----------
    table, left, right, column
        As for `plot`.
    tiles : str or None, default "OpenStreetMap"
        The base map, by a name that folium knows. A table with no CRS has none.

    Returns
    -------
    folium.Map
        A notebook shows it. The browser fetches Leaflet and the base map from the network.

    Examples
    --------
    >>> import geoquad
    >>> table = geoquad.overlaps("data/countries.geojson", "data/lakes.shp")
    >>> "Uganda" in geoquad.explore(table).get_root().render()
    True
    """
    folium = needs("folium", "plot")
    scene = stage(table, (left, right), column, parse_crs(4326))
    box = padded(scene.box(whole=True), 0.02, scene.crs)
    if scene.crs is None:
        fitting = round(float(np.log2(500 / longer_side(box))))
        view = folium.Map(crs="Simple", tiles=None, prefer_canvas=True)
        view.options.update(minZoom=fitting - 3, maxZoom=fitting + 20)
    else:
        view = folium.Map(tiles=None, prefer_canvas=True, control_scale=True)
        if tiles is not None:
            _base_map(tiles).add_to(view)
    view.fit_bounds(box.reshape(2, 2)[:, ::-1].tolist())

    rows, left_out = _affordable(scene)
    for source, shapes, (fill, edge) in zip(scene.sources, scene.layers, LAYERS, strict=False):
        shapes = shapes[~shapely.is_missing(shapes)]
        if shapely.get_num_coordinates(shapes).sum() > MOST_VERTICES:
            left_out.append(f"{source.name} is too large to show behind the rows.")
        else:
            style = {"color": edge, "fillColor": fill, "weight": 1, "fillOpacity": 0.4, "radius": 2}
            _add(view, shapes, None, style)
    centres, sizes = spots(scene.shapes[rows])
    small = (sizes > 0) & (sizes < SMALL * longer_side(box))
    tips = _tooltips(scene, rows)
    for code, _ in scene.classes.legend():
        own, colour = scene.classes.codes[rows] == code, scene.classes.colours[code]
        marked = own & small & (code != scene.classes.quiet)
        shapes = np.concatenate([scene.shapes[rows[own]], shapely.points(centres[marked])])
        style = {"color": colour, "fillColor": colour, "weight": 2, "fillOpacity": 0.6, "radius": 3}
        _add(view, shapes, [*tips[own], *tips[marked]], style)
    if left_out:
        warn(f"{' '.join(left_out)} Choose fewer rows, or use report().")
    view.get_root().html.add_child(
        folium.Element(_legend(scene, scene.without_geometry() + left_out))
    )
    return view


def _base_map(tiles: str) -> "folium.TileLayer":
    folium = needs("folium", "plot")
    try:
        return folium.TileLayer(tiles, opacity=0.5, max_zoom=26, max_native_zoom=19)
    except (ValueError, AttributeError) as error:
        raise OptionError(
            f"tiles={tiles!r} is not a base map that folium knows. Give a name such as "
            '"OpenStreetMap", or None.'
        ) from error


def _affordable(scene: Scene) -> tuple[Ints, list[str]]:
    """The rows to draw, large before small so that the small can be pointed at."""
    rows = np.flatnonzero(~shapely.is_missing(scene.shapes))
    shapes = scene.shapes[rows]
    rows = rows[np.lexsort((-shapely.length(shapes), -shapely.area(shapes)))]
    vertices = np.cumsum(shapely.get_num_coordinates(scene.shapes[rows]))
    most = int(np.clip(np.searchsorted(vertices, MOST_VERTICES), 1, MOST_ROWS))
    note = f"The map shows the largest {most:,} of {counted(len(rows), 'row')}."
    return rows[:most], [note] if most < len(rows) else []


def _add(
    view: "folium.Map", shapes: Geometries, tips: list[str] | None, style: dict[str, object]
) -> None:
    if not len(shapes):
        return
    folium = needs("folium", "plot")
    labels = np.array(tips or [""] * len(shapes), object)
    # Leaflet makes a collection a group of layers, so each part is a feature here.
    mixed = shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    parts, owners = explode(shapes[mixed])
    shapes = np.append(shapes[~mixed], parts)
    labels = np.append(labels[~mixed], labels[mixed][owners])
    features = [
        {"type": "Feature", "id": at, "geometry": json.loads(shape), "properties": {"tip": tip}}
        for at, (shape, tip) in enumerate(zip(shapely.to_geojson(shapes), labels, strict=True))
    ]
    folium.GeoJson(
        {"type": "FeatureCollection", "features": features},
        style_function=lambda _: style,
        marker=folium.CircleMarker(fill=True),
        # Leaflet's own option, since folium 1.0 writes broken JavaScript for `on_each_feature`.
        onEachFeature=folium.JsCode(BIND_TOOLTIP) if tips else None,
        interactive=bool(tips),
    ).add_to(view)


def _tooltips(scene: Scene, rows: Ints) -> np.ndarray:
    table = scene.labels.table
    names = [name for name, dtype in table.dtypes.items() if dtype != "geometry"]
    tips = np.full(len(rows), "", object)
    for name in names[:TOOLTIP_LINES]:
        values = table[name].take(rows)
        are_numbers = values.dtype.kind == "f" and not str(name).endswith("_id")
        cells = [
            number(value) if are_numbers and text(value) else text(value, 80)
            for value in values.array
        ]
        heading = _inert(scene.labels.heading(name))
        tips += np.array([f"<b>{heading}</b> {_inert(cell)}<br>" for cell in cells], object)
    more = len(names) - TOOLTIP_LINES
    return tips + (f"and {counted(more, 'more column')}" if more > 0 else "")


def _legend(scene: Scene, notes: list[str]) -> str:
    classes, lines = scene.classes, [f"<b>{_inert(scene.legend_title())}</b>"]
    lines += [
        f'<span style="color:{classes.colours[code]}">&#9632;</span> '
        + _inert(classes.label(code, count))
        for code, count in classes.legend()
    ]
    look = (
        "position:fixed;top:10px;right:10px;z-index:999;max-width:240px;padding:6px 10px;"
        "background:#fffe;border-radius:4px;font:12px/1.5 sans-serif"
    )
    return f'<div style="{look}">{"<br>".join([*lines, *map(_inert, notes)])}</div>'


# folium passes text through HTML, JavaScript and, more than once, Jinja.
_ENTITIES = {ord(each): f"&#{ord(each)};" for each in "&<>\"'`{}\\$"}


def _inert(content: str) -> str:
    return text(content).translate(_ENTITIES)
