"""Annotate and Review, from the dialog to the files that training and counting read."""

import re
import shutil

import deepflash_ij
import numpy as np
import pytest
import tifffile
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.workflows.outlining import to_annotate, to_review
from tests.making import rows

TITLE = "IJ.getImage().title"


def annotating(images, folder, scratch, **changes):
    options = {"blind": False, "again": False, "first": None, "channel": None} | changes
    return list(to_annotate([images], folder, ReadOptions(), scratch=scratch, **options))


def test_cells_no_cells_and_not_done_are_three_things(desk, images, tmp_path):
    options = f"input=[{images}] rois=[{tmp_path}]"
    desk("manager().addRoi(Roi(1, 2, 3, 4))")
    earlier = desk("rois()")
    desk.run("Annotate Cells", options)
    assert desk(f"{TITLE}, rois()") == ["a.tif (1 of 3)", []]
    assert "ROI Manager is empty" in desk.run("Save Cells and Open Next")
    desk("draw(10, 10), draw(40, 40)")
    desk("show(path)", path=images / "b.tif")
    assert "Click on that image first" in desk.run("Save Cells and Open Next")
    desk("IJ.getImage().close()")
    desk("press_on_panel('Save and Next')")
    desk.run("Skip to Next Cell Image")
    desk.run("No Cells Here")
    assert desk("panel(), rois()") == [None, earlier]
    assert [(roi.left, roi.top) for roi in deepflash_ij.read_rois(tmp_path / "a.zip")] == [(10, 10), (40, 40)]
    counts = [row["count"] for row in deepflash_ij.measure(images, tmp_path, out=tmp_path / "measured").rows]
    assert counts == [2, None, 0]

    desk.run("Annotate Cells", options)
    assert desk(TITLE) == "b.tif (1 of 1)"
    desk("draw(10, 10)")
    assert "not saved" in desk.run("Finish Annotation or Review", None, {"press": "Cancel"})
    assert len(desk("rois()")) == 1
    (tmp_path / "b.zip").write_bytes(b"a colleague's")
    assert "someone else" in desk.run("Save Cells and Open Next")
    assert (tmp_path / "b.zip").read_bytes() == b"a colleague's"


def test_rois_drawn_on_an_open_image_are_taken_over(desk, images, tmp_path):
    desk("show(path), draw(20, 30)", path=images / "b.tif")
    desk.run("Annotate Cells", f"input=[{images}] rois=[{tmp_path}]")
    desk.run("Save Cells and Open Next")
    assert [(roi.left, roi.top) for roi in deepflash_ij.read_rois(tmp_path / "b.zip")] == [(20, 30)]
    assert desk(TITLE) == "a.tif (2 of 3)"


def test_blind_annotation_of_a_time_series_counts_in_the_right_frame(desk, tmp_path, rng):
    stack = rng.integers(0, 99, (2, 3, 2, 64, 64), np.uint8)
    tifffile.imwrite(tmp_path / "knockout.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    desk.run("Annotate Cells", f"input=[{tmp_path}/knockout.tif] rois=[{tmp_path}/me] channel=2 blind")
    assert desk(f"{TITLE}, IJ.getImage().getC()") == ["Image 1 of 1", 2]
    assert "knockout" not in desk("text_of(panel()) + str(IJ.getImage().getOriginalFileInfo()) + IJ.getLog()")
    desk.run("No Cells Here")
    assert desk("IJ.getImage().getProcessor().get(5, 7)") == stack[1, :, 1, 7, 5].max()
    desk("draw(10, 10)")
    desk.run("Save Cells and Open Next")
    assert [row["count"] for row in deepflash_ij.measure(tmp_path / "knockout.tif", tmp_path / "me").rows] == [0, 1]


def test_a_correction_is_counted_survives_a_rerun_and_feeds_fine_tuning(desk, images, tmp_path):
    out = tmp_path / "results"
    before = deepflash_ij.predict(images, "cfos", out=out).rows
    worst = min(before, key=lambda row: (not row["flags"], -row["uncertainty"]))
    predicted = (out / worst["rois"]).read_bytes()
    desk.run("Review Cells", None, {"Folder of results": out})
    assert desk(f"{TITLE}, len(rois())") == [f"{worst['image']} (1 of 3)", worst["count"]]
    desk("manager().delete(0), draw(2, 2), draw(110, 2)")
    desk.run("Save Cells and Open Next")
    assert "Saved 1 image(s)" in desk.run("Finish Annotation or Review")
    expected = [row["count"] + (row is worst) for row in before]
    assert [int(row["count"]) for row in rows(out / "images.csv")] == expected
    assert (out / worst["rois"]).read_bytes() == predicted
    assert [row["count"] for row in deepflash_ij.predict(images, "cfos", out=out).rows] == expected
    assert len(list(to_review(out, scratch=tmp_path, blind=False, again=False))) == 2

    options = f"input=[{images}] rois=[{out}/reviewed] only_annotated from=cfos minutes=0.05 output=[{tmp_path}/tuned]"
    assert desk.run("Train or Fine-Tune Cell Model", options) == ""
    learnt = {image.name for image in deepflash_ij.load_model(tmp_path / "tuned").card.training.images}
    assert learnt & {row["image"] for row in before} == {worst["image"]}


def test_a_blind_review_names_no_file_and_survives_a_missing_one(images, tmp_path, caplog):
    own = shutil.copytree(images, tmp_path / "knockout")
    deepflash_ij.threshold(own, out=tmp_path / "out")
    (own / "a.tif").unlink()
    visits = list(to_review(tmp_path / "out", scratch=tmp_path, blind=True, again=False))
    assert {visit.target.relative_to(tmp_path / "out/reviewed").as_posix() for visit in visits} == {
        "b.zip",
        "sub/c.zip",
    }
    assert all(re.fullmatch(r"Image \d of 3", visit.title) for visit in visits)
    assert "cannot be read" in caplog.text
    assert "a.tif" not in caplog.text


def test_annotations_of_any_name_count_as_done_and_zips_can_be_edited_again(images, annotated, tmp_path):
    mine = tmp_path / "mine"
    mine.mkdir()
    shutil.copy(annotated / "coder_1/field_1.zip", mine / "a_RoiSet.zip")
    tifffile.imwrite(mine / "b_mask.tif", np.zeros((128, 128), np.uint8))
    assert [visit.target for visit in annotating(images, mine, tmp_path)] == [mine / "sub/c.zip"]
    again = annotating(images, mine, tmp_path, again=True)
    assert [(visit.rois, visit.target.name) for visit in again] == [
        (mine / "a_RoiSet.zip", "a_RoiSet.zip"),
        (None, "c.zip"),
    ]


def test_predictions_are_not_offered_for_overwriting(images, tmp_path):
    deepflash_ij.threshold(images, out=tmp_path)
    for folder in (tmp_path, tmp_path / "rois"):
        with pytest.raises(InputError, match="Correct them with Review"):
            annotating(images, folder, tmp_path, again=True)


def test_a_folder_without_results_points_to_those_inside_it(images, tmp_path):
    deepflash_ij.threshold(images, out=tmp_path / "markers/cfos")
    with pytest.raises(InputError, match=r"no finished run.*markers.cfos"):
        list(to_review(tmp_path, scratch=tmp_path, blind=False, again=False))
