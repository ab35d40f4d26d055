"""Decode photos to sRGB, and encode their packed JPEGs."""
