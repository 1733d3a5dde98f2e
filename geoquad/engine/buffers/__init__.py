"""Buffers by distances on the ellipsoid."""
