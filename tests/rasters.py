"""Small GeoTIFFs, and their cells as polygons."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio import Affine

UTM = Affine(30, 0, 500_000, 0, -30, 5_000_000)


def save(path, values, transform=UTM, crs=32633, **profile):
    values = np.asarray(values)
    bands = values.reshape(-1, *values.shape[-2:])
    count, height, width = bands.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **profile
    ) as file:
        file.write(bands)
    return path


def placed(shapes, transform=UTM, crs=32633):
    """Shapes that are drawn in columns and rows, on the map."""
    on_map = gpd.GeoSeries(shapes, crs=crs).affine_transform(transform.to_shapely())
    return on_map.to_frame("geometry")


def as_polygons(path):
    with rasterio.open(path) as file:
        bands, transform, crs = file.read(masked=True), file.transform, file.crs
    row, column = np.nonzero(~np.ma.getmaskarray(bands).all(axis=0))
    cells = placed(shapely.box(column, row, column + 1, row + 1), transform, crs)
    for number, band in enumerate(bands[:, row, column], 1):
        cells[f"band_{number}"] = (
            band.astype(float).filled(np.nan) if band.mask.any() else band.data
        )
    return cells


def hard_zones(rng, width, height):
    """In columns and rows: with holes and parts, on borders, tiny, vast, outside and missing."""

    def star(x, y, radius):
        angles = np.linspace(0, 2 * np.pi, 41)[:-1]
        reach = radius * rng.uniform(0.5, 1, 40)
        return shapely.Polygon(np.c_[x + reach * np.cos(angles), y + reach * np.sin(angles)])

    zones = []
    for x, y in rng.uniform(0, [width, height], (4, 2)):
        corner = np.floor([x, y, x, y])
        zones += [
            star(x, y, 7).difference(star(x, y, 3)),
            shapely.MultiPolygon([star(x, y, 2), star(x + 6, y - 1, 3)]),
            star(x, y, 0.2),
            shapely.box(*corner + np.array([0, 0, 3, 2])),
            shapely.Polygon(corner[:2] + np.array([[0, -3], [3, 0], [0, 3], [-3, 0]])),
        ]
    whole = shapely.box(0, 0, width, height)
    return [*zones, whole, whole.buffer(2), shapely.box(-3, 0, 0, 5), star(-20, 0, 3), None]
