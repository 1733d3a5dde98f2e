"""Coordinate reference systems: what they are, and moving between them."""
