"""From polygons that should tile the ground to a valid coverage."""
