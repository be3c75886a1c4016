"""Every coder of one image, scored against each other, the consensus, and the consensus without each expert."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np

from deepflash_ij.agreement.consensus import SCRAP, consensus_objects, seams_in, vote_share
from deepflash_ij.agreement.matching import match, match_markers, pixel_jaccard
from deepflash_ij.agreement.objects import Objects
from deepflash_ij.agreement.staple import staple
from deepflash_ij.core.rois import RoiSet
from deepflash_ij.pixels.split import split_clumps

CONSENSUS = "consensus"
SCORES = ("jaccard_pixel", "jaccard_roi", "f1", "count_a", "count_b", "matched", "count_bias")

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Marks:
    """What one coder made of an image."""

    rois: RoiSet
    expert: bool
    """Experts form the reference. The others are only judged."""
    markers: bool = False
    """Whether the set's points count, in place of its areas."""
    merged: bool = False
    """Whether cells that touch share a ROI."""


@dataclass(frozen=True)
class Rules:
    split: bool = True
    """Part the clumps of coders who merged them."""
    staple: bool = False
    min_area_px: float | None = None
    marker_reach_px: float | None = None
    """How near two markers lie on one cell. Without it, only their counts are compared."""


@dataclass(frozen=True, eq=False)
class Panel:
    image: str
    shape: tuple[int, int]
    marks: Mapping[str, Marks]
    rules: Rules
    area: np.ndarray | None = None
    """Where the experts looked; None for everywhere."""

    @property
    def voters(self) -> list[str]:
        return [name for name, own in self.marks.items() if own.expert and not own.markers]

    @cached_property
    def _scrap_px(self) -> float:
        areas = [roi.area_px for name in self.voters or self.marks for roi in self.marks[name].rois]
        return SCRAP * float(np.median(areas)) if areas else 0

    def _counted(self, whole: Objects, *, vouched: np.ndarray | bool) -> Objects:
        """Cut to the annotated area. A small object stays if a coder `vouched` for it and the cut left it whole."""
        cut = whole.cut_to(self.area)
        if self.rules.min_area_px is not None:
            return cut.only(cut.areas >= self.rules.min_area_px)
        return cut.only((cut.areas >= self._scrap_px) | (vouched & (cut.areas == whole.areas)))

    def _objects(self, own: Marks) -> Objects:
        if own.markers:
            return Objects.from_markers([point[:2] for point in own.rois.points], self.shape).cut_to(self.area)
        if own.merged and self.rules.split:
            return self._counted(Objects.from_labels(split_clumps(own.rois.to_labels(self.shape))), vouched=True)
        return self._counted(Objects.from_rois(own.rois, self.shape), vouched=True)

    @cached_property
    def objects(self) -> dict[str, Objects]:
        """By coder."""
        return {name: self._objects(own) for name, own in self.marks.items()}

    def _consensus_of_each(self, juries: Iterable[Sequence[str]]) -> Iterator[Objects]:
        """The voters' label images are drawn once for all `juries`, and not kept: there is a panel for every image."""
        labels = cache(lambda name: self.marks[name].rois.to_labels(self.shape))
        seams = cache(lambda name: seams_in(labels(name)))
        for names in juries:
            if len(names) == 1:
                yield self.objects[names[0]]
                continue
            coders, merged = list(map(labels, names)), [self.marks[name].merged for name in names]
            mask = staple(coders) > 0.5 if self.rules.staple else vote_share(coders) >= 0.5
            drawn = [seams(name) for name in names if not self.marks[name].merged]
            whole = consensus_objects(mask, coders, merged=merged, split=self.rules.split, known_seams=drawn)
            yield self._without_scraps(Objects.from_labels(whole), names)

    def _without_scraps(self, whole: Objects, names: Sequence[str]) -> Objects:
        vouched = np.zeros(len(whole.areas), bool)
        doubtful = (whole.areas > 0) & (whole.areas < self._scrap_px)
        for name in names if doubtful.any() else ():
            vouched[match(whole, self.objects[name]).a - 1] = True
        return self._counted(whole, vouched=vouched)

    @cached_property
    def consensus(self) -> Objects | None:
        """None where no expert drew outlines."""
        return next(self._consensus_of_each([self.voters])) if self.voters else None

    def _scores(self, a: Objects, b: Objects) -> Row:
        row = dict.fromkeys(SCORES, np.nan) | {"count_a": len(a), "count_b": len(b)}
        if len(b) or not len(a):
            row["count_bias"] = (len(a) - len(b)) / max(len(b), 1)
        if not (a.markers or b.markers):
            row["jaccard_pixel"] = pixel_jaccard(a, b)
        if not (a.markers and b.markers):
            found = match(a, b)
        elif self.rules.marker_reach_px:
            found = match_markers(a, b, reach_px=self.rules.marker_reach_px)
        else:
            return row
        return row | {"jaccard_roi": found.jaccard, "f1": found.f1, "matched": len(found.a)}

    def f1_of(self, marks: Marks) -> float:
        """Against the consensus, for marks that are not on the panel."""
        return np.nan if self.consensus is None else match(self._objects(marks), self.consensus).f1

    def pairs(self) -> Iterator[Row]:
        """Every two coders. The second is the one nearer to being a reference: an expert, or the consensus."""
        everyone = {name: self.objects[name] for name in sorted(self.marks, key=lambda name: self.marks[name].expert)}
        if self.consensus is not None:
            everyone[CONSENSUS] = self.consensus
        for a, b in combinations(everyone, 2):
            yield {"image": self.image, "coder_a": a, "coder_b": b, **self._scores(everyone[a], everyone[b])}

    def _references_without(self) -> Iterator[tuple[str, Objects]]:
        if len(self.voters) > 1:
            juries = ([other for other in self.voters if other != name] for name in self.voters)
            yield from zip(self.voters, self._consensus_of_each(juries), strict=True)
        else:  # markers have no consensus, so each of the other experts serves in turn
            clickers = [name for name, own in self.marks.items() if own.expert and own.markers]
            yield from ((name, self.objects[other]) for name in clickers for other in clickers if other != name)

    def against_others(self) -> Iterator[Row]:
        """Each expert, and each model in that expert's place, against a reference that neither had a part in."""
        models = [name for name, own in self.marks.items() if not own.expert]
        for left_out, reference in self._references_without():
            for name in (left_out, *models):
                scores = self._scores(self.objects[name], reference)
                yield {"image": self.image, "left_out": left_out, "coder": name, **scores}

    def votes(self) -> Iterator[Row]:
        """For each cell that has a confidence, the share of the experts who marked it.

        An expert did if one of their objects shares at least half of the smaller one's pixels with it.
        """
        experts = [self.objects[name] for name, own in self.marks.items() if own.expert]
        for name, own in self.marks.items():
            if own.expert or own.merged or own.markers or not experts:
                continue
            cells = self.objects[name]
            areas, votes = cells.areas, np.zeros(len(own.rois))
            for expert in experts:
                rows, theirs, shared = cells.overlaps(expert)
                votes[np.unique(rows[2 * shared >= np.minimum(areas[rows], expert.areas[theirs])])] += 1
            for roi, area, share in zip(own.rois, areas, votes / len(experts), strict=True):
                if area and roi.confidence is not None:
                    yield {
                        "image": self.image,
                        "coder": name,
                        "roi": roi.name,
                        "confidence": roi.confidence,
                        "votes": share,
                    }
