"""Verify and repair what a DVC remote holds."""
