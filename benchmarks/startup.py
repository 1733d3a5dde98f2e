"""The README's command as a whole process, beside `import geopandas`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Trial, measure, ratio, table

DATA = Path(__file__).parents[1] / "data"


def trial(job: str, contender: str) -> Trial:
    def run() -> None:
        with tempfile.TemporaryDirectory() as folder:
            sources = DATA / "countries.geojson", DATA / "lakes.shp"
            ours = [
                "-m",
                "geoquad",
                "overlaps",
                *sources,
                "--id",
                "name",
                "-o",
                f"{folder}/out.gpkg",
            ]
            arguments = ours if contender == "geoquad" else ["-c", "import geopandas"]
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    return Trial(run, lambda _: {}, run)


def report() -> None:
    peer, ours = (measure("startup", "readme", name) for name in ("geopandas", "geoquad"))
    header = ["`import geopandas`", "the README's command", "ratio"]
    table("Start-up", header, [[peer, ours, ratio(ours.seconds, peer.seconds)]])
