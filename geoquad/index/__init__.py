"""The quadtree."""
