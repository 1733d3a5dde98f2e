"""A file under another name, for a library that must see nothing beside it."""

import shutil
from pathlib import Path


def link(path: Path, alias: Path, copy: bool = False) -> None:
    if not copy:
        try:
            return alias.symlink_to(path, path.is_dir())
        except OSError:  # Windows lets few users make links
            pass
    if path.is_dir():
        shutil.copytree(path, alias)
    else:
        shutil.copyfile(path, alias)
