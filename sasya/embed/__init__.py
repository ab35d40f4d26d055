"""Embed each photo once, and store the vectors."""
