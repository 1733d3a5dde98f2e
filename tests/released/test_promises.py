"""Programs written against a release keep working, and what it stored still opens."""

import inspect
import json
import math
from typing import Any

import pytest

from tests.released import record

pytestmark = pytest.mark.filterwarnings("ignore::geoquad.GeoquadWarning")

RELEASES = {
    path.parent.name: json.loads(path.read_text(encoding="utf-8"))
    for path in sorted(record.HERE.glob("*/release.json"))
}


def recorded(part):
    cases = [
        pytest.param(commit, name, old, id=f"{commit}-{name}")
        for commit, release in RELEASES.items()
        for name, old in release[part].items()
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


@recorded("signatures")
def test_a_released_call_still_binds(commit, name, old):
    assert still_callable(old, record.signatures()[name])


@recorded("flags")
def test_a_released_verb_keeps_its_flags(commit, name, old):
    assert set(old) <= set(record.flags()[name])


@recorded("answers")
def test_a_released_program_gets_the_same_answer(commit, name, old):
    new = record.answer(record.program()[name])
    assert new["columns"] == old["columns"]
    assert close(old["rows"], new["rows"])
    assert set(old["attrs"]) <= set(new["attrs"])


@recorded("stored")
def test_a_stored_file_opens_whole(commit, name, old):
    new = record.opened(record.HERE / commit / "stored" / name)
    assert json.dumps(new, sort_keys=True) == json.dumps(old, sort_keys=True)
