"""Rank photos by a text or an example."""
