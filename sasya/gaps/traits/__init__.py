"""Resolve names, and gather traits from the services."""
