"""The tests themselves, each with an effect size and its 95% interval. All are two-sided.

The default ones need only scipy.special, which loads in a fraction of the time that scipy.stats takes.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

ALPHA = 0.05
_EXACT_UP_TO = 50
_MOST_NONCENTRAL = 1e4  # where scipy stops searching


@dataclass(frozen=True)
class Estimate:
    """`p` is NaN where the data do not allow the test."""

    test: str
    p: float = math.nan
    statistic: float = math.nan
    df: float = math.nan
    df_groups: float = math.nan
    effect: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    effect_kind: str = "difference"

    def from_logs(self) -> "Estimate":
        """A difference of logarithms as a ratio."""
        if self.effect_kind != "difference":
            return self
        effect, low, high = (math.exp(min(value, 700)) for value in (self.effect, self.ci_low, self.ci_high))
        return replace(self, effect=effect, ci_low=low, ci_high=high, effect_kind="ratio")


def _varies(spread: float, values: np.ndarray) -> bool:
    """Whether a standard deviation is more than rounding."""
    return bool(spread > 1e-10 * np.abs(values).max())


def _t_test(test: str, effect: float, error: float, df: float, *, null: float = 0) -> Estimate:
    t, reach = (effect - null) / error, special.stdtrit(df, 1 - ALPHA / 2) * error
    return Estimate(test, 2 * special.stdtr(df, -abs(t)), t, df, math.nan, effect, effect - reach, effect + reach)


def welch(a: np.ndarray, b: np.ndarray) -> Estimate:
    """The mean of `a` minus that of `b`."""
    first, second = a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)
    if not _varies(math.sqrt(first + second), np.append(a, b)):
        return Estimate("Welch's t-test", effect=a.mean() - b.mean())
    df = (first + second) ** 2 / (first**2 / (len(a) - 1) + second**2 / (len(b) - 1))
    return _t_test("Welch's t-test", a.mean() - b.mean(), math.sqrt(first + second), df)


def one_sample(values: np.ndarray, null: float) -> Estimate:
    """The mean of `values`, tested against `null`."""
    if len(values) < 2 or not _varies(values.std(), values):
        return Estimate("one-sample t-test")
    error = values.std(ddof=1) / math.sqrt(len(values))
    return _t_test("one-sample t-test", values.mean(), error, len(values) - 1, null=null)


class LinearModel:
    """value = group + batch + error, by least squares. With one batch it is the one-way ANOVA."""

    def __init__(self, values: np.ndarray, groups: Sequence[str], batches: Sequence[str]) -> None:
        self.groups = list(dict.fromkeys(groups))
        self._batches = np.equal.outer(np.array(batches, object), np.array(sorted(set(batches)), object)) * 1.0
        self._design = np.hstack(
            [np.equal.outer(np.array(groups, object), np.array(self.groups, object)), self._batches]
        )
        self._inverse = np.linalg.pinv(self._design, rcond=1e-10)
        self._values = values
        self._rank = round(np.trace(self._inverse @ self._design))
        self.residuals = values - self._design @ (self._inverse @ values)
        self.df = len(values) - self._rank
        self._variance = self.residuals @ self.residuals / max(self.df, 1)
        self._testable = self.df > 0 and _varies(math.sqrt(self._variance), values)
        self._with_batch = self._batches.shape[1] > 1

    def _weights(self, a: str, b: str) -> np.ndarray | None:
        """What each observation contributes to a - b; None if batch hides that difference."""
        contrast = np.zeros(self._design.shape[1])
        contrast[[self.groups.index(a), self.groups.index(b)]] = 1, -1
        weights = contrast @ self._inverse
        return weights if np.allclose(weights @ self._design, contrast, atol=1e-6) else None

    def confounded(self, a: str, b: str) -> bool:
        return self._weights(a, b) is None

    def pair(self, a: str, b: str) -> Estimate:
        test = "t-test in a linear model (group + batch)" if self._with_batch else "t-test with pooled variance"
        weights = self._weights(a, b)
        if weights is None or not self._testable:
            return Estimate(test)
        return _t_test(test, weights @ self._values, math.sqrt(self._variance * weights @ weights), self.df)

    def overall(self) -> Estimate:
        """The F-test of group, with partial eta squared and its interval from the noncentral F (Steiger 2004)."""
        test = "F-test in a linear model (group + batch)" if self._with_batch else "one-way ANOVA"
        df_groups = len(self.groups) - 1
        if not self._testable or self._rank - self._batches.shape[1] < df_groups:
            return Estimate(test, effect_kind="eta squared")
        without = self._values - self._batches @ (self._values @ self._batches / self._batches.sum(axis=0))
        f = max(without @ without - self.residuals @ self.residuals, 0) / df_groups / self._variance
        p = special.fdtrc(df_groups, self.df, f)
        ends = [special.ncfdtrinc(df_groups, self.df, q, f) if 1 - p > q else 0 for q in (1 - ALPHA / 2, ALPHA / 2)]
        found = max(ends) < _MOST_NONCENTRAL
        low, high = (end / (end + df_groups + self.df + 1) if found else math.nan for end in ends)
        return Estimate(test, p, f, self.df, df_groups, f / (f + self.df / df_groups), low, high, "eta squared")


def _one_way(samples: Sequence[np.ndarray], values: np.ndarray) -> Estimate:
    groups = [str(index) for index, sample in enumerate(samples) for _ in sample]
    return LinearModel(values, groups, [""] * len(groups)).overall()


def welch_anova(samples: Sequence[np.ndarray]) -> Estimate:
    """Welch (1951), doi:10.1093/biomet/38.3-4.330. The effect size is the plain ANOVA's."""
    values = np.concatenate(samples)
    if not all(_varies(sample.std(), values) for sample in samples):
        return Estimate("Welch's ANOVA", effect_kind="eta squared")
    k, sizes = len(samples), np.array([len(sample) for sample in samples])
    means, weights = np.array([s.mean() for s in samples]), sizes / np.array([s.var(ddof=1) for s in samples])
    imbalance = np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)) / (k**2 - 1)
    f = weights @ (means - np.average(means, weights=weights)) ** 2 / (k - 1) / (1 + 2 * (k - 2) * imbalance)
    df = 1 / (3 * imbalance)
    return replace(_one_way(samples, values), test="Welch's ANOVA", p=special.fdtrc(k - 1, df, f), statistic=f, df=df)


