"""Which features are near each other."""
