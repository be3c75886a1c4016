"""Plain array functions: resampling, scaling, augmenting, tiling, splitting and simulating."""
