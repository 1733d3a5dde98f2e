"""GeoJSON, as one document or as lines."""
