"""From the scores of single images to conclusions: outlying experts, and where a model stands among the experts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from deepflash_ij.agreement.panel import CONSENSUS

OUTLYING_GAP = 0.1
"""How far an expert's mean F1 with the others must fall short of theirs with each other."""
OUTLYING_SHARE = 0.75
"""The share of the images in which it must fall short."""


def both_ways(pairs: pd.DataFrame) -> pd.DataFrame:
    """Each pair of coders in either order."""
    swapped = {"coder_a": "coder_b", "coder_b": "coder_a", "count_a": "count_b", "count_b": "count_a"}
    return pd.concat([pairs, pairs.rename(columns=swapped)], ignore_index=True).drop(columns="count_bias")


def against_reference(pairs: pd.DataFrame, experts: Collection[str]) -> pd.DataFrame:
    """Each coder against the consensus or, where the experts only set markers, against each of them."""
    rows = both_ways(pairs)
    return rows[rows["coder_b"].isin([CONSENSUS] if CONSENSUS in set(pairs["coder_b"]) else experts)]


def count_ratio(rows: pd.DataFrame) -> float:
    """Of the totals over the images, not a mean of ratios."""
    total = rows["count_b"].sum()
    return float(rows["count_a"].sum() / total) if total else np.nan


@dataclass(frozen=True)
class Outlier:
    expert: str
    f1: float
    """Their mean with each of the other experts."""
    others_f1: float
    """The others' mean with each other."""
    count_ratio: float


def outlier(pairs: pd.DataFrame, experts: Sequence[str]) -> Outlier | None:
    """The one expert of three or more who agrees with the rest clearly less than the rest do.

    Looking for a second among the rest would peel a group down to its most alike members.
    """
    rows = both_ways(pairs).dropna(subset="f1")
    rows = rows[rows["coder_a"].isin(experts) & rows["coder_b"].isin(experts)]
    suspects = []
    for expert in experts:
        own, others = rows[rows["coder_a"] == expert], rows[(rows["coder_a"] != expert) & (rows["coder_b"] != expert)]
        f1 = pd.DataFrame({"own": own.groupby("image")["f1"].mean(), "others": others.groupby("image")["f1"].mean()})
        f1 = f1.dropna()
        gap = f1["others"] - f1["own"]
        if len(gap) and gap.mean() > OUTLYING_GAP and (gap > 0).sum() >= OUTLYING_SHARE * (gap != 0).sum():
            suspects.append(Outlier(expert, float(f1["own"].mean()), float(f1["others"].mean()), count_ratio(own)))
    return max(suspects, key=lambda suspect: suspect.others_f1 - suspect.f1, default=None)


@dataclass(frozen=True, eq=False)
class Standing:
    """A model among the experts, on the images that neither trained nor tuned it."""

    model: str
    new_images: int
    seen_images: int
    by_expert: pd.DataFrame
    """For each expert, `expert_f1` and the `model_f1` in their place, and whether they are an `outlier`."""
    reference_f1: float
    count_ratio: float
    reference_cells: int

    @property
    def counted(self) -> pd.DataFrame:
        """The experts who set the range. An outlier would stretch it until it held any model."""
        return self.by_expert[~self.by_expert["outlier"]]

    @property
    def f1(self) -> float:
        return float(self.counted["model_f1"].mean())

    @property
    def experts_range(self) -> tuple[float, float]:
        return float(self.counted["expert_f1"].min()), float(self.counted["expert_f1"].max())

    @property
    def verdict(self) -> Literal["above", "within", "below", "unknown"]:
        if self.counted.empty or not self.reference_cells:
            return "unknown"
        low, high = (round(bound, 9) for bound in self.experts_range)
        return "below" if round(self.f1, 9) < low else "above" if round(self.f1, 9) > high else "within"


def standing(
    model: str, reference: pd.DataFrame, others: pd.DataFrame, *, seen: Collection[str], outlying: Collection[str]
) -> Standing:
    """`reference` is from `against_reference`, `others` from `Panel.against_others`; `seen` names images."""
    own = reference[reference["coder_a"] == model]
    new = own[~own["image"].isin(seen)]
    rows = others[others["image"].isin(new["image"])].dropna(subset="f1")
    columns = {"expert_f1": rows["coder"] == rows["left_out"], "model_f1": rows["coder"] == model}
    by_expert = pd.DataFrame(
        {name: rows[of].groupby("left_out", sort=False)["f1"].mean() for name, of in columns.items()}
    )
    return Standing(
        model,
        new_images=new["image"].nunique(),
        seen_images=own["image"].nunique() - new["image"].nunique(),
        by_expert=by_expert.assign(outlier=by_expert.index.isin(outlying)),
        reference_f1=float(new["f1"].mean()),
        count_ratio=count_ratio(new),
        reference_cells=round(new.groupby("image")["count_b"].mean().sum()),
    )


def summarise(
    roles: Mapping[str, str], pairs: pd.DataFrame, reference: pd.DataFrame, others: pd.DataFrame
) -> pd.DataFrame:
    """One row per coder, with means over the images."""
    every = both_ways(pairs)
    rows = []
    for coder, role in roles.items():
        counts = every[every["coder_a"] == coder].groupby("image")["count_a"].first()
        own = reference[reference["coder_a"] == coder]
        rows.append(
            {"coder": coder, "role": role, "images": len(counts), "cells": int(counts.sum())}
            | {score: own[score].mean() for score in ("jaccard_pixel", "jaccard_roi", "f1")}
            | {"count_ratio": count_ratio(own), "f1_against_others": others[others["coder"] == coder]["f1"].mean()}
        )
    return pd.DataFrame(rows)


def calibration(cells: pd.DataFrame) -> pd.DataFrame:
    """For each tenth of the confidence scale: its `cells`, their mean `confidence` and mean share of `votes`."""
    tenths = cells.groupby((cells["confidence"].astype(float) * 10).round(6).astype(int).clip(upper=9).rename("tenth"))
    return tenths.agg(cells=("votes", "size"), confidence=("confidence", "mean"), votes=("votes", "mean"))
