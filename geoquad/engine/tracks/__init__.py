"""When moving objects are near each other."""
