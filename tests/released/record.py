"""What a release offers: its signatures, flags, answers and stored files.

`python -m tests.released.record COMMIT` records the installed geoquad as that release.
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
STORED_AS = ("gpkg", "fgb", "parquet", "csv", "geojsonl", "zip")


def signatures() -> dict[str, list[list[str]]]:
    owners = {"": geoquad, "tiled.": geoquad.tiled, "QuadTree.": geoquad.QuadTree}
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
    return {
        "overlaps": lambda: geoquad.overlaps(plots, zones.to_crs(4326), id="name"),
        "touching": lambda: geoquad.overlaps(plots, touching=True, geometry=False),
        "largest": lambda: geoquad.overlaps(plots.to_crs(3857), zones, keep="largest"),
        "coverage": lambda: geoquad.coverage(zones, plots, by="people"),
        "flatten": lambda: geoquad.flatten(plots, id="name").sort_values(["ids", "area"]),
        "check": lambda: geoquad.check(plots, id="name"),
        "resolve": lambda: geoquad.resolve(plots, priority="smaller"),
        "apportion": lambda: geoquad.apportion(plots, zones, extensive="people"),
        "overlay": lambda: geoquad.overlay(plots, zones, how="union"),
        "near": lambda: geoquad.near(tracks, plots, distance=100, k=1),
        "encounters": lambda: geoquad.encounters(tracks, id="ship", time="t", distance=30),
    }


def answer(call: Callable[[], pd.DataFrame]) -> dict[str, Any]:
    table = call()
    plain = pd.DataFrame(table)
    if isinstance(table, gpd.GeoDataFrame):
        plain["geometry"] = shapely.length(table.geometry.to_numpy())
    rows = json.loads(plain.to_json(orient="values", double_precision=15))
    return {"columns": list(table), "rows": rows, "attrs": list(table.attrs.get("geoquad", ()))}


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
    (stored := HERE / commit / "stored").mkdir(parents=True)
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
