"""A reader for each format, and a writer for some. `registry` lists them."""
