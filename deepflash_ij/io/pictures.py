"""PNG, JPEG and BMP: formats without axes, channel names or a microscope's calibration."""

from collections.abc import Iterator
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image

from deepflash_ij.core.limits import check_image_size
from deepflash_ij.io.series import Series


def read_picture(path: Path) -> Iterator[Series]:
    PIL.Image.MAX_IMAGE_PIXELS = None  # our own limit, below, has the clearer message
    with PIL.Image.open(path) as picture:
        check_image_size(str(path), {"Y": picture.height, "X": picture.width}, 1)
        # Pillow keeps a palette's stored values, but cuts 16-bit colour down to 8.
        colour_png = picture.format == "PNG" and picture.mode in ("RGB", "RGBA", "LA")
        pixels = imagecodecs.png_decode(path.read_bytes()) if colour_png else np.asarray(picture)
        yield Series(pixels, "YXS"[: pixels.ndim], lossy=picture.format == "JPEG")
