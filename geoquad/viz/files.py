"""The pictures that the command writes beside a table."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd

from geoquad.errors import GeoquadWarning, WriteError, needs
from geoquad.io.files.atomic import check_place, located
from geoquad.io.raster.file import is_raster
from geoquad.io.scan import Scan
from geoquad.layer.open import open_layers
from geoquad.options import gather, shared_among
from geoquad.viz.plot import save_plot
from geoquad.viz.report.page import leaflet, report
from geoquad.viz.sources import PICTURE

SUFFIXES = {"--report": (".html", ".htm"), "--plot": (".png", ".svg", ".pdf", ".jpg", ".jpeg")}


@dataclass(frozen=True)
class Pictures:
    report: str | None
    plot: str | None
    overwrite: bool

    def check(self, output: str | None, inputs: Sequence[str]) -> None:
        """Raise now for whatever would stop `write`."""
        for (option, suffixes), path in zip(
            SUFFIXES.items(), (self.report, self.plot), strict=True
        ):
            if path is None:
                continue
            if Path(path).suffix.lower() not in suffixes:
                raise WriteError(
                    f"{path}: {option} needs a name that ends in {', '.join(suffixes)}."
                )
            if output is not None and located(output) == located(path):
                raise WriteError(f"{path}: both -o and {option} name it. Give each its own file.")
            check_place(path, inputs=inputs, overwrite=self.overwrite)
        if self.report is not None:
            leaflet()
        if self.plot is not None:
            needs("matplotlib", "plot")

    def write(
        self, table: gpd.GeoDataFrame, sources: Sequence[Scan], given: Mapping[str, object]
    ) -> None:
        """`given` are the options of the analysis."""
        options = gather(PICTURE, shared_among(given) | {"invalid": "skip"}, id=given.get("id"))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", GeoquadWarning)  # the analysis has given them
            layers = open_layers([x for x in sources if not is_raster(x)], options)
        named = zip(("left", "right"), options.layer[: len(layers)], strict=False)
        labels = {side: str(layer) for side, layer in named if layer}
        if self.report is not None:
            report(table, self.report, *layers, labels=labels, overwrite=self.overwrite)
        if self.plot is not None:
            save_plot(table, self.plot, layers, labels, self.overwrite)
