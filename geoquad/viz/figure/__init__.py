"""The static map, on Matplotlib, which the modules here import."""
