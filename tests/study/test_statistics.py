import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.anova import anova_lm
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.oneway import anova_oneway

import deepflash_ij
from benchmarks.study import DESIGNS, false_positives
from deepflash_ij.statistics import estimates
from tests.making import rows

COLUMNS = {"value": "value", "group": "group", "animal": "animal"}
ARGUMENTS = ("--value", "value", "--group", "group", "--animal", "animal")


def stats(table, **options):
    return deepflash_ij.stats(table, **COLUMNS, **options)


def mice(**groups):
    table = pd.DataFrame([(g, v) for g, values in groups.items() for v in values], columns=["group", "value"])
    return table.assign(animal=[f"m{n}" for n in range(len(table))])


@pytest.mark.parametrize(
    ("name", "test", "by_image", "by_mouse"),
    [
        ("wue1_CA1", "ranks", 1.804e-14, 0.001477),
        ("mue", "ranks", 0.006099, 0.1124),
        ("mue", "welch", 0.002556, 0.07457),
        ("inns1", "welch", 0.01483, 0.03273),
        ("inns2", "anova", 2.807e-06, 0.0002114),
    ],
)
def test_the_published_tables_give_the_reference_p_values(data, name, test, by_image, by_mouse):
    table, columns = data / "study_tables" / f"per_image_{name}.csv", COLUMNS | {"value": "norm_cfos_per_area"}
    for unit, expected in (("image", by_image), ("animal", by_mouse)):
        found = deepflash_ij.stats(table, **columns, preset="paper", test=test, unit=unit)
        assert found.stats["p"][0] == pytest.approx(expected, rel=5e-4)


def test_images_are_n_only_on_request_and_then_it_is_said(data, cli, tmp_path, undrawn):
    arguments = ("stats", data / "study_tables/per_image_mue.csv", "--value", "norm_cfos_per_area", *ARGUMENTS[2:])
    assert cli(*arguments, "--out", tmp_path)[0] == 0
    (row,) = rows(tmp_path / "stats.csv")
    assert (row["unit"], float(row["p"])) == ("animal", pytest.approx(0.07457, rel=1e-3))
    assert "Each image counts as an observation" in cli(*arguments, "--out", tmp_path, "--preset", "paper")[1]
    (row,) = rows(tmp_path / "stats.csv")
    assert (row["unit"], float(row["p"])) == ("image", pytest.approx(0.002556, rel=1e-3))
    assert "Segebarth" in row["procedure"]


@pytest.mark.parametrize("design", ["4 and 4 mice", "5, 4 and 4 mice in 2 batches"])
def test_the_false_positive_rate_is_about_five_percent(design):
    assert 0.02 < false_positives(DESIGNS[design], studies=500) < 0.075


def test_counting_images_gives_far_more_false_positives():
    assert false_positives(DESIGNS["4 and 4 mice"], studies=100, unit="image") > 0.2


@given(st.integers(0, 1000), st.integers(2, 7))
def test_the_tests_agree_with_scipy_and_statsmodels(seed, size):
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(1, 1, size), rng.normal(0, 3, 5), rng.normal(0, 1, 4)
    ours, theirs = estimates.welch(a, b), scipy.stats.ttest_ind(a, b, equal_var=False)
    assert (ours.p, ours.ci_low, ours.ci_high) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
    overall = estimates.welch_anova([a, b, c])
    assert overall.p == pytest.approx(anova_oneway([a, b, c]).pvalue)
    assert 0 <= overall.ci_low <= overall.ci_high < 1
    assert estimates.one_sample(a, 1).p == pytest.approx(scipy.stats.ttest_1samp(a, 1).pvalue)
    p = rng.random(size)
    for method in ("holm", "bonferroni"):
        assert estimates.adjusted(np.append(p, np.nan), method)[:-1] == pytest.approx(
            multipletests(p, method=method)[1]
        )


def test_the_rank_interval_holds_the_shifts_that_the_test_accepts(rng):
    a, b = rng.normal(1, 1, 6), rng.normal(0, 1, 7)
    found = estimates.mann_whitney(a, b, exact=True)
    shifts = found.ci_low - 1e-9, found.ci_low + 1e-9, found.ci_high - 1e-9, found.ci_high + 1e-9
    assert [scipy.stats.mannwhitneyu(a - shift, b).pvalue > 0.05 for shift in shifts] == [False, True, True, False]


