"""Pass ImageJ's own images and ROIs in and out. Run: python imagej_objects.py [FIJI_FOLDER]

With a Fiji folder it starts that Fiji through pyimagej. Without one, it uses the embedded ImageJ.
"""

import sys
from pathlib import Path

import deepflash_ij
import numpy as np
import tifffile
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM, simulate_field
from scyjava import jimport

path = Path("field.tif").absolute()
pixels = simulate_field(np.random.default_rng(0), cells=20, shape=(256, 256), faintest=1.5).pixels
tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / PIXEL_SIZE_UM,) * 2, metadata={"unit": "um"})

ij = None
if len(sys.argv) > 1:
    import imagej

    ij = imagej.init(sys.argv[1])  # before any other call, so that deepflash-ij joins this ImageJ

baseline = deepflash_ij.threshold(path)
image = jimport("ij.IJ").openImage(str(path))

# An ImagePlus brings its calibration along. So does a Dataset.
cells = deepflash_ij.predict(image, "cfos").rois()
print(f"ImagePlus: {len(cells)} of 20 simulated cells; the threshold finds {baseline.count}")
if ij:
    print(f"Dataset: {deepflash_ij.predict(ij.py.to_dataset(image), 'cfos').count} of 20 simulated cells")

# Send the ROIs to the image's overlay. With a display, to_roi_manager(cells) sends them to the ROI Manager.
overlay = deepflash_ij.to_overlay(cells, image)
overlay.add(jimport("ij.gui.OvalRoi")(5, 5, 14, 14))

# An overlay or a RoiManager serves wherever annotations do: in measure, compare and train.
print(deepflash_ij.measure(image, overlay).cells[["roi", "area_um2"]].tail(3))
