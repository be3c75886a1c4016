"""A whole study: its design, counting, statistics and report."""
