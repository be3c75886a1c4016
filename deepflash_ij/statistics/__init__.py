"""Group tests, folds and scores."""
