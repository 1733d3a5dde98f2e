"""`convert`: sources are read in batches, and each is chosen from, redrawn and written."""
