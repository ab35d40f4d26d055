"""The user's overrides, in decisions.csv."""
