"""The sourcing list: expected traits less observed ones."""
