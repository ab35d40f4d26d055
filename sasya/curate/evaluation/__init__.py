"""Compare a selection with count balancing."""
