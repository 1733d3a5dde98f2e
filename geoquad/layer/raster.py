"""A raster as a layer. It has the columns and the CRS of its cells, which are read later."""

import numpy as np
import pandas as pd
import pyarrow as pa

from geoquad._memory import usable_memory
from geoquad.errors import ReadError
from geoquad.geometry.column import GeometryColumn
from geoquad.io.dataset import Column
from geoquad.io.files.sniff import RASTER
from geoquad.io.raster.file import Raster, raster_of_dataset, raster_of_scan
from geoquad.io.scan import Size, as_scan
from geoquad.layer.attribute import Attribute
from geoquad.layer.batches import least_memory
from geoquad.layer.layer import Layer
from geoquad.options import Options

HELD_SHARE = 0.1  # of the memory; on the grid, zones take several times their own size


def raster_layer(source: object, name: str, side: int, options: Options) -> Layer:
    scan = as_scan(source, name)
    if not (side == 1 and options.question.takes_raster):
        raise ReadError(
            f"{scan.name if scan else name}: it is a TIFF image, which is not read here. {RASTER}."
        )
    if scan is None:
        raster = raster_of_dataset(source, name, options.crs)
    else:
        raster = raster_of_scan(scan.with_defaults(crs=options.crs))
    attributes = []
    for column in raster.columns:
        band = raster.bands[column]
        attributes.append(
            (column, Attribute(Column(pa.array(band.scaled(np.empty(0, band.dtype))))))
        )
    return Layer(
        raster.image.name,
        GeometryColumn.missing(0),
        raster.crs,
        pd.RangeIndex(0),
        attributes,
        states_crs=raster.states_crs,
        raster=raster,
    )


def outweighs(zones: Size, raster: Raster) -> bool:
    """Whether zones should stream too, though each batch of them may read the same blocks."""
    return least_memory(zones) > min(raster.nbytes, HELD_SHARE * usable_memory())
