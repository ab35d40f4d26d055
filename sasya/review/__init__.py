"""Inspect a collection: the report and search."""
