"""Whether areas are anywhere as wide as some distance, on the ground."""

import numpy as np
import shapely

from geoquad._arrays import Floats, Geometries, Mask
from geoquad.engine.buffers.flat import flat_buffers
from geoquad.geometry.overlay.robust import made_valid
from geoquad.layer.cartesian import CartesianFrame
from geoquad.layer.pairing import LayerPair


def are_wide(layers: LayerPair, polygons: Geometries, width: float) -> Mask:
    """Whether a circle `width` across fits in each."""
    cartesian = CartesianFrame.of(layers)

    def work(shapes: Geometries) -> Mask:
        shapes = _in_metres(shapes, cartesian)
        areas = shapely.area(shapes)
        wide = (2 * areas >= width * shapely.length(shapes)) & (areas > 0)
        unsure = ~wide & (areas > np.pi * width**2 / 4)
        cores = flat_buffers(made_valid(shapes[unsure]), np.full(unsure.sum(), -width / 2), 4)
        wide[unsure] = shapely.is_geometry(cores)
        return wide

    return layers.pool.rowwise(work, polygons, label="measuring")


def _in_metres(shapes: Geometries, cartesian: CartesianFrame) -> Geometries:
    """Each by the map's scale at its own middle."""
    boxes = np.nan_to_num(shapely.bounds(shapes))
    middles: Floats = (boxes[:, :2] + boxes[:, 2:]) / 2
    xy, owner = shapely.get_coordinates(shapes, return_index=True)
    metres = np.einsum("ij,ijk->ik", xy - middles[owner], cartesian.scales(middles)[owner])
    return shapely.set_coordinates(shapes.copy(), metres)
