"""Pictures of cells' crops, and of what a classifier makes of them, as data URIs."""

from collections.abc import Sequence

import cv2
import numpy as np

from deepflash_ij.report.thumbnails import jpeg_uri

_HEIGHT_PX = 144
_FILTERS = 8
_OUTLINE = (255, 225, 77)


def _tile(values: np.ndarray, colours: int | None = None) -> np.ndarray:
    """RGB, for values from 0 to 1."""
    scale = _HEIGHT_PX / values.shape[0]
    grey = np.rint(255 * np.clip(values, 0, 1)).astype(np.uint8)
    grey = cv2.resize(grey, (max(1, round(values.shape[1] * scale)), _HEIGHT_PX), interpolation=cv2.INTER_NEAREST)
    return (
        np.dstack([grey] * 3) if colours is None else np.ascontiguousarray(cv2.applyColorMap(grey, colours)[..., ::-1])
    )


def _strip(tiles: Sequence[np.ndarray]) -> str:
    spaced = [np.pad(tile, [(0, 0), (0, 4), (0, 0)], constant_values=255) for tile in tiles]
    return jpeg_uri(np.hstack(spaced)[:, :-4], quality=85)


def hidden_maps(layer: np.ndarray) -> str:
    """The most active filters of a layer (Y, X, filters), each up to its own maximum."""
    maps = sorted(np.moveaxis(layer, -1, 0), key=lambda own: -own.max())[:_FILTERS]
    return _strip([_tile(own / (own.max() or 1), cv2.COLORMAP_VIRIDIS) for own in maps])


class Painter:
    """Shows a crop's channels side by side. A channel has the same display range in all cells."""

    def __init__(self, crops: Sequence[np.ndarray], *, outlined: bool) -> None:
        sample = np.concatenate([crop.reshape(-1, crop.shape[-1]) for crop in crops[:: 1 + len(crops) // 500]])
        self._low, high = np.percentile(sample[:, :-1], [5, 99.7], axis=0)
        self._span, self._outlined = np.maximum(high - self._low, 1e-6), outlined

    def _paint(self, crop: np.ndarray, layers: np.ndarray, colours: int | None = None) -> str:
        tiles = [_tile(layer, colours) for layer in np.moveaxis(layers, -1, 0)]
        if self._outlined:
            inside = cv2.resize(np.ascontiguousarray(crop[..., -1]), tiles[0].shape[1::-1]) > 0.5
            contours = cv2.findContours(inside.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
            for tile in tiles:
                cv2.drawContours(tile, contours, -1, _OUTLINE, 1, cv2.LINE_AA)
        return _strip(tiles)

    def channels(self, crop: np.ndarray) -> str:
        return self._paint(crop, (crop[..., :-1] - self._low) / self._span)

    def saliency(self, crop: np.ndarray, saliency: np.ndarray) -> str:
        """All channels on one scale, so that they can be compared."""
        return self._paint(crop, saliency / (saliency.max() or 1), cv2.COLORMAP_MAGMA)
