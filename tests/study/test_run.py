import json
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile

import deepflash_ij
from deepflash_ij import DeepflashError, study_init, study_run
from deepflash_ij.workflows.demo import EFFECT
from deepflash_ij.workflows.study.fields import representative
from tests.making import rows, write_coder, write_fields
from tests.study.lab import EXPERT, grid, lit, save_rois


def redone(study, **options):
    """The results, and how many files each stage worked on."""
    stages = {}
    found = study_run(study, progress=lambda stage, done, total: stages.update({stage: total}), **options)
    return found, {stage: total for stage, total in stages.items() if stage != "Testing and drawing"}


def test_every_problem_is_listed_at_once_and_nothing_is_written(lab, cli):
    lab.two_groups(batch="1").add("c1", "trained", batch="")
    lab.rows += [{**lab.rows[1], "exclude": "blurred"}, {**lab.rows[2], "image": "lost.tif"}]
    (lab.folder / "rois/02.zip").unlink()
    toml = (
        'control = "HC"\n'
        + EXPERT
        + '[markers.PV]\nchannel = 2\nmodel = "nope"\n[markers.X]\n[regions]\noutlines = "r"\n'
    )
    code, said = cli("study", "run", lab.write(toml + '[[double_positive]]\ncells = "PV"\npositive_for = "Arc"'))
    expected = [
        "'lost.tif' (row 10)",
        "rows 3, 9",
        "No batch is given in row 8",
        "Animal 'c1' is in group",
        "group 'HC'",
    ]
    expected += [
        "no ROI set or mask for 02.tif",
        "no such model",
        "nobody counts",
        "no folder 'r'",
        "'Arc'",
        "channel '2'",
    ]
    assert code == 1
    assert [part for part in [*expected, "11 problems"] if part not in said] == []
    assert not (lab.folder / "results").exists()


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("format = 2\nnew = 1", "later release"),
        ("contorl = 'a'\n[markers.a]\nthreshold = 200", "(?s)2 problems.*markers.a.threshold.*contorl"),
        ('samples = "a\\mice.csv"', "write paths with /"),
        ("results = '.'\n" + EXPERT, "folder of their own"),
    ],
)
def test_a_wrong_study_file(lab, toml, message):
    lab.add("m1", "a")
    with pytest.raises(DeepflashError, match=message):
        study_run(lab.write(toml))


def test_a_rerun_redoes_only_what_changed_even_after_a_move(lab, tmp_path):
    first, stages = redone(lab.two_groups().write('control = "control"\n' + EXPERT))
    assert stages == {"Measuring regions": 6}
    lab.folder = shutil.move(lab.folder, tmp_path / "server")
    figures = lab.folder / "results/figures"
    times = {file.name: file.stat().st_mtime_ns for file in figures.iterdir()}
    assert redone(lab.folder)[1] == {}
    assert {file.name: file.stat().st_mtime_ns for file in figures.iterdir()} == times

    save_rois(lab.folder / "rois/06.zip", grid(16))
    edited, stages = redone(lab.folder)
    assert stages == {"Measuring regions": 1}
    assert edited.stats["p"][0] < first.stats["p"][0]
    assert (figures / "cFOS_density.svg").stat().st_mtime_ns > times["cFOS_density.svg"]
    assert (figures / "cFOS_representative_fields.svg").stat().st_mtime_ns == times["cFOS_representative_fields.svg"]

    lab.rows[0]["group"], lab.rows[1]["exclude"] = "trained", "torn section"
    regrouped, stages = redone(lab.write(EXPERT + "test_intensity = false"))
    assert stages == {}
    assert "(trained: N = 4 and control: N = 1)" in regrouped.methods
    assert "1 image (torn section)" in regrouped.methods
    assert not list(figures.glob("*intensity*"))


def test_the_outputs_agree_and_keep_text_as_text(lab):
    lab.two_groups().add("=1+1", "<b>$x^$", 2)
    found = study_run(lab.write())
    page = (found.folder / "report.html").read_text(encoding="utf-8")
    assert "<b>$x" not in page
    assert 'src="http' not in page
    assert page.index("trained was higher than control</h1>") < page.index("Quality") < page.index("Methods")
    assert len(rows(found.folder / "by_cell.csv")) == found.images["count"].sum() == found.animals["count"].sum() == 63
    last = list(openpyxl.load_workbook(found.folder / "study.xlsx")["by_animal"].rows)[-1][0]
    assert (last.value, last.data_type) == ("=1+1", "s")
    assert rows(found.folder / "by_animal.csv")[-1]["animal"] == "'=1+1"
    assert len(json.loads((found.folder / "record.json").read_bytes())["sha256"]) == 2 + 2 * 7
    assert ">20 µm</text>" in (found.folder / "figures/cFOS_representative_fields.svg").read_text(encoding="utf-8")
    for never_done in ("batch", "U-net", "projected", "reviewed", "pooled", "Excluded", "centroid", "Holm"):
        assert never_done not in found.methods


