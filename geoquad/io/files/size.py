"""How large a file is, before it is read."""

from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from geoquad.io import registry


def unpacked_size(path: Path, kind: registry.Format) -> int:
    """Of a file with its sidecars, or of all that is in a zip or a folder."""
    if kind in (registry.ZIP, registry.EXCEL):
        with suppress(BadZipFile), ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    beside = (path.with_suffix(spell(x)) for x in kind.sidecars for spell in (str.lower, str.upper))
    files = path.iterdir() if path.is_dir() else [path, *beside]
    return sum({(x := each.stat()).st_ino: x.st_size for each in files if each.is_file()}.values())
