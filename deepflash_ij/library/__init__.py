"""Model files, and models by name."""