def test_representative_fields_are_the_median_ones_of_one_batch():
    values = [("a", "1", 1), ("a", "1", 2), ("a", "1", 9), ("b", "1", 5), ("a", "2", 3), ("a", "2", 3)]
    images = pd.DataFrame(values, columns=["group", "batch", "density"]).assign(region="", animal="", count=0)
    assert representative(images.assign(image=list("uvwxyz")), "density")["image"].tolist() == ["v", "x"]


def test_coders_side_by_side_pooling_review_and_leakage(lab, trained, annotated, undrawn):
    fields = write_fields(lab.folder / "images", ["a", "b", "c"], seed=7)
    shutil.copy(annotated / "images/field_1.tif", lab.folder / "images/d.tif")
    shutil.copy(trained, lab.folder / "own")
    write_coder(lab.folder / "rois", {"a": fields["a"]}, strictness=1.6)
    lab.rows = [
        {"image": name.replace("b", "images/b.tif"), "animal": name, "group": "xy"[n // 2]}
        for n, name in enumerate("abcd")
    ]
    toml = EXPERT + 'model = "own"\nthreshold = 2\n'
    found = study_run(lab.write(toml))
    counts = found.images.set_index(["coder", "image"])["count"]
    assert counts["model"].tolist() == [
        int(row["count"]) for row in rows(found.folder / "markers/cFOS_model/images.csv")
    ]
    assert counts["model", "a.tif"] > counts["expert", "a.tif"] > 0
    assert found.stats.query("measure == 'cFOS density'")["coder"].tolist() == ["model", "expert", "threshold"]
    assert "pooled" not in found.methods
    assert any("learnt from 1 image of this study (animal d)" in flag for flag in found.flags)

    save_rois(found.folder / "markers/cFOS_model/reviewed/b.zip", grid(3))
    pooled, stages = redone(lab.write(toml + "pool = true"))
    assert stages["cFOS: Running predict"] == 1
    own = pooled.images.query("coder == 'pooled'")
    assert own["count"][:3].tolist() == [counts["expert", "a.tif"], 3, counts["model", "c.tif"]]
    assert own["counted_by"].tolist() == ["expert", "model", "model", "model"]
    assert "in 1 image and by a U-net" in pooled.methods
    assert "reviewed in 1 of 4" in pooled.methods

    lab.add("e", "y", name="later/b")
    with pytest.raises(DeepflashError, match=r"b\.zip belongs to no image.*images/b"):
        study_run(lab.write(toml))


def test_series_of_one_file_may_be_of_different_animals(lab, undrawn):
    (lab.folder / "images").mkdir(parents=True)
    with tifffile.TiffWriter(lab.folder / "images/slide.ome.tif", ome=True) as file:
        for series, cells in enumerate((2, 3, 4), 1):
            file.write(lit(grid(cells)))
            save_rois(lab.folder / f"rois/slide_s{series}.zip", grid(cells))
    lab.rows = [{"image": "slide.ome.tif", "animal": f"m{n}", "group": "a", "series": n} for n in (3, 1, 9)]
    found = study_run(lab.write())
    assert found.animals[["animal", "count"]].to_numpy().tolist() == [["m1", 2], ["m3", 4]]
    assert "no series 9" in found.failures[0]


def test_a_damaged_set_of_one_of_several_experts_fails_only_its_image(lab, undrawn):
    study = lab.two_groups().write('[markers.cFOS]\nrois = ["rois", "second"]')
    shutil.copytree(lab.folder / "rois", lab.folder / "second")
    (lab.folder / "rois/01.zip").write_bytes(b"cut short")
    assert study_run(study).images.status.tolist() == ["failed", *["ok"] * 5]


def test_a_class_of_cells_is_counted(lab, undrawn, rng):
    for n in range(4):
        cells, bright = grid(40), 10 + 5 * n
        marker = lit(cells[:bright], 400) + rng.integers(0, 20, (100, 100), np.uint16)
        name = lab.add(f"m{n}", "ab"[n // 2], cells, pixels=np.stack([lit(cells), marker]), channels=("NeuN", "GAD"))
        save_rois(lab.folder / f"pos/{name}.zip", cells[:bright])
        save_rois(lab.folder / f"neg/{name}.zip", cells[bright:])
    classes = {name: lab.folder / name for name in ("pos", "neg")}
    options = {"steps": 60, "folds": 2, "subsets": "none"}
    deepflash_ij.classify_train(lab.folder / "images", classes, out=lab.folder / "gad", **options)
    toml = '[markers.GAD]\ncells_of = "NeuN"\nclassifier = "gad"\nclass = "pos"\n[markers.NeuN]\nrois = "rois"\n'
    found = study_run(lab.write(toml))
    assert found.animals.query("marker == 'GAD'")["fraction_positive"].tolist() == pytest.approx(
        [0.25, 0.375, 0.5, 0.625], abs=0.05
    )
    assert redone(lab.folder)[1] == {}
    with pytest.raises(DeepflashError, match="no class 'other'"):
        study_run(lab.write(toml.replace('"pos"', '"other"')))


def test_workers_give_the_same_tables(lab, undrawn):
    study = lab.two_groups().write()
    pd.testing.assert_frame_equal(study_run(study, workers=2).images, study_run(study, out=lab.folder / "one").images)


def test_init_drafts_a_study_that_runs_and_renames_nothing(lab, cli, undrawn):
    names = [f"Batch {b}/{g}/mouse_{b}{n}/CA1_left" for b in (1, 2) for n, g in enumerate(("Ctrl", "shock"))]
    for name in names:
        lab.add("", "", name=name, pixels=np.stack([lit(grid(5))] * 2), channels=("DAPI", "c-Fos"))
        save_rois(lab.folder / f"regions/{name}.zip", [lit(grid(5)) > 0])
    before = {file: file.read_bytes() for file in lab.folder.rglob("*.*")}
    assert cli("study", "init", lab.folder)[0] == 0
    assert {file: file.read_bytes() for file in before} == before
    row = {"image": f"images/{names[3]}.tif", "animal": "mouse_21", "group": "shock", "batch": "Batch 2"}
    assert rows(lab.folder / "samples.csv")[3] == row | {"region": "CA1", "exclude": ""}
    found = study_run(lab.folder)
    assert not found.failures
    assert set(found.images[["marker", "coder", "region"]].itertuples(index=False)) == {("c-Fos", "model", "CA1")}
    assert found.stats["contrast"][0] == "shock vs Ctrl"
    with pytest.raises(DeepflashError, match="not replaced"):
        study_init(lab.folder)


def test_init_keeps_the_users_sheet(lab):
    lab.two_groups().write().unlink()
    sheet = (lab.folder / "samples.csv").read_bytes()
    assert 'control = "control"' in study_init(lab.folder).study.read_text(encoding="utf-8")
    assert (lab.folder / "samples.csv").read_bytes() == sheet


def test_init_tells_masks_from_images_whose_name_says_roi(lab):
    for name in ("a", "masks/a", "a_mask", "b_ROI_2", "Region 1/c"):
        lab.add("", "", name=name)
    listed = [row["image"] for row in rows(study_init(lab.folder).sheet)]
    assert listed == ["images/Region 1/c.tif", "images/a.tif", "images/b_ROI_2.tif"]


def test_the_demo_recovers_the_effect_that_it_simulated(cli, tmp_path):
    code, said = cli("demo", "--out", tmp_path, "--steps", 250)
    assert code == 0
    test = rows(tmp_path / "stats.csv")[0]
    assert float(test["ci_low"]) < EFFECT < float(test["ci_high"])
    assert float(test["p"]) < 0.001
    truth = deepflash_ij.stats(
        tmp_path / "simulated/samples.csv", value="simulated_cells", group="group", animal="animal"
    )
    assert float(test["effect"]) == pytest.approx(truth.stats["effect"][0], rel=0.08)
    assert "times control</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert str(tmp_path / "report.html") in said
    assert len(list((tmp_path / "markers/cFOS_model/rois").glob("*.zip"))) == len(rows(tmp_path / "by_image.csv"))
