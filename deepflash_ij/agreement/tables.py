"""The tables of a comparison over many images."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from deepflash_ij.agreement import standing
from deepflash_ij.agreement.panel import SCORES, Panel
from deepflash_ij.core.progress import Progress

_COUNTS = {"count_a": int, "count_b": int, "matched": "Int64"}


def _scored(rows: Sequence[Mapping[str, object]], *keys: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["image", *keys, *SCORES]).astype(dict.fromkeys(SCORES, float) | _COUNTS)


def score_panels(panels: Sequence[Panel], progress: Progress) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The `pairs`, `against_others` and `confidence` of an `Agreement`."""
    pairs, others, votes = [], [], []
    for done, panel in enumerate(panels, 1):
        pairs += list(panel.pairs())
        others += list(panel.against_others())
        votes += list(panel.votes())
        progress("Comparing coders", done, len(panels))
    confidence = pd.DataFrame(votes, columns=["image", "coder", "roi", "confidence", "votes"])
    return _scored(pairs, "coder_a", "coder_b"), _scored(others, "left_out", "coder"), confidence


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    pairs: pd.DataFrame
    """agreement.csv: a row for each image and pair of coders."""
    against_others: pd.DataFrame
    """against_others.csv: each expert, and each model in their place, against the other experts."""
    confidence: pd.DataFrame
    """confidence.csv: each predicted cell's confidence, and the share of the experts who marked it."""
    panels: Sequence[Panel]
    roles: Mapping[str, str]
    """By coder: 'expert', 'markers' or 'model'."""
    seen: Mapping[str, Collection[str]]
    """By model: the images that trained or tuned it."""

    def named(self, *roles: str) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    @cached_property
    def reference(self) -> pd.DataFrame:
        """The rows that set each coder, as `coder_a`, against the consensus or the markers."""
        return standing.against_reference(self.pairs, self.named("markers"))

    @cached_property
    def outliers(self) -> list[standing.Outlier]:
        """At most one among those who outlined, and one among those who set markers."""
        return [found for role in ("expert", "markers") if (found := standing.outlier(self.pairs, self.named(role)))]

    @cached_property
    def coders(self) -> pd.DataFrame:
        """coders.csv: a row for each coder, with means over the images."""
        table = standing.summarise(self.roles, self.pairs, self.reference, self.against_others)
        return table.assign(
            outlier=table["coder"].isin([outlier.expert for outlier in self.outliers]).astype(int),
            images_seen=[len(self.seen.get(name, ())) for name in self.roles],
        )

    @cached_property
    def standings(self) -> dict[str, standing.Standing]:
        """By model. Empty without experts."""
        outlying = [outlier.expert for outlier in self.outliers]
        return {
            name: standing.standing(name, self.reference, self.against_others, seen=self.seen[name], outlying=outlying)
            for name in self.named("model")
            if self.named("expert", "markers")
        }

    def calibration(self, model: str) -> pd.DataFrame:
        """Confidence against votes, on the images that the model has not seen."""
        cells = self.confidence
        return standing.calibration(cells[(cells["coder"] == model) & ~cells["image"].isin(self.seen[model])])