def test_batch_is_in_the_model_unasked(rng):
    table = mice(a=[1] * 5, b=[1.5] * 4, c=[1] * 4).assign(batch=list("1112212221122"))
    table["value"] *= np.where(table["batch"] == "1", 105, 581) * rng.lognormal(0, 0.08, 13)
    tests, fit = stats(table).stats, smf.ols("np.log(value) ~ batch + group", table).fit()
    assert tests["p"][:2].tolist() == pytest.approx([anova_lm(fit)["PR(>F)"]["group"], fit.pvalues["group[T.b]"]])
    assert [tests["ci_low"][1], tests["ci_high"][1]] == pytest.approx(list(np.exp(fit.conf_int().loc["group[T.b]"])))
    assert tests["p_adjusted"][1] < 0.001 < 0.05 < stats(table, batch="none").stats["p"][1]


def test_a_design_that_confounds_batch_and_group_is_named_and_not_tested():
    found = stats(mice(a=[1, 2, 3], b=[11, 12, 13]).assign(batch=list("111222")))
    assert found.stats["p"].isna().all()
    assert "confounded: 'b' and 'a' share no batch" in found.flags[0]


def test_a_rank_test_that_cannot_reach_significance_says_so():
    found = stats(mice(a=[1, 2, 3, 4], b=[11, 12, 13, 14], c=[21, 22, 23, 24]), test="ranks")
    assert found.stats["p_adjusted"][1:].tolist() == pytest.approx([3 * 2 / 70] * 3)
    assert "cannot reach p < 0.05" in found.flags[0]


def test_an_outlier_is_named_and_kept():
    (row,) = stats(mice(a=[1, 1.1, 0.9, 1.05, 9], b=[2, 2.2, 2.4])).stats.itertuples()
    assert (row.outliers, row.animals) == ("m4", 8)


@pytest.mark.parametrize("options", [{}, {"test": "anova"}, {"test": "ranks"}, {"preset": "paper"}])
@pytest.mark.parametrize("groups", [{"a": [0, 0, 0], "b": [0, 0], "c": [0, 0]}, {"a": [1], "b": [2, 3]}])
def test_flat_or_lone_groups_get_a_reason_and_no_p(groups, options):
    found = stats(mice(**groups), **options)
    assert found.stats["p"].isna().all()
    assert found.flags


def test_regions_are_tested_apart_and_corrected_together():
    one = mice(a=[1, 2, 3], b=[5, 6, 8])
    tests = stats(pd.concat([one.assign(region="CA1"), one.assign(region="DG")])).stats
    assert tests["region"].tolist() == ["CA1", "DG"]
    assert tests["p_adjusted"].tolist() == pytest.approx([2 * stats(one).stats["p"][0]] * 2)


def test_every_problem_of_a_table_is_listed(cli, tmp_path):
    (tmp_path / "t.csv").write_text("animal,group,value\n1,a,1\n1,b,2\n,a,3\n007,a,1\n7,a,1\nMean,a,2")
    code, said = cli("stats", tmp_path / "t.csv", *ARGUMENTS, "--control", "HC", "--out", tmp_path / "out")
    assert code == 1
    for part in (
        "5 problems",
        "summary",
        "'a' (row 2) and 'b' (row 3)",
        "No animal is given in row 4",
        "leading zeros",
        "'HC'",
    ):
        assert part in said


def test_stats_needs_no_java_or_network_and_keeps_text_as_text(tmp_path):
    mice(**{"$a_$": [1, 2, 3], "=1+<script>": [5, 6, 8]}).to_csv(tmp_path / "t.csv")
    script = "import sys; from deepflash_ij.cli.main import run; assert not run(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "stats", tmp_path / "t.csv", *ARGUMENTS, "--out", tmp_path]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"jpype", "tensorflow", "keras", "scipy.stats"} & set(loaded)
    assert "<script>" not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert rows(tmp_path / "stats.csv")[0]["contrast"] == "'=1+<script> vs $a_$"
    drawn = (tmp_path / "figures/value.svg").read_text(encoding="utf-8")
    assert ">$a_$</text>" in drawn
    assert ">N = 3</text>" in drawn
    assert b"/FontFile2" in (tmp_path / "figures/value.pdf").read_bytes()


def test_the_table_is_never_replaced(tmp_path, undrawn):
    stats(mice(a=[1, 2], b=[3, 5]), out=tmp_path)
    with pytest.raises(deepflash_ij.DeepflashError, match="would replace this table"):
        deepflash_ij.stats(tmp_path / "animal_means.csv", **COLUMNS | {"value": "mean_value"}, out=tmp_path)
