"""One image through a model: scale, run the network, and let ImageJ outline the cells."""

from dataclasses import dataclass

import numpy as np

from deepflash_ij.core.model import Decision, Model, SegmenterCard
from deepflash_ij.core.options.base import Device
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.fiji.particles import cells
from deepflash_ij.nets.infer import Care, Network
from deepflash_ij.pixels.candidates import atlases
from deepflash_ij.pixels.prepare import Prepared, prepare


@dataclass(frozen=True, eq=False)
class Maps:
    """What the network made of an image."""

    prepared: Prepared
    layers: np.ndarray
    magnification: float
    """How many times wider a cell is in this image's pixels than in the model's."""
    aspect: float = 1.0

    @property
    def area_scale(self) -> float:
        """How many of this image's pixels cover one of the model's."""
        return self.magnification**2 / self.aspect


class Segmenter:
    def __init__(self, model: Model[SegmenterCard], *, device: Device = "cpu", threads: int = 1) -> None:
        self.card = model.card
        self.network = Network(model, device=device, threads=threads)

    def maps_at(self, planes: np.ndarray, magnification: float, *, aspect: float = 1.0, care: Care = "shifts") -> Maps:
        prepared = prepare(planes, step=self.card.step * magnification, scaling=self.card.scaling, aspect=aspect)
        return Maps(prepared, self.network.maps(prepared.inputs, care), magnification, aspect)

    def rois(self, maps: Maps, decision: Decision | None = None) -> RoiSet:
        decision = decision or self.card.decision
        candidates = atlases(maps.layers, maps.prepared.grid, decision)
        return cells(candidates, decision, area_scale=maps.area_scale)
