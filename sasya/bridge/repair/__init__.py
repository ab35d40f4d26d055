"""Variants for the packed dataset."""