def mann_whitney(a: np.ndarray, b: np.ndarray, *, exact: bool) -> Estimate:
    """With the Hodges-Lehmann shift. Its interval is blank where no shift could be rejected."""
    from scipy import stats

    both = np.append(a, b)
    exact = exact and max(len(a), len(b)) <= _EXACT_UP_TO
    method = "exact" if exact else "asymptotic"
    if np.ptp(both) == 0:
        return Estimate(f"{method} Mann-Whitney test", effect=0)
    chosen: object = method
    if len(set(both)) < len(both) and exact:  # scipy's exact distribution assumes that there are no ties
        exact = math.comb(len(both), len(a)) <= 50_000
        chosen = stats.PermutationMethod(n_resamples=np.inf) if exact else "asymptotic"
    result = stats.mannwhitneyu(a, b, method=chosen)
    shifts = np.sort(np.subtract.outer(a, b), axis=None)

    def accepted(u: int) -> bool:
        ranks = np.floor((u + np.arange(len(a))) / len(a)) - 0.9 + np.arange(len(a)) * 0.5 / len(a)
        return bool(stats.mannwhitneyu(ranks, np.arange(len(b)), method=method).pvalue > ALPHA)

    rejected = bisect_left(range(len(shifts) // 2), True, key=accepted)
    low, high = (shifts[rejected - 1], shifts[-rejected]) if rejected else (math.nan, math.nan)
    test = f"{'exact' if exact else 'asymptotic'} Mann-Whitney test"
    return Estimate(test, result.pvalue, result.statistic, effect=float(np.median(shifts)), ci_low=low, ci_high=high)


def kruskal(samples: Sequence[np.ndarray]) -> Estimate:
    """The effect size is that of an ANOVA on the ranks."""
    from scipy import stats

    values = np.concatenate(samples)
    size = replace(_one_way(samples, stats.rankdata(values)), test="Kruskal-Wallis test", df=math.nan)
    if np.ptp(values) == 0:
        return size
    result = stats.kruskal(*samples)
    return replace(size, p=result.pvalue, statistic=result.statistic)


def assumptions(samples: Sequence[np.ndarray]) -> tuple[float, float]:
    """The smallest Shapiro-Wilk p among the groups, and Levene's p. Both are 0 if a group is too small or flat."""
    from scipy import stats

    if any(len(sample) < 3 or not _varies(sample.std(), sample) for sample in samples):
        return 0, 0
    with np.errstate(divide="ignore", invalid="ignore"):
        equal = stats.levene(*samples).pvalue
    return min(stats.shapiro(sample).pvalue for sample in samples), float(np.nan_to_num(equal, nan=1))


def grubbs(values: np.ndarray) -> int | None:
    """The index of the most extreme value, if Grubbs's test calls it an outlier."""
    n = len(values)
    if n < 3 or not _varies(values.std(), values):
        return None
    t = special.stdtrit(n - 2, ALPHA / (2 * n))
    distances = np.abs(values - values.mean()) / values.std(ddof=1)
    return int(distances.argmax()) if distances.max() > (n - 1) * math.sqrt(t**2 / (n - 2 + t**2) / n) else None


def adjusted(p: np.ndarray, correction: str) -> np.ndarray:
    """Holm's or Bonferroni's correction over the values that are not NaN."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    factors = np.arange(len(order), 0, -1) if correction == "holm" else len(order)
    result = np.full(len(p), np.nan)
    result[order] = np.minimum(np.maximum.accumulate(p[order] * factors), 1)
    return result
