"""Assign photos to train, val and test."""
