"""What a file holds, for `geoquad info`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from geoquad.crs.identify import crs_name
from geoquad.io.columns import type_name
from geoquad.io.dataset import Dataset, JsonObject
from geoquad.io.invalid import treated
from geoquad.io.raster.file import Raster, is_raster, raster_of_scan
from geoquad.io.scan import Scan
from geoquad.io.wkb import TYPE_NAMES, batched, total_bounds

MOST_REASONS = 5


def describe(found: Scan) -> JsonObject:
    """The format, and the facts about one layer or each, as values that JSON holds."""
    if is_raster(found):
        return {"file": found.name, "layers": [_raster_facts(raster_of_scan(found))]}
    found, layers = found.using(doubts_crs=True), []
    layer, titles = found.options.layer, dict[str, dict[str, None]]()
    for fragment in found.fragments:
        with fragment.opened(found.reading.request()) as file:
            if found.is_merged:  # one layer
                formats = titles.setdefault(layer or Path(found.name).name, {})
                formats[file.find(layer)[1].title] = None
                continue
            for name in file.layers() if layer is None else [layer]:
                titles[name] = {file.find(name)[1].title: None}
    for name, formats in titles.items():
        one = found if found.is_merged else found.using(layer=name)
        facts = _facts(one.reading.run(lambda batches, request: treated(batches, "keep", request)))
        layers.append({"name": name, "format": ", ".join(formats), **facts})
    return {"file": found.name, "layers": layers}


def _raster_facts(raster: Raster) -> JsonObject:
    """From its header alone."""
    return {
        "name": Path(raster.image.name).stem,
        "format": "GeoTIFF",
        "width": raster.grid.width,
        "height": raster.grid.height,
        "cell_size": raster.grid.cell_sides.tolist(),
        **_crs_facts(raster.crs, raster.states_crs),
        "extent": raster.grid.extent.tolist(),
        "columns": {name: band.dtype for name, band in raster.bands.items()},
    }


def _crs_facts(crs: CRS | None, is_stated: bool) -> JsonObject:
    return {"crs": crs and crs_name(crs), "crs_name": crs and crs.name, "crs_stated": is_stated}


def _facts(batches: Iterable[Dataset]) -> JsonObject:
    types, counts, corners = Counter[str](), Counter[str](), []
    reasons = list[JsonObject]()
    for data in batches:
        geometry = data.shapes
        missing = shapely.is_missing(geometry)
        with np.errstate(invalid="ignore"):
            invalid = np.flatnonzero(~missing & ~batched(shapely.is_valid, geometry))
        types.update(TYPE_NAMES[kind] for kind in shapely.get_type_id(geometry[~missing]).tolist())
        counts.update(
            count=data.length,
            z=int(shapely.has_z(geometry).sum()),
            missing=int(missing.sum()),
            empty=int(shapely.is_empty(geometry).sum()),
            invalid=len(invalid),
        )
        corners += total_bounds(geometry) or []
        rows = invalid[: MOST_REASONS - len(reasons)]
        whys = zip(data.positions(rows), shapely.is_valid_reason(geometry[rows]), strict=True)
        reasons += [{"feature": data.first + place, "reason": why} for place, why in whys]
    return {
        "count": counts["count"],
        "types": dict(types.most_common()),
        "has_z": bool(counts["z"]),
        **_crs_facts(data.crs, data.states_crs),
        "extent": total_bounds(shapely.points(np.reshape(corners, (-1, 2)))),
        "columns": {name: type_name(column) for name, column in data.columns.items()},
        **{key: counts[key] for key in ("missing", "empty", "invalid")},
        "first_invalid": reasons,
    }
