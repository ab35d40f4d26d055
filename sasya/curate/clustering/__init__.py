"""Composition clusters, duplicates and scenes."""
