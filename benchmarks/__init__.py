"""Measurements. docs/benchmarks.md gives the commands and their current results."""
