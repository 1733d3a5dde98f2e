"""Repair, exact tests and measures, on arrays."""
