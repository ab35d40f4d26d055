"""The loop around pretraining: score, select anchors, generate, continue."""
