"""Vector math that gives the same bits on every machine."""
