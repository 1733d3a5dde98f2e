"""One HTML file with a map, a summary and a table."""
