"""MapInfo's two formats, through GDAL: MIF with its .mid, and native TAB. Read only."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from geoquad.errors import ReadError, counted
from geoquad.io import registry
from geoquad.io.dataset import Dataset, Request
from geoquad.io.files.encoding import NAME_IT, decode, read_text
from geoquad.io.files.links import link
from geoquad.io.formats import gdal

CHARSET = re.compile(r'(?im)(charset\s+"?)([\w-]+)')
# By the names that MapInfo gives them. ISO8859_2 and CodePage850 say which they are.
CODE_PAGES = {
    **{"latin2": 1250, "cyrillic": 1251, "latin1": 1252, "greek": 1253, "turkish": 1254},
    **{"hebrew": 1255, "arabic": 1256, "balticrim": 1257, "vietnamese": 1258, "thai": 874},
    **{"japanese": 932, "simpchinese": 936, "korean": 949, "tradchinese": 950},
}
OBJECT = re.compile(
    r"(?im)^[ \t]*(none|(?:multi)?point|p?line|region|arc|text|(?:round)?rect|ellipse|collection)\b"
)
# GDAL reads a number as far as it is one, and takes the rest for nothing.
TYPO = re.compile(r"(?m)^(?=[ \t]*-?\d\S*[ \t]+-?\d).*[^\s\d.eE+-].*")
ROW = re.compile(r'(?:"[^"]*"|[^"\r\n]+)+')
NEUTRAL = r"\1Neutral"  # GDAL then passes text on as it is


def _declared(path: Path) -> str | None:
    with path.open("rb") as file:
        found = CHARSET.search(file.read(1000).decode("latin-1"))
    name = found[2].lower().replace("codepage", "cp") if found else ""
    if page := CODE_PAGES.get(name.removeprefix("windows")):
        return f"cp{page}"
    return name if re.fullmatch(r"cp(437|8[56]\d)|iso8859_\d|utf-8", name) else None


def _part(request: Request, suffix: str) -> Path:
    if part := gdal.sidecars(request.path).get(suffix):
        return part
    raise ReadError(f"it has no {suffix} beside it. Copy all its files, which share its name")


def read_mif(request: Request) -> Iterator[Dataset]:
    declared = _declared(request.path)
    text = CHARSET.sub(NEUTRAL, read_text(request, declared), 1)
    path = gdal.private_text(f"\n{text}", "", ".mif", request)
    # GDAL stops without a word where either file does. A collection's parts look like objects.
    if typo := TYPO.search(text):
        line = text.count("\n", 0, typo.start()) + 1
        raise ReadError(
            f"line {line} has {typo[0].strip()[:40]!r}, which is not an x and a y. Fix it"
        )
    body = re.split(r"(?im)^data\s*$", text, maxsplit=1)[-1]
    objects = [each.lower() for each in OBJECT.findall(body)]
    counts = set() if "collection" in objects else {len(objects)}
    if not re.search(r"(?im)^\s*columns\s+0\b", text):
        values = read_text(replace(request, path=_part(request, ".mid")), declared)
        path.with_suffix(".mid").write_text(values, encoding="utf-8", newline="")
        counts.add(len(ROW.findall(values)))
    data = gdal.read_whole(path, request)
    if max(counts, default=0) > data.length:
        raise ReadError(
            f"only {data.length:,} of its {counted(max(counts), 'feature')} can be read, so its "
            ".mif or .mid is damaged or cut short. Copy or export both again"
        )
    yield data


def read_tab(request: Request) -> Iterator[Dataset]:
    declared = _declared(request.path)
    text = read_text(request, declared)
    # Its other kinds are views of other files.
    elsewhere = re.search(r"(?im)^\s*(open\s+table|create\s+view)|isseamless", text)
    if elsewhere or not re.search(r"(?im)^\s*type\s+(native|linked)\s", text):
        raise ReadError("it is a MapInfo table that points to other files. Export it as MIF")
    path = gdal.private_text(f"\n{CHARSET.sub(NEUTRAL, text)}", "!table fields", ".tab", request)
    for suffix in registry.TAB.sidecars:
        link(_part(request, suffix), path.with_suffix(suffix))
    data = gdal.read_whole(path, request, raw_text=True)
    encoding = request.encoding or declared or "utf-8"
    try:
        _decode(data, encoding)
    except UnicodeError:
        raise ReadError(f"the text in its .dat is not {encoding}. {NAME_IT}") from None
    yield data


def _decode(data: Dataset, encoding: str) -> None:
    for name, column in data.columns.items():
        if pa.types.is_binary(column.values.type):
            cells = column.values.to_pylist()
            texts = [None if x is None else decode(x, encoding) for x in cells]
            data.columns[name] = replace(column, values=pa.array(texts, pa.large_string()))
