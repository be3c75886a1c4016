"""From the network's maps to one patch of probabilities per cell, ready for ImageJ's threshold.

Cells are found and parted on the coarse working grid. Only their own patches are enlarged to the
image's pixels, and laid side by side in an atlas. So ImageJ's work follows the cells' area and not
the image's, and cells that touch stay apart without a gap being cut between them.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from deepflash_ij.core.model import Decision
from deepflash_ij.core.scratch import bands
from deepflash_ij.pixels.layers import CORE, OUTLINE
from deepflash_ij.pixels.resample import Grid

_CLEAR_CELL = 0.77  # of the way from the threshold to 1; its rim keeps a cell's mean below that
_TALL_CLUMP = 64
_ATLAS_WIDTH = 512
_ATLAS_HEIGHT = 2048
_MARGIN = 1e-4  # over the threshold, so that a pixel halfway between two cells goes to neither


@dataclass(frozen=True, slots=True)
class Patch:
    top: int
    left: int
    probabilities: np.ndarray
    confidence: float


@dataclass
class Atlas:
    """Patches on shelves, with an empty pixel between them."""

    probabilities: np.ndarray
    threshold: float
    shelf_tops: list[int] = field(default_factory=list)
    shelves: list[tuple[list[int], list[Patch]]] = field(default_factory=list)

    def locate(self, y: int, x: int) -> tuple[int, int, float]:
        """Where a point of the atlas lies in the image, and its cell's confidence."""
        shelf = bisect_right(self.shelf_tops, y) - 1
        lefts, patches = self.shelves[shelf]
        index = bisect_right(lefts, x) - 1
        patch = patches[index]
        return patch.top + y - self.shelf_tops[shelf], patch.left + x - lefts[index], patch.confidence


def _parts(inside: np.ndarray, core: np.ndarray, prominence: float) -> list[np.ndarray]:
    """Flood a clump from the top of its core map down. A summit that stands out from its saddle is a cell."""
    width = inside.shape[1] + 2
    rows, columns = np.nonzero(inside)
    heights = core[inside].astype(int)
    order = np.argsort(-heights, kind="stable")
    places = ((rows + 1) * width + columns + 1)[order].tolist()
    around = (-1, 1, -width, width, -width - 1, -width + 1, width - 1, width + 1)
    ranks = np.full((inside.shape[0] + 2) * width, len(places))
    ranks[places] = np.arange(len(places))
    rank_at = ranks.tolist()
    summit: list[int] = []  # for each pixel in order of height, the rank of a higher one in its basin, or its own

    def top_of(rank: int) -> int:
        while summit[rank] != rank:
            summit[rank] = summit[summit[rank]]
            rank = summit[rank]
        return rank

    levels = heights[order].tolist()
    for rank, place in enumerate(places):
        higher = [other for step in around if (other := rank_at[place + step]) < rank]
        summit.append(own := top_of(min(higher)) if higher else rank)
        for other in higher:
            if summit[other] != own and (basin := top_of(other)) != top_of(own):
                upper, lower = sorted((basin, top_of(own)))
                if levels[lower] - levels[rank] < prominence * 255:
                    summit[lower] = upper
    owners = np.full(inside.shape, -1)
    owners[rows[order], columns[order]] = tops = [top_of(rank) for rank in range(len(places))]
    return [owners == top for top in sorted(set(tops))]


