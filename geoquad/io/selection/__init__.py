"""Choosing rows by `where` and `bbox`, and ruling out files and row groups unread."""
