"""Download the photos that the sourcing list asks for."""
