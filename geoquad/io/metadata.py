"""What a table format has no place for, kept as JSON in the layer's metadata.

The notes say which column holds ids, which hold JSON text, and what renamed ones were called.
Other programs see an ordinary table. They may edit it too, so no note is taken on trust.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from geoquad.errors import GeoquadError, first_few
from geoquad.io import jsontext
from geoquad.io.columns import is_text, to_values
from geoquad.io.dataset import Column, Dataset, JsonObject
from geoquad.io.job import Job

NOTES_KEY = "geoquad"
BECAME_JSON = "lists, objects or mixed values are stored as JSON text"
FLAGS = ("json", "sparse", "whole")


def note_lost_members(job: Job, of_features: Iterable[str], of_layer: Iterable[str] = ()) -> None:
    """Tell of GeoJSON's foreign members. A `bbox`, or a layer's `name`, is no loss."""
    names = [*of_features, *(name for name in of_layer if name != "name")]
    if lost := [name for name in dict.fromkeys(names) if name != "bbox"]:
        job.changes.append(f"foreign members were left out ({first_few(lost)})")


def notes_for(data: Dataset, columns: dict[str, Column], stored: dict[str, str]) -> str | None:
    """The notes for `columns`, which are written under the names in `stored`."""
    about_columns = {}
    for name, column in columns.items():
        about: JsonObject = {flag: True for flag in FLAGS if getattr(column, flag)}
        if stored[name] != name:
            about["name"] = name
        if pa.types.is_timestamp(column.values.type):
            about["zone"] = column.values.type.tz
        if about:
            about_columns[stored[name]] = about
    notes = {"columns": about_columns, "id": data.id, "members": data.members, "attrs": data.attrs}
    notes = {key: value for key, value in notes.items() if value}
    return jsontext.dumps(notes).decode() if notes else None


def needed_columns(text: str | bytes | None) -> set[str]:
    """Those to read whatever is asked for: the ids, and any stored under another name."""
    return {str(_parsed(text).get("id")), *renamed_columns(text)}


def renamed_columns(text: str | bytes | None) -> set[str]:
    """As they are stored."""
    about = _mapping(_parsed(text).get("columns"))
    return {name for name, each in about.items() if "name" in _mapping(each)}


def _parsed(text: str | bytes | None) -> JsonObject:
    try:
        return _mapping(jsontext.loads(text or "{}"))
    except (GeoquadError, UnicodeError):
        return {}


def restore_notes(data: Dataset, text: str | bytes | None) -> None:
    notes = _parsed(text)
    about = {name: _mapping(_mapping(notes.get("columns")).get(name)) for name in data.columns}
    names = [str(each.get("name", name)) for name, each in about.items()]
    columns = [_restored(data.columns[name], each) for name, each in about.items()]
    if len(set(names)) < len(names):
        names = list(data.columns)
    data.columns = dict(zip(names, columns, strict=True))
    if notes.get("id") in names:
        data.id = notes["id"]
    data.members = _mapping(notes.get("members"))
    data.attrs = _mapping(notes.get("attrs"))


def _mapping(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _restored(column: Column, about: JsonObject) -> Column:
    kind = column.values.type
    whole = bool(about.get("whole")) and pa.types.is_floating(kind)
    column = replace(column, sparse=bool(about.get("sparse")), whole=whole)
    with suppress(GeoquadError, pa.ArrowException):
        if about.get("json") and is_text(kind):
            to_values(replace(column, json=True))
            return replace(column, json=True)
        if pa.types.is_timestamp(kind) and isinstance(about.get("zone", 0), str | None):
            zoned = pa.timestamp(kind.unit, about["zone"])
            return replace(column, values=column.values.cast(zoned))
    return column
