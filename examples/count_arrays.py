"""Count cells in a NumPy array and in an xarray. Run: python count_arrays.py"""

import deepflash_ij
import numpy as np
import xarray
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field

pixels = simulate_field(np.random.default_rng(0), cells=20, shape=(256, 256), faintest=1.5).pixels

# A plain array has no calibration, so give its pixel size in µm.
results = deepflash_ij.predict(pixels, "cfos", pixel_size=PIXEL_SIZE_UM)
print(f"NumPy: {results.count} of 20 simulated cells")
print(results.cells[["roi", "confidence", "area_um2"]].head())

# An xarray names its axes and channels, and carries the pixel size.
image = xarray.DataArray(
    [np.zeros_like(pixels), pixels],
    dims=("channel", "y", "x"),
    coords={"channel": ["DAPI", "cFOS"]},
    attrs={"pixel_size_um": PIXEL_SIZE_UM},
)
results = deepflash_ij.predict(image, "cfos", channel="cFOS")
print(f"xarray: {results.count} of 20 simulated cells")

# ROIs become a label image for scikit-image or napari, or a zip for the ROI Manager.
labels = results.rois().to_labels(pixels.shape)
print(f"They cover {np.mean(labels > 0):.1%} of the field")
deepflash_ij.write_rois(results.rois(), "cells.zip")
