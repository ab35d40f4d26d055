"""Label each photo on each axis."""