def _summit_counts(core: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """How many local maxima each label has. Most have one, and need no flooding."""
    above = cv2.compare(labels, 0, cv2.CMP_GT)
    inside = cv2.bitwise_and(core, above)
    summits = cv2.bitwise_and(cv2.compare(inside, cv2.dilate(inside, None), cv2.CMP_EQ), above)
    return np.bincount(labels.ravel()[np.flatnonzero(summits.ravel() > 0)], minlength=count)


def _enlarge(own: np.ndarray, top: int, left: int, grid: Grid) -> tuple[int, int, np.ndarray]:
    """Interpolate a piece of the working grid, with its corner at (top, left), at the image's pixels."""
    y0, x0 = math.floor(top * grid.step_y), math.floor(left * grid.step_x)
    y1 = min(math.ceil((top + own.shape[0]) * grid.step_y), grid.height)
    x1 = min(math.ceil((left + own.shape[1]) * grid.step_x), grid.width)
    matrix = np.array(
        [
            [1 / grid.step_x, 0, (x0 + 0.5) / grid.step_x - 0.5 - left],
            [0, 1 / grid.step_y, (y0 + 0.5) / grid.step_y - 0.5 - top],
        ]
    )
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    enlarged = cv2.warpAffine(own, matrix, (x1 - x0, y1 - y0), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return y0 + grid.top, x0 + grid.left, enlarged


def _labelled(outline: np.ndarray, rows: slice, level: float) -> tuple[slice, np.ndarray, np.ndarray, np.ndarray]:
    """Label the clumps in a window that holds the whole of each that starts in these rows.

    Returns the window, its labels, their boxes, and which of them start in `rows`.
    """
    first, reach = max(rows.start - 1, 0), _TALL_CLUMP
    while True:
        window = slice(first, rows.stop + reach)
        above = cv2.compare(outline[window], level, cv2.CMP_GT)
        _, labels, boxes, _ = cv2.connectedComponentsWithStats(above, connectivity=4)
        tops = first + boxes[:, cv2.CC_STAT_TOP]
        own = (tops >= rows.start) & (tops < rows.stop)
        own[0] = False
        if window.stop >= len(outline) or not own[labels[-1]].any():
            return window, labels, boxes, own
        reach *= 4


def _band_patches(maps: np.ndarray, rows: slice, grid: Grid, decision: Decision) -> Iterator[Patch]:
    outline, lowest = decision.outline, max(decision.confidence - decision.leeway, 0)
    span = _CLEAR_CELL * (1 - outline)
    window, labels, boxes, starts_here = _labelled(maps[OUTLINE], rows, float(outline * 255))
    maps = maps[:, window]
    summits = _summit_counts(maps[CORE], labels, len(boxes))
    high_enough = np.flatnonzero(maps[OUTLINE] > (outline + lowest * span) * 255)
    for label in np.flatnonzero(np.bincount(labels.ravel()[high_enough], minlength=len(boxes)) * starts_here).tolist():
        x, y, width, height, _ = boxes[label].tolist()
        top, left = max(y - 1, 0), max(x - 1, 0)
        box = np.s_[top : y + height + 1, left : x + width + 1]
        own = maps[OUTLINE][box] * np.float32(1 / 255)
        # Mirrored about the threshold, a neighbour's pixels put the border just where its own patch does.
        mirrored = np.minimum(own, 2 * outline - own)
        inside = labels[box] == label
        for part in _parts(inside, maps[CORE][box], decision.prominence) if summits[label] > 1 else [inside]:
            alone = np.where(part, own, mirrored)
            doubled = cv2.resize(alone, None, fx=2, fy=2)  # not the image's pixels, whose size must not matter
            mean = cv2.mean(doubled, (doubled > outline).view(np.uint8))[0]
            if (confidence := round(min((mean - outline) / span, 1), 3)) >= lowest:
                yield Patch(*_enlarge(alone, window.start + top, left, grid), confidence)


def patches(maps: np.ndarray, grid: Grid, decision: Decision) -> Iterator[Patch]:
    """Each candidate that may count in `maps` (3, Y, X), which run from 0 to 255.

    Confidence is the outline map's mean over the cell, from 0 at the threshold to 1 at what a
    clear cell reaches. It tracks the share of experts who would mark the cell.
    """
    for rows in bands(maps.shape[1:]):
        yield from _band_patches(maps, rows, grid, decision)


def atlases(maps: np.ndarray, grid: Grid, decision: Decision) -> list[Atlas]:
    """The candidates' patches, packed tallest first."""
    waiting = sorted(patches(maps, grid, decision), key=lambda p: len(p.probabilities))
    width = max([_ATLAS_WIDTH, *(patch.probabilities.shape[1] for patch in waiting)])
    packed = []
    while waiting:
        room = _ATLAS_HEIGHT + len(waiting[-1].probabilities)
        atlas = Atlas(np.zeros((room, width), np.float32), decision.outline + _MARGIN)
        y = 0
        while waiting and y < _ATLAS_HEIGHT:
            lefts: list[int] = []
            shelf: list[Patch] = []
            x = 0
            while waiting and x + waiting[-1].probabilities.shape[1] <= width:
                patch = waiting.pop()
                rows, columns = patch.probabilities.shape
                atlas.probabilities[y : y + rows, x : x + columns] = patch.probabilities
                lefts.append(x)
                shelf.append(patch)
                x += columns + 1
            atlas.shelf_tops.append(y)
            atlas.shelves.append((lefts, shelf))
            y += len(shelf[0].probabilities) + 1
        atlas.probabilities = atlas.probabilities[:y]
        packed.append(atlas)
    return packed
