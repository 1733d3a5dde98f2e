"""Converting GeoJSON to GeoParquet or GeoPackage: with geoquad, and with GeoPandas."""

from pathlib import Path
from typing import Any


def prepare(folder: Path, frame: Any) -> Path:
    """Write the GeoJSON input. GeoPandas writes it, so that it favours neither reader."""
    source = Path(folder) / "conversion.geojson"
    source.write_text(frame.to_json(drop_id=True, to_wgs84=True), encoding="utf-8")
    return source


def ours(source: Path, target: Path) -> None:
    import geoquad

    Path(target).unlink(missing_ok=True)
    geoquad.convert(source, target)


def peer(source: Path, target: Path) -> None:
    import geopandas

    Path(target).unlink(missing_ok=True)
    frame = geopandas.read_file(source)
    if Path(target).suffix == ".parquet":
        frame.to_parquet(target)
    else:
        frame.to_file(target)
