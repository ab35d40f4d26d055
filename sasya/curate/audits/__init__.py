"""Checks that find faults in a collection."""
