"""Self-supervised pretraining and its probes."""
