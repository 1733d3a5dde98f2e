"""GeoTIFF files, read a window at a time."""
