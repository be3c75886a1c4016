"""Types, options, limits and errors."""
