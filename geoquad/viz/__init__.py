"""Pictures of tables: a static map, an interactive map, and a report in one file."""
