"""What a release offers: its signatures, flags, answers and stored files.

`python -m tests.released.record COMMIT` records the installed geoquad as that release. Stored files
that are already in its folder are kept.
"""

import inspect
import json
import pickle
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

import geoquad
import geoquad.cli

HERE = Path(__file__).parent
STORED_AS = ("gpkg", "fgb", "parquet", "csv", "geojsonl", "zip", "xlsx")


def signatures() -> dict[str, list[list[str]]]:
    owners = {"": geoquad, "tiled.": geoquad.tiled}
    owners |= {"QuadTree.": geoquad.QuadTree, "World.": geoquad.World}
    found = {}
    for prefix, owner in owners.items():
        for name in getattr(owner, "__all__", None) or dir(owner):
            thing = getattr(owner, name)
            if isinstance(thing, type) and issubclass(thing, Exception):
                found[name] = [[base.__name__, "BASE", ""] for base in thing.__mro__[1:]]
            elif callable(thing) and not name.startswith("_"):
                parameters = inspect.signature(thing).parameters.values()
                found[prefix + name] = [[p.name, p.kind.name, repr(p.default)] for p in parameters]
    return found


def flags() -> dict[str, list[str]]:
    verbs = geoquad.cli.command.commands.items()
    return {
        name: [flag for p in verb.params for flag in p.opts + p.secondary_opts if flag[0] == "-"]
        for name, verb in verbs
    }


def program() -> dict[str, Callable[[], pd.DataFrame]]:
    x, y = np.array([0, 19.8, 35, 5, 0]) + 500_000, np.array([0, 0, 0, 5, 31]) + 5_500_000
    boxes = shapely.box(x, y, np.add(x, [20, 20.2, 25, 5, 60]), np.add(y, [30, 30, 31, 5, 9]))
    plots = gpd.GeoDataFrame(
        {"name": list("abcde"), "people": [9, 7, 5, 3, 1]}, geometry=boxes, crs=32633
    )
    zones = gpd.GeoDataFrame({"name": ["n", "s"]}, geometry=plots.buffer(9, 2).values[[4, 1]])
    ends = shapely.points(np.add([(-99, 0), (99, 0), (0, -99), (9, 99)], (500_000, 5_500_000)))
    tracks = gpd.GeoDataFrame({"ship": list("aabb"), "t": [0, 60] * 2}, geometry=ends, crs=32633)
    routes = gpd.GeoSeries(shapely.shortest_line(ends[[0, 2]], ends[[1, 3]]), crs=32633)
    return {
        "overlaps": lambda: geoquad.overlaps(plots, zones.to_crs(4326), id="name"),
        "touching": lambda: geoquad.overlaps(plots, touching=True, geometry=False),
        "largest": lambda: geoquad.overlaps(plots.to_crs(3857), zones, keep="largest"),
        "coverage": lambda: geoquad.coverage(zones, plots, by="people"),
        "flatten": lambda: geoquad.flatten(plots, id="name").sort_values(
            ["ids", "area"], ignore_index=True
        ),
        "check": lambda: geoquad.check(plots, id="name"),
        "resolve": lambda: geoquad.resolve(plots, priority="smaller"),
        "apportion": lambda: geoquad.apportion(plots, zones, extensive="people"),
        "overlay": lambda: geoquad.overlay(plots, zones, how="union"),
        "near": lambda: geoquad.near(tracks, plots, distance=100, k=1),
        "encounters": lambda: geoquad.encounters(tracks, id="ship", time="t", distance=30),
        "summarize": lambda: geoquad.summarize(zones, plots, sum="people", mean="people"),
        "weights": lambda: geoquad.apportion(
            plots, zones, extensive="people", weights=plots.centroid
        ),
        "buffer": lambda: geoquad.buffer(plots.to_crs(4326), "100ft").to_crs(32633).pipe(rounded),
        "compare": lambda: geoquad.compare(plots[:3], plots.iloc[[0, 2, 4]], id="name"),
        "match": lambda: geoquad.match(plots, plots.translate(2, 2)),
        "clean": lambda: geoquad.clean(plots, priority="larger"),  # by its step in the changelog
        "sjoin": lambda: geoquad.sjoin(plots, zones, how="left"),
        "sjoin_nearest": lambda: geoquad.sjoin_nearest(tracks, plots, distance_col="m"),
        "clip": lambda: geoquad.clip(plots, zones),
        "dissolve": lambda: geoquad.dissolve(plots, connected=True, aggfunc={"people": "sum"}),
        "tracks": lambda: geoquad.tracks(tracks, id="ship", time="t"),
        "visits": lambda: geoquad.visits(tracks, zones, id="ship", time="t"),
        "lines": lambda: geoquad.overlaps(routes, zones, touching=True),
        "crossings": lambda: geoquad.overlaps(routes),
        "world": collisions,
    }


