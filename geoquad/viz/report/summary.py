"""A report's words and counts. The page counts again for the rows that pass its filters."""

import numpy as np

from geoquad._arrays import Ints
from geoquad.errors import counted
from geoquad.viz.partners import is_numbered, is_of_pairs
from geoquad.viz.report import packing
from geoquad.viz.report.packing import PageData
from geoquad.viz.scales import Amounts
from geoquad.viz.scene import Scene

BARS = 10
MEASURES = {"planar": "in the plane", "ellipsoid": "on the ellipsoid"}
HANDLED = {
    "repaired": "Repaired for this analysis only",
    "skipped": "Left out as unusable",
    "emptied": "Features emptied",
    "gaps_left": "Gaps left",
}
RATES = {"precision": "Precision", "recall": "Recall", "f1": "F1"}
ROW_NUMBERS = (
    "Where the feature stands in its layer, counted from 0 in a file. It is not a name or a code."
)


def summary(scene: Scene, rows: Ints) -> PageData:
    """The counts and `spread` here are of all rows, even if the page has only `rows`."""
    labels, classes = scene.labels, scene.classes
    kinds = labels.classes()
    return {
        "noun": labels.noun(),
        "scope": labels.scope(),
        "totals": [
            {
                "how": x.how,
                "words": x.template,
                "unit": unit,
                "values": packing.floats(values[rows]),
            }
            for x, unit, values in labels.totals()
        ],
        "classes": None if kinds is None else packing.integers(kinds[rows]),
        "ground": None if labels.ground is None else packing.integers(labels.ground[rows]),
        "unshared": None if labels.unshared is None else packing.floats(labels.unshared[rows]),
        "legend": {
            "title": scene.legend_title() or "Key",
            "labels": classes.labels,
            "counts": np.bincount(classes.codes, minlength=len(classes.labels)).tolist(),
        },
        "histogram": _histogram(scene, rows),
    }


def facts(scene: Scene) -> list[tuple[str, str]]:
    made = scene.labels.notes
    found = [
        (x, counted(len(y), "feature")) for x, y in zip(scene.names, scene.layers, strict=True)
    ]
    if scene.tracks is not None:
        found[0] = found[0][0], counted(scene.tracks.layer.index.nunique(), "track")
    found += [(said, f"{made[x]:,}") for x, said in HANDLED.items() if made.get(x)]
    if made.get("rows") == len(scene.shapes):
        found += [(name, f"{made[x]:.3f}") for x, name in RATES.items() if made.get(x) is not None]
    if zone := scene.labels.time_zone():
        found.append(("Times", zone))
    found.append(("Coordinates", "no CRS" if scene.crs is None else scene.crs.name))
    if made.get("measure") in MEASURES and scene.labels.measured:
        found.append(("Measured", MEASURES[made["measure"]]))
    return found


def selection(scene: Scene) -> str:
    """Words for a table that is only a part of an answer, which must not pass for all of it."""
    given = scene.labels.notes.get("rows", 0)
    return f"selected from {counted(given, 'row')}" if len(scene.shapes) < given else ""


def terms(scene: Scene) -> list[tuple[str, str]]:
    found = [(scene.renamed.get(term, term), said) for term, said in scene.labels.terms().items()]
    if is_of_pairs(scene):
        sides = scene.labels.subject.sides
        if names := scene.names:
            of = (
                f"both of {names[0]}"
                if len(names) == 1
                else "one of {} and one of {}".format(*names)
            )
            found.append((", ".join(sides), f"A row's two features, {of}."))
        if numbered := [f"{x} row" for k, x in enumerate(sides) if is_numbered(scene, k)]:
            found.append((", ".join(numbered), ROW_NUMBERS))
    if scene.labels.table.index.dtype.kind in "iu":
        of = "zone" if scene.labels.subject.by_class else "row"
        found.append(
            ("row", f"The number that the table gives the {of}. It is not a name or a code.")
        )
    if "Precision" in dict(facts(scene)):
        found.append(("precision, recall", "The matched part of the right layer, and of the left."))
        found.append(("F1", "The harmonic mean of the two."))
    return found


def _histogram(scene: Scene, rows: Ints) -> PageData | None:
    labels = scene.labels
    name = labels.size or (scene.classes.column if scene.classes.amounts else None)
    name = "iou" if name is None and "iou" in labels.subject.columns else name
    amounts = None if name is None else Amounts.of(labels.table[name], labels.unit(name))
    if amounts is None or not (known := ~np.isnan(amounts.values)).any():
        return None
    values = amounts.values[known]
    counts = not amounts.unit and not (values % 1).any()
    bars, names = amounts.graded(values, BARS, BARS if counts else 1)
    codes = np.full(len(known), -1)
    codes[known] = bars
    sized = amounts.unit != "time"
    return {
        "name": scene.column_name(name),
        "labels": names,
        "counts": np.bincount(bars, minlength=len(names)).tolist(),
        "missing": int((~known).sum()),
        "codes": packing.integers(codes[rows]),
        "unit": amounts.unit,
        "column": str(name) if sized else None,
        "spread": [float(np.median(values)), float(values.max())],
    }
