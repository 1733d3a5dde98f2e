"""Which features overlap, where, and by how much."""
