"""A program for the last release keeps working, and what any release stored opens whole.

A call may break only with an upgrade step in CHANGELOG.md. A stored file never may.
"""

import inspect
import json
import math
from typing import Any

import pytest
import shapely

from tests.conftest import ROOT
from tests.released import record

pytestmark = pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")

RELEASES = {
    path.parent.name: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(record.HERE.glob("*/release.json"))
}
LAST = "9e52f75"
# The recorded cases that were broken on purpose, each with the call or flag that its step names.
# Where the step gives the old answer back, `record.program` takes it instead.
UPGRADED: dict[tuple[str, str], str] = {
    ("signatures", "overlaps"): "antimeridian",
}


def recorded(part, commits=(LAST,)):
    cases = [
        pytest.param(commit, name, old, id=f"{commit}-{name}")
        for commit in commits
        for name, old in RELEASES[commit][part].items()
    ]
    assert cases
    return pytest.mark.parametrize(("commit", "name", "old"), cases)


def close(old: Any, new: Any) -> bool:
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(close, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-9)
    return bool(old == new)


def still_callable(old: list[list[str]], new: list[list[str]]) -> bool:
    positional = [p for p in old if p[1] == "POSITIONAL_OR_KEYWORD"]
    defaults = {name: default for name, _, default in new}
    required = repr(inspect.Parameter.empty)
    added = [p for p in new if p[0] not in {q[0] for q in old} and not p[1].startswith("VAR")]
    return (
        [p[:2] for p in new[: len(positional)]] == [p[:2] for p in positional]
        and all(name in defaults and was in (required, defaults[name]) for name, _, was in old)
        and all(default != required for _, _, default in added)
    )


def same_shape(old: str | None, new: str | None) -> bool:
    """Of one type, in as many parts, and in the same place. A vertex along an edge may differ."""
    if old is None or new is None:
        return old is new
    both = shapely.from_wkt([old, new])
    counts = shapely.get_type_id(both), shapely.get_num_geometries(both), shapely.has_z(both)
    return (
        all(a == b for a, b in counts)
        and close(*shapely.area(both))
        and close(*shapely.length(both))
        and (shapely.is_empty(both).all() or shapely.hausdorff_distance(*both) < 1e-6)
    )


def differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    same = {part: old[part] == new[part] for part in ("columns", "dtypes", "index", "crs")}
    same["rows"] = close(old["rows"], new["rows"])
    same["geometry"] = all(map(same_shape, old["geometry"], new["geometry"]))
    same["attrs"] = set(old["attrs"]) <= set(new["attrs"])
    return [part for part, holds in same.items() if not holds]


def assert_kept(part: str, name: str, broken: list[str]) -> None:
    if (part, name) in UPGRADED:
        assert broken, "it works as it did, so take it out of UPGRADED"
        assert f"`{UPGRADED[part, name]}" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    else:
        assert not broken


def as_text(name: str, content: Any) -> str:
    """A workbook's record has its values but not its cells' types, which 9e52f75 misread."""

    def cell(value: Any) -> str:
        return str(int(value) if isinstance(value, bool) else value).removesuffix(".0")

    if name.endswith(".xlsx"):
        features = [
            each | {"properties": {key: cell(x) for key, x in each["properties"].items()}}
            for each in content["features"]
        ]
        content = content | {"features": features}
    return json.dumps(content, sort_keys=True)


@recorded("signatures")
def test_a_released_call_still_binds(commit, name, old):
    new = record.signatures().get(name)
    binds = new is not None and still_callable(old, new)
    assert_kept("signatures", name, [] if binds else [f"{old} is now {new}"])


@recorded("flags")
def test_a_released_verb_keeps_its_flags(commit, name, old):
    assert_kept("flags", name, sorted(set(old) - set(record.flags()[name])))


@recorded("answers")
def test_a_released_program_gets_the_same_answer(commit, name, old):
    assert_kept("answers", name, differences(old, record.answer(record.program()[name])))


def test_a_moved_shape_and_a_changed_dtype_are_noticed():
    table = record.program()["resolve"]()
    changed = table.set_geometry(table.translate(0.001, 0)).astype({"people": "Int64"})
    old, new = record.answer(lambda: table), record.answer(lambda: changed)
    assert differences(old, new) == ["dtypes", "geometry"]


@recorded("stored", RELEASES)
def test_a_stored_file_opens_whole(commit, name, old):
    new = record.opened(record.HERE / commit / "stored" / name)
    assert as_text(name, new) == as_text(name, old)
