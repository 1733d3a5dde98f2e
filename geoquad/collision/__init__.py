"""Exact collisions among shapes that move, in plain numbers."""
