"""An image as every step sees it: one projected frame with its channels and calibration."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.scratch import bands, zeros

if TYPE_CHECKING:
    import xarray


def plain_name(name: str) -> str:
    """A channel name without case or punctuation, so that 'c-Fos' is 'cFOS'."""
    return re.sub(r"[\W_]", "", name.casefold())


def fingerprint(plane: np.ndarray) -> str:
    """SHA-256 of a plane's pixels, which survives renaming and saving in another format."""
    digest = hashlib.sha256()
    for rows in bands(plane.shape):
        digest.update(np.ascontiguousarray(plane[rows]).data)
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Image:
    """Raw values as (C, Y, X). An unnamed channel has the name ''."""

    name: str
    planes: np.ndarray
    channels: tuple[str, ...]
    pixel_size_um: float | None = None
    pixel_aspect: float = 1.0
    """A pixel's height over its width."""
    series: int = 0
    frame: int = 0
    """Series and time point, counted from 1; 0 where the file has only one."""
    stack_shape: tuple[int, int, int] = (1, 1, 1)
    """The channels, slices and frames of the series that this was projected from."""
    aliases: tuple[str, ...] = ()
    """Other names for a lone channel, such as 'green' and '2' for an RGB file with only green in it."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.planes.shape[1], self.planes.shape[2]

    @property
    def suffix(self) -> str:
        """What tells this image from the others in its file: '', '_s2', '_t5' or '_s2_t5'."""
        return (f"_s{self.series}" if self.series else "") + (f"_t{self.frame}" if self.frame else "")

    @property
    def pixel_area_um2(self) -> float | None:
        return self.pixel_size_um**2 * self.pixel_aspect if self.pixel_size_um else None

    def select(self, indices: Sequence[int]) -> np.ndarray:
        """These channels as (C, Y, X), without a copy if there is only one."""
        if len(indices) == 1:
            return self.planes[indices[0]][None]
        chosen = zeros((len(indices), *self.shape), self.planes.dtype)
        for rows in bands(self.shape):
            chosen[:, rows] = self.planes[list(indices), rows]
        return chosen

    def channel_label(self, index: int) -> str:
        return self.channels[index] or str(index + 1)

    def channels_named(self, name: str) -> list[int]:
        wanted = plain_name(name)
        return [index for index, own in enumerate(self.channels) if wanted and plain_name(own) == wanted]

    def channel_index(self, channel: str | int | None, *, expected: str = "") -> int:
        """Resolve a name, or a number from 1. Without one, take the only channel or the `expected` one."""
        lone = len(self.channels) == 1
        offer = ", ".join(f"{number} {name}".strip() for number, name in enumerate(self.channels, 1))
        if channel is None:
            matches = [0] if lone else self.channels_named(expected)
            if len(matches) != 1:
                raise InputError(f"{self.name}: it has several channels ({offer}). Choose one with --channel.")
            return matches[0]
        text = str(channel).strip()
        if text.isdecimal() and 1 <= int(text) <= len(self.channels):
            return int(text) - 1
        matches = self.channels_named(text)
        if len(matches) == 1:
            return matches[0]
        if lone and (text.casefold() in self.aliases or not (self.channels[0] or text.isdecimal())):
            return 0
        raise InputError(
            f"{self.name}: {'several channels are' if matches else 'no channel is'} called '{text}' "
            f"(it has {offer}). Give --channel one of these names or numbers."
        )

    def channel_indices(self, channels: str | int | None, *, expected: Sequence[str] = ("",)) -> list[int]:
        """As `channel_index`, for several channels joined by commas."""
        if channels is None:
            if len(expected) > len(self.channels):
                raise InputError(
                    f"{self.name}: the model needs {len(expected)} channels and the image has "
                    f"{len(self.channels)}. Use images with the channels that trained it."
                )
            return [self.channel_index(None, expected=name) for name in expected]
        parts = [channels] if self.channels_named(str(channels)) else str(channels).split(",")
        return [self.channel_index(part) for part in parts]

    def to_xarray(self) -> "xarray.DataArray":
        """The same pixels with named axes. Every function that takes images accepts the result."""
        import xarray

        return xarray.DataArray(
            self.planes,
            dims=("channel", "y", "x"),
            coords={"channel": list(self.channels)},
            name=self.name,
            attrs={"pixel_size_um": self.pixel_size_um},
        )
