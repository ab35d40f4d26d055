"""The synthetic sample collection."""
