"""Coordinate reference systems: what they are, and reprojecting between them."""
