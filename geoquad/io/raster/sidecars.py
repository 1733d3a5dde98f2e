"""A private folder with a GeoTIFF and those of its sidecars that lead nowhere else.

To find a band's mask, GDAL opens with any of its drivers a `.msk`, an `.ovr`, an `.aux`, and
whatever file or address the metadata gives as `OVERVIEW_FILE`.
"""

import re
import shutil
import tempfile
import weakref
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from geoquad.errors import ReadError
from geoquad.io.files.encoding import decode
from geoquad.io.files.links import link
from geoquad.io.files.markup import DECLARATION, tree
from geoquad.io.files.open import blaming
from geoquad.io.files.sniff import TIFF


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(TIFF, file.read(4)))


class PrivateFolder:
    """It goes when this does."""

    def __init__(self, original: Path) -> None:
        folder = Path(tempfile.mkdtemp(prefix="geoquad-"))
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.image = folder / "image.tif"
        link(original, self.image)

        stem, suffix = original.stem, original.suffix
        beside = [x for x in original.parent.iterdir() if x.name.lower().startswith(stem.lower())]

        def sidecar(*endings: str) -> Path | None:
            found = (x for end in endings for x in beside if x.name.lower() == (stem + end).lower())
            # Where case tells files apart, a.tif and A.tif each have their own.
            ranked = sorted(filter(Path.is_file, found), key=lambda x: not x.name.startswith(stem))
            return next(iter(ranked), None)

        if world := sidecar(".tfw", f"{suffix}w", ".wld"):
            (folder / "image.tfw").write_text(_text_of(world), "utf-8")
        prj = sidecar(".prj")
        self.wkt = _text_of(prj).strip() if prj else ""
        _write_metadata(sidecar(f"{suffix}.aux.xml"), self.image)
        self.mask = None
        if mask := sidecar(f"{suffix}.msk"):
            if not is_tiff(mask):
                raise ReadError(f"its mask, {mask.name}, is not a TIFF. Restore or remove that")
            self.mask = folder / "image.tif.msk"
            link(mask, self.mask)
            _write_metadata(None, self.mask)


def _text_of(path: Path) -> str:
    return decode(path.read_bytes(), errors="replace").lstrip("\ufeff")


def _write_metadata(given: Path | None, image: Path) -> None:
    """An `.aux.xml` overrules its TIFF, so this one names overviews that are nowhere."""
    root = Element("PAMDataset")
    if given:
        with blaming(given.name, ReadError):
            root = tree(DECLARATION.sub("", _text_of(given)))
    root[:] = [each for each in root if each.get("domain", "").upper() != "OVERVIEWS"]
    overviews = SubElement(root, "Metadata", domain="OVERVIEWS")
    SubElement(overviews, "MDI", key="OVERVIEW_FILE").text = ":::BASE:::none"
    Path(f"{image}.aux.xml").write_text(tostring(root, "unicode"), "utf-8")
