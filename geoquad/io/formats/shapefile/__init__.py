"""Shapefiles: the shapes, and their table of attributes."""
