"""Projects: creating and upgrading them, their experiments, and what DVC records of them."""
