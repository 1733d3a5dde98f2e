"""A source made ready once: valid geometry, projected boxes, labels."""
