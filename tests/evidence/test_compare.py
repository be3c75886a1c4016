import shutil
import subprocess
import sys

import numpy as np
import pytest
import roifile

import deepflash_ij
from deepflash_ij import DeepflashError, compare
from deepflash_ij.io.zips import write_zip
from tests.evidence.drawing import SHAPE, boxes, centres, pair, rectangles, squares, write_counter_file, write_points
from tests.making import rows

BLANK = np.zeros(SHAPE, np.uint8)


def flags(experts):
    return [part for folder in experts for part in ("--rois", folder)]


def test_the_command_scores_every_pair_and_writes_the_consensus_without_tensorflow(study):
    out = study.root / "Zellen Größe (1)"
    program = (
        "import sys; from deepflash_ij.cli.main import run; code = run(sys.argv[1:]); "
        "sys.exit(code or ' '.join({'tensorflow', 'keras', 'ai_edge_litert'} & set(sys.modules)) or 0)"
    )
    command = [sys.executable, "-c", program, "compare", study.images, *flags(study.experts), "--out", out]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    table = {(row["image"], row["coder_a"], row["coder_b"]): row for row in rows(out / "agreement.csv")}
    assert len(table) == 2 * 6
    scores = [
        float(table["a.tif", "expert_2", "expert_3"][name])
        for name in ("jaccard_pixel", "jaccard_roi", "f1", "count_bias")
    ]
    assert scores == pytest.approx([9 / 11, 9 / 11, 18 / 20, -2 / 11], abs=1e-6)
    assert float(table["b.tif", "expert_1", "consensus"]["f1"]) == 1
    assert len(roifile.roiread(out / "consensus/a.zip")) == 10
    assert (out / "report.html").read_text(encoding="utf-8").count('alt="Error map"') == 6
    assert (out / "figures/jaccard_roi.pdf").stat().st_size > 1000


def test_arrays_serve_as_images_and_coders_and_empty_maps_agree():
    evidence = compare(BLANK, [squares(range(4)), squares(range(2)), squares(range(3))])
    assert len(evidence.consensus()) == 3
    assert pair(evidence, "coder_2", "consensus").f1 == 0.8
    assert (compare(BLANK, [BLANK, BLANK]).pairs[["jaccard_pixel", "jaccard_roi", "f1"]] == 1).all(axis=None)


def test_staple_can_replace_the_vote():
    coders = [squares(range(10))] * 2 + [squares([*range(start, 10, 3), 20 + start]) for start in range(3)]
    coders = [np.where(squares([9]) > 0, 0, each) if n > 1 else each for n, each in enumerate(coders)]
    assert [len(compare(BLANK, coders, consensus=way).consensus()) for way in ("vote", "staple")] == [9, 10]


def test_min_area_applies_to_every_coder():
    coders = [rectangles((0, 0, 10, 10), (50, 50, 5, 5)), rectangles((0, 0, 10, 10))]
    assert [pair(compare(BLANK, coders, min_area=area), "coder_1", "coder_2").count_a for area in (None, 25, 26)] == [
        2,
        2,
        1,
    ]


@pytest.mark.parametrize(
    ("cells", "verdict"), [(range(10), "within"), (range(4), "below"), ([*range(10), 20, 21, 22, 23], "below")]
)
def test_a_model_is_placed_among_the_experts_and_does_not_vote(cells, verdict):
    experts = [squares(range(count)) for count in (10, 9, 11, 10)]
    evidence = compare(BLANK, experts, models=[squares(cells)])
    assert evidence.standings["coder_5"].verdict == verdict
    assert ("is within the experts' range" in evidence.findings[0]) == (verdict == "within")
    assert len(evidence.consensus()) == 10


def test_an_outlier_is_named_and_does_not_make_a_poor_model_look_good():
    experts = [squares(range(count)) for count in (10, 9, 11, 10, 2)]
    evidence = compare(BLANK, experts, models=squares(range(5)))
    assert [outlier.expert for outlier in evidence.outliers] == ["coder_5"]
    assert any("coder_5 is an outlier" in sentence for sentence in evidence.findings)
    assert evidence.standings["coder_6"].verdict == "below"
    assert not compare(BLANK, experts[:4]).outliers


@pytest.mark.parametrize("inner", ["", "rois"])
def test_our_results_do_not_vote_and_are_judged_without_their_corrections(study, inner):
    results = study.root / "baseline"
    found = deepflash_ij.threshold(study.images, top_percent=1000 / 120, out=results)
    write_zip(results / "reviewed/a.zip", boxes([0]))
    evidence = compare(study.images, [study.experts[1], results / inner])
    assert evidence.roles == {"expert_2": "expert", "baseline": "model"}
    assert len(evidence.consensus("a")) == 9
    assert pair(evidence, "baseline", "consensus", "a.tif").count_a == found.rows[0]["count"] == 10
    assert "a range takes two experts" in evidence.findings[0]


def test_results_alone_are_compared_without_a_consensus(study):
    evidence = compare(study.images, [], models=study.experts[:2], out=study.root / "out")
    assert evidence.pairs.coder_b.tolist() == ["expert_2"] * 2
    assert "no consensus" in evidence.findings[-1]
    assert not (study.root / "out/consensus").exists()


