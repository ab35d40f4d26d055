"""What every package shares: errors, params, table schemas, files, caches and vector math."""
