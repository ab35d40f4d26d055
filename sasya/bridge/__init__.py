"""BRIDGE: generated variants where data is sparse (arXiv 2611.02952)."""
