"""Label, audit, split, allocate and evaluate. It loads no model."""
