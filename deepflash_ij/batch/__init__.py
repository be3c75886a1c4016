"""Many images: resuming, per-image failures, threads and Dask."""
