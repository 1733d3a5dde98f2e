"""The README's command as a whole process, beside `import geopandas`."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import geoquad
from benchmarks.harness import Trial, in_turns, ratio, table

DATA = Path(__file__).parents[1] / "data"


def trial(job: str, contender: str) -> Trial:
    # As pip did for GeoPandas. An editable install may have no bytecode.
    compileall.compile_dir(Path(geoquad.__file__).parent, quiet=2)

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
    peer, ours = in_turns("startup", ("readme", "geopandas"), ("readme", "geoquad"))
    header = ["`import geopandas`", "the README's command", "ratio"]
    table("Start-up", header, [[peer, ours, ratio(ours.seconds, peer.seconds)]])
