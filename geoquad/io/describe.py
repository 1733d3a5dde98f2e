"""What a file holds, for `geoquad info`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import shapely

from geoquad.crs.identify import crs_name
from geoquad.io.columns import type_name
from geoquad.io.dataset import Dataset, JsonObject
from geoquad.io.invalid import treated
from geoquad.io.scan import Scan
from geoquad.io.wkb import TYPE_NAMES, batched, total_bounds

MOST_REASONS = 5


def describe(found: Scan) -> JsonObject:
    """The format, and the facts about one layer or each, as values that JSON holds."""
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
        "crs": None if data.crs is None else crs_name(data.crs),
        "crs_name": None if data.crs is None else data.crs.name,
        "crs_stated": data.states_crs,
        "extent": total_bounds(shapely.points(np.reshape(corners, (-1, 2)))),
        "columns": {name: type_name(column) for name, column in data.columns.items()},
        **{key: counts[key] for key in ("missing", "empty", "invalid")},
        "first_invalid": reasons,
    }
