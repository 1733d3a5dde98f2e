"""Ground that several polygons share, or that none covers."""
