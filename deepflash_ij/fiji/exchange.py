"""Images and ROIs to and from the ImageJ that a pyimagej user started."""

from typing import Any

import jpype
import numpy as np

from deepflash_ij.core.errors import InputError, SetupError
from deepflash_ij.core.limits import check_image_size
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.jvm import java
from deepflash_ij.fiji.rois import decode, encode, to_java
from deepflash_ij.io.series import Series, microns
from deepflash_ij.io.tiff import channel_names

_TYPES = {8: np.uint8, 16: np.uint16, 24: np.uint8, 32: np.float32}


def _as_image_plus(image: Any) -> Any:
    if isinstance(image, java("ij.ImagePlus")):
        return image
    kind = str(image.getClass().getName())
    if not kind.startswith("net.imagej.") or not hasattr(image, "getImgPlus"):
        raise InputError(f"{kind}: this is no image. Pass an ImagePlus, a Dataset, an xarray or a NumPy array.")
    converter = image.context().getService(java("org.scijava.convert.ConvertService").class_)
    converted = converter.convert(image, java("ij.ImagePlus").class_)
    if converted is None:
        raise InputError(f"{image.getName()}: this ImageJ has no legacy layer. Pass ij.py.from_java(dataset) instead.")
    return converted


def image_series(image: Any) -> tuple[str, Series]:
    """The title, and a copy of the stored values, of an ImagePlus or a Dataset."""
    image = _as_image_plus(image)
    title, stack, depth = str(image.getTitle()), image.getStack(), int(image.getBitDepth())
    if depth not in _TYPES:
        raise InputError(f"{title}: the image was closed. Open it again.")
    width, height, channels, slices, frames = map(int, image.getDimensions())
    sizes = {"T": frames, "Z": slices, "C": channels, "Y": height, "X": width} | ({"S": 3} if depth == 24 else {})
    check_image_size(title, sizes, np.dtype(_TYPES[depth]).itemsize)
    pixels = np.empty(tuple(sizes.values()), _TYPES[depth])
    for t, z, c in np.ndindex(frames, slices, channels):
        plane = np.asarray(memoryview(stack.getPixels(image.getStackIndex(c + 1, z + 1, t + 1)))).reshape(height, width)
        pixels[t, z, c] = plane[..., None] >> (16, 8, 0) & 255 if depth == 24 else plane.view(pixels.dtype)
    scale = image.getCalibration()
    if scale.isSigned16Bit():  # ImageJ stores these with 32768 added
        pixels = (pixels ^ 0x8000).view(np.int16)
    names = channel_names([str(stack.getSliceLabel(c + 1) or "") for c in range(channels)], channels)
    size = microns(float(scale.pixelWidth), str(scale.getXUnit())), microns(scale.pixelHeight, str(scale.getYUnit()))
    return title, Series(pixels, "".join(sizes), names, *size)


def roi_set(holder: Any) -> RoiSet:
    """The ROIs of a RoiManager, an Overlay, or an ImagePlus's overlay."""
    if isinstance(holder, java("ij.ImagePlus")):
        if holder.getOverlay() is None:
            raise InputError(f"{holder.getTitle()}: it has no overlay. Add the cells with Image > Overlay.")
        holder = holder.getOverlay()
    if isinstance(holder, java("ij.gui.Overlay")):
        shapes, origin = holder.toArray(), "the overlay"
    elif hasattr(holder, "getRoisAsArray"):
        shapes, origin = holder.getRoisAsArray(), "the ROI Manager"
    else:
        raise InputError(f"{holder.getClass().getName()}: it holds no ROIs. Pass a RoiManager or an Overlay.")
    return decode((("", encode(shape)) for shape in shapes), origin=origin)


def _shapes(rois: RoiSet) -> list[Any]:
    shapes = [to_java(roi.encoded, roi.name) for roi in rois]
    for shape, roi in zip(shapes, rois, strict=True):
        shape.setName(roi.name)
    return shapes


def to_overlay(rois: RoiSet, image: Any = None) -> Any:
    """Add ROIs to the overlay of an ImagePlus, or without one to a new Overlay. Returns the overlay."""
    overlay = None if image is None else image.getOverlay()
    if overlay is None:
        overlay = java("ij.gui.Overlay")()
    for shape in _shapes(rois):
        overlay.add(shape)
    if image is not None:
        image.setOverlay(overlay)
    return overlay


def to_roi_manager(rois: RoiSet, manager: Any = None) -> Any:
    """Add ROIs to the ROI Manager, beside those already there. Returns the manager."""
    if manager is None:
        if java("java.awt.GraphicsEnvironment").isHeadless():
            raise SetupError(
                "The ROI Manager needs a display. Call imagej.init(mode='interactive') first, or use to_overlay()."
            )
        manager = java("ij.plugin.frame.RoiManager").getRoiManager()
    for shape in _shapes(rois):
        manager.add(jpype.JObject(None, java("ij.ImagePlus")), shape, -1)  # -1 keeps the name
    return manager
