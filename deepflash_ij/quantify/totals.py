"""From each image's sums to densities, fractions and intensities, by image and by animal.

An animal's value comes from its pooled counts and areas, never from the mean of its images' ratios.
"""

import numpy as np
import pandas as pd

WHAT = ["region", "marker", "coder"]
SUMS = ["count", "of_count", "area_px", "area_mm2"]
SUMS += [f"{part}{kind}" for part in ("", "found_", "expected_") for kind in ("raw", "corrected")]
"""`of_count` is the cells among which `count` are positive. The last six add up cells' mean intensities: 'found' is
that of double-positive cells, and 'expected' what they would have if they were like their image's single-positive ones.
"""
CORRECTED, FRACTION = "intensity_corrected_au", "fraction_positive"


def density_column(*, calibrated: bool) -> str:
    return "cells_per_mm2" if calibrated else "cells_per_megapixel"


def _over(top: pd.Series, bottom: pd.Series) -> pd.Series:
    return top / bottom.where(bottom > 0)


def with_values(sums: pd.DataFrame, *, calibrated: bool) -> pd.DataFrame:
    """Replace the sums of intensities by the values that a study compares."""
    count = sums["count"]
    values = {
        density_column(calibrated=calibrated): _over(count, sums["area_mm2"] if calibrated else sums["area_px"] / 1e6),
        "intensity_raw_au": _over(sums["raw"], count),
        CORRECTED: _over(sums["corrected"], count),
    }
    if sums["of_count"].notna().any():
        values[FRACTION] = _over(count, sums["of_count"])
        for kind in ("raw", "corrected"):
            values[f"intensity_ratio_{kind}"] = _over(sums[f"found_{kind}"], sums[f"expected_{kind}"])
    table = sums.drop(columns=SUMS[4:]).astype(dict.fromkeys(SUMS[:3], "Int64")).assign(**values)
    return table if FRACTION in table else table.drop(columns="of_count")


def by_animal(sums: pd.DataFrame) -> pd.DataFrame:
    own = sums[sums["count"].notna()].groupby(["animal", "group", "batch", *WHAT], sort=False)
    return pd.concat([own.size().rename("images"), own[SUMS].sum(min_count=1)], axis=1).reset_index()


def relative_to_control(table: pd.DataFrame, column: str, *, controls: pd.DataFrame) -> np.ndarray:
    """Each value over the mean of the `controls` of its batch, region, marker and coder. NaN where there are none."""
    keys = ["batch", *WHAT]
    means = controls.groupby(keys)[column].mean().rename("control").reset_index()
    own = table[[*keys, column]].merge(means, on=keys, how="left")
    return np.asarray(_over(own[column], own["control"]))