def test_markers_and_points_are_a_reference_for_counts(study):
    for stem in "ab":
        twice = [*centres(range(8)), *centres([0], shift=1)]
        write_counter_file(study.root / f"counter/CellCounter_{stem}.xml", twice, centres([20]))
        write_points(study.root / f"points/{stem}.roi", centres(range(10), shift=2))
    clickers = [study.root / "counter", study.root / "points"]
    evidence = compare(study.images, clickers, models=study.experts[0], marker_type=1, out=study.root / "out")
    row = pair(evidence, "expert_1", "counter")
    assert (row.count_a, row.count_b, row.matched) == (10, 9, 8)
    assert np.isnan(row.jaccard_pixel)
    assert pair(evidence, "counter", "points").matched == 8
    assert evidence.standings["expert_1"].verdict == "above"
    assert "Counts against markers" in (study.root / "out/report.html").read_text(encoding="utf-8")

    mixed = compare(study.images, [*study.experts, clickers[0]])
    assert (pair(mixed, "counter", "consensus").count_a, len(mixed.consensus("a"))) == (10, 10)
    alone = compare(study.images, clickers, out=study.root / "out")
    assert pair(alone, "counter", "points").count_bias == 0
    with pytest.raises(DeepflashError, match="No marker is of type 3"):
        compare(study.images, clickers, marker_type=3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "has no markers for it"),
        ("<CellCounter_Marker_File>", "markers cannot be read"),
        ("<Other/>", "no Cell Counter file"),
        ("<CellCounter_Marker_File><Marker_Type><Marker/></Marker_Type></CellCounter_Marker_File>", "no <MarkerX>"),
        ([(500, 500)], "lie outside b.tif"),
    ],
)
def test_bad_markers_are_refused(study, content, message):
    write_counter_file(study.root / "counter/a.xml", centres([0]))
    if isinstance(content, str):
        (study.root / "counter/b.xml").write_text(content)
    elif content:
        write_counter_file(study.root / "counter/b.xml", content)
    with pytest.raises(DeepflashError, match=message):
        compare(study.images, [study.experts[0], study.root / "counter"])


def test_a_missing_set_is_an_error_unless_it_may_be_passed_over(study):
    (study.experts[0] / "b.zip").unlink()
    with pytest.raises(DeepflashError, match=r"expert_1 has none for b\.tif"):
        compare(study.images, study.experts)
    evidence = compare(study.images, study.experts, only_annotated=True)
    assert evidence.coders.images.tolist() == [1, 2, 2]


def test_names_stay_text_and_a_second_run_leaves_nothing_stale(study):
    out, odd = study.root / "out", study.root / "=1+$x^$&amp;"
    study.experts[0].rename(odd)
    study.experts[1].rename(study.root / "consensus")
    compare(study.images, [study.root / "consensus", study.experts[2]], models=odd, out=out)
    assert {row["coder"] for row in rows(out / "coders.csv")} == {"consensus (2)", "expert_3", f"'{odd.name}"}
    assert "$x^$&amp;amp;" in (out / "report.html").read_text(encoding="utf-8")
    assert list(out.glob("figures/standing*"))
    compare(study.images / "a.tif", [odd, study.experts[2]], out=out)
    assert [file.name for file in out.glob("consensus/*")] == ["a.zip"]
    assert not list(out.glob("figures/standing*"))

    with pytest.raises(DeepflashError, match="are an input"):
        compare(study.images / "a.tif", [odd, out / "consensus"], out=out)
    before = (out / "agreement.csv").read_bytes()
    with pytest.raises(DeepflashError, match="no channel is called '3'"):
        compare(study.images, [odd, study.experts[2]], channel=3, out=out)
    assert (out / "agreement.csv").read_bytes() == before


def test_misuse_gets_one_line_and_replaces_nothing(study, cli):
    shutil.copytree(study.experts[0], study.root / "mine/consensus")
    deepflash_ij.measure(study.images, study.experts[0], out=study.root / "measured")
    for experts, out, message in [
        (study.experts[:1], "out", "only one coder"),
        (study.experts[:1] * 2, "out", "named twice"),
        (study.experts, "mine", "did not write"),
        (study.experts, "measured", "results of another command"),
    ]:
        code, printed = cli("compare", study.images, *flags(experts), "--out", study.root / out)
        assert (code, len(printed.splitlines())) == (1, 1)
        assert message in printed
    assert not list(study.root.glob("*/agreement.csv"))


@pytest.mark.parametrize("damaged", ["images/a.tif", "expert_2/a.zip"])
def test_a_damaged_file_fails_alone(study, cli, damaged):
    out = study.root / "out"
    write_zip(out / "consensus/a.zip", boxes([0]))
    (out / ".deepflash/owned/consensus").mkdir(parents=True)
    (study.root / damaged).write_bytes(b"cut short")
    code, printed = cli("compare", study.images, *flags(study.experts), "--out", out)
    assert (code, printed.count("Error: ")) == (1, 1)
    *scored, failed = rows(out / "agreement.csv")
    assert {(row["image"], row["status"]) for row in scored} == {("b.tif", "ok")}
    assert (scored[0]["count_a"], failed["count_a"], failed["f1"], failed["status"]) == ("10", "", "", "failed")
    assert damaged in failed["message"].replace("\\", "/")
    assert [file.name for file in out.glob("consensus/*")] == ["b.zip"]
    assert "1 image failed" in (out / "report.html").read_text(encoding="utf-8")
    with pytest.raises(DeepflashError, match=damaged[-5:]):
        compare(study.images, study.experts)


def test_results_may_lack_an_image_that_does_not_open(study):
    (study.images / "a.tif").write_bytes(b"cut short")
    deepflash_ij.threshold(study.images, out=study.root / "baseline")
    evidence = compare(study.images, study.experts, models=study.root / "baseline", out=study.root / "out")
    assert (list(evidence.failed), evidence.standings["baseline"].new_images) == (["a.tif"], 1)