def rounded(table: gpd.GeoDataFrame) -> pd.DataFrame:
    """For a result that is only promised to 0.1%."""
    return pd.DataFrame({"hectares": (table.area / 1e4).round(2)})


def collisions() -> pd.DataFrame:
    world = geoquad.World()
    balls = world.add_circles([(0, 0), (10, 0)], 1)
    world.add(shapely.box(-1, -1, 1, 1), (4, 0))
    world.move(balls, [(2.5, 0), (5.25, 0)])
    contacts = world.step()
    return pd.DataFrame(
        np.c_[contacts.pairs.T, contacts.normals, contacts.depths], columns=list("abxyd")
    )


def dtype_name(column: pd.Series) -> str:
    """Text is `object` before pandas 3, and `str` since."""
    plain_text = column.dtype == object and pd.api.types.infer_dtype(column) == "string"
    return "str" if plain_text else str(column.dtype)


def answer(call: Callable[[], pd.DataFrame]) -> dict[str, Any]:
    table = call()
    plain, shapes, crs = pd.DataFrame(table), [], None
    if isinstance(table, gpd.GeoDataFrame):
        plain, crs = plain.drop(columns="geometry"), table.crs.to_epsg()
        shapes = table.normalize().to_wkt(rounding_precision=-1).tolist()
    return {
        "columns": list(table),
        "dtypes": [dtype_name(table[name]) for name in table],
        "index": table.index.tolist(),
        "rows": json.loads(plain.to_json(orient="values", double_precision=15)),
        "geometry": shapes,
        "crs": crs,
        "attrs": list(table.attrs.get("geoquad", ())),
    }


def as_geojson(path: Path) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        geoquad.convert(path, Path(folder, "back.geojson"))
        content = json.loads(Path(folder, "back.geojson").read_bytes())
    for feature in content["features"] if path.suffix == ".zip" else ():  # either winding is right
        feature["geometry"] = shapely.geometry.shape(feature["geometry"]).normalize().wkb_hex
    return content


def tree_answers(path: Path) -> list[Any]:
    tree = pickle.loads(path.read_bytes())
    return [len(tree), sorted(tree.pairs().T.tolist()), tree.insert([(0, 0, 1, 1)]).tolist()]


def store(folder: Path) -> None:
    for suffix in STORED_AS:
        source = "plain.geojson" if suffix == "zip" else "awkward.geojson"
        geoquad.convert(HERE / source, folder / f"layer.{suffix}")
        geoquad.write(program()["overlaps"]().to_crs(4326), folder / f"table.{suffix}")
    tree = geoquad.QuadTree([(k, 0, k + 1.5, 1) for k in range(40)], capacity=4)
    tree.remove([3, 39])
    (folder / "tree.pickle").write_bytes(pickle.dumps(tree))


def opened(path: Path) -> Any:
    return tree_answers(path) if path.suffix == ".pickle" else as_geojson(path)


def record(commit: str) -> None:
    stored = HERE / commit / "stored"
    if not stored.exists():
        stored.mkdir(parents=True)
        store(stored)
    release = {
        "signatures": signatures(),
        "flags": flags(),
        "answers": {name: answer(call) for name, call in program().items()},
        "stored": {path.name: opened(path) for path in sorted(stored.iterdir())},
    }
    (HERE / commit / "release.json").write_text(json.dumps(release) + "\n")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record(sys.argv[1])
