"""Zones against the cells of a raster."""
