"""Sizes past which input is refused from its header, before memory is spent on it."""

from math import prod

from deepflash_ij.core.errors import InputError

PLANE_PIXELS = 1_100_000_000  # a little over 32,768 squared
SERIES_BYTES = 8 * 2**30
ROIS_PER_SET = 500_000
ZIP_BYTES = 256 * 2**20
MODEL_BYTES = 2**30


def check_image_size(name: str, sizes: dict[str, int], bytes_per_value: int) -> None:
    """Refuse a series, given the length of each of its axes, that is past the limits."""
    if sizes.get("Y", 1) * sizes.get("X", 1) > PLANE_PIXELS:
        raise InputError(
            f"{name}: {sizes['X']} x {sizes['Y']} pixels is past the limit of {PLANE_PIXELS:,} per plane. "
            "Crop or bin the image."
        )
    if prod(sizes.values()) * bytes_per_value > SERIES_BYTES:
        raise InputError(
            f"{name}: the stack unpacks to more than the limit of {SERIES_BYTES >> 30} GiB. "
            "Project it or split it first."
        )
