"""The false-positive rate of the default test in docs/statistics.md: python -m benchmarks.study"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from deepflash_ij.core.options.study import Procedure
from deepflash_ij.statistics.groups import OVERALL, Panel, compare_groups


@dataclass(frozen=True)
class Simulated:
    """Groups that do not differ. Each image's count is Poisson, around a log-normal mean of its animal's."""

    mice: Sequence[int]
    batches: Sequence[float] = (1,)
    """Each batch's factor. Mice take the batches in turn."""
    cells: float = 40
    images: int = 5


DESIGNS = {
    "3 and 3 mice": Simulated((3, 3)),
    "4 and 4 mice": Simulated((4, 4)),
    "3 and 8 mice": Simulated((3, 8)),
    "4, 4 and 4 mice": Simulated((4, 4, 4)),
    "4 and 4 mice in 2 batches": Simulated((4, 4), (1, 5.5)),
    "5, 4 and 4 mice in 2 batches": Simulated((5, 4, 4), (1, 5.5)),
    "the same, with 0.3 cells an image": Simulated((5, 4, 4), (1, 5.5), cells=0.3),
}


def false_positives(design: Simulated, *, studies: int, **options: Any) -> float:
    """The share of studies in which some pair of groups has a corrected p under 0.05."""
    rng, procedure, wrong = np.random.default_rng(0), Procedure(**options), 0
    groups = np.repeat(list("abc"[: len(design.mice)]), design.mice)
    batches = np.arange(len(groups)) % len(design.batches)
    animals = pd.DataFrame({"animal": range(len(groups)), "group": groups, "batch": batches.astype(str)})
    images = animals.loc[animals.index.repeat(design.images)].assign(image="")
    for _ in range(studies):
        means = design.cells * np.take(design.batches, batches) * rng.lognormal(0, 0.3, len(groups))
        counts = rng.poisson(means[:, None] * rng.lognormal(0, 0.2, (len(groups), design.images)))
        panel = Panel("", images.assign(value=counts.ravel()), animals.assign(value=counts.mean(axis=1)))
        tests = compare_groups([panel], procedure, order=sorted(set(groups)))
        wrong += any(
            p < 0.05 for p, name in zip(tests["p_adjusted"], tests["contrast"], strict=True) if name != OVERALL
        )
    return wrong / studies


def errors() -> None:
    for name, design in DESIGNS.items():
        by_image = false_positives(design, studies=300, unit="image")
        print(f"{name}: {false_positives(design, studies=2000):.1%} by animal, {by_image:.0%} by image", flush=True)


if __name__ == "__main__":
    errors()
