import re
import shutil

import pytest
import roifile

import deepflash_ij
from deepflash_ij import DeepflashError, validate
from deepflash_ij.core.image import Image
from deepflash_ij.core.options.evidence import ValidateOptions
from deepflash_ij.io.sources import Source
from deepflash_ij.workflows.annotated import Annotated
from deepflash_ij.workflows.cross_validation import split
from deepflash_ij.workflows.sheet_rows import AnimalSheet
from tests.evidence.drawing import squares, write_counter_file
from tests.making import rows, write_coder, write_fields


def experts(folder):
    return sorted(folder.glob("coder_*"))


def first_sentence(out):
    return re.search(r"<h1.*?>(.*?)</h1>", (out / "report.html").read_text(encoding="utf-8"))[1].replace("&#39;", "'")


@pytest.fixture
def mixed(annotated, tmp_path):
    """field_1, renamed to old, and three fields that no model has seen. Returns the new fields."""
    fields = write_fields(tmp_path / "images", ["new_1", "new_2", "new_3"], seed=7)
    shutil.copy(annotated / "images/field_1.tif", tmp_path / "images/old.tif")
    for number, strictness in enumerate((0, 1.3, 1.5), 1):
        write_coder(tmp_path / f"coder_{number}", fields, strictness=strictness, seed=number)
        shutil.copy(annotated / f"coder_{number}/field_1.zip", tmp_path / f"coder_{number}/old.zip")
    return fields


def test_cross_validation_by_animal_never_tests_on_a_training_animal_and_resumes(annotated, tmp_path, cli):
    sheet, out = tmp_path / "sheet.csv", tmp_path / "out"
    lines = [f"field_{n};m{n % 2};{'AB'[n % 2]};{'blurred' if n == 6 else ''}" for n in range(1, 7)]
    sheet.write_text("\n".join(["File;Mouse;Group;Exclude", *lines]))
    command = ["validate", annotated / "images", "--sheet", sheet, "--steps", 100, "--device", "cpu", "--out", out]
    command += [part for folder in experts(annotated) for part in ("--rois", folder)]
    code, printed = cli(*command)
    assert code == 0, printed
    assert "2 folds, by animal" in printed
    assert "The sheet excludes field_6.tif" in printed
    assert re.match("The model is (not )?within the experts' range", first_sentence(out))

    table = rows(out / "folds.csv")
    assert len({(row["animal"], row["fold"]) for row in table}) == len({row["fold"] for row in table}) == 2
    shaped = [
        {image.name for image in deepflash_ij.load_model(file).card.training.images}
        for file in out.glob(".deepflash/validate/*")
    ]
    assert sorted(map(sorted, shaped)) == [
        ["field_1.tif", "field_3.tif", "field_5.tif"],
        ["field_2.tif", "field_4.tif"],
    ]
    for row in table:
        assert row["seen_by_model"] == ""
        assert len(roifile.roiread(out / "rois" / row["image"].replace(".tif", ".zip"))) == int(row["count"])
    assert min(sum(float(row[score]) for row in table) / 5 for score in ("f1", "f1_in_training")) > 0.6
    page = (out / "report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Training images: mean F1", "Calibration curve", "Differences between groups"))

    before = (out / "agreement.csv").read_bytes()
    assert cli(*command)[1].count("unchanged since the last run") == 2
    assert (out / "agreement.csv").read_bytes() == before


def test_a_model_is_judged_only_on_images_that_are_new_to_it(trained, mixed, tmp_path):
    (tmp_path / "sheet.csv").write_text("image,animal\nold.tif,m1\nnew_1.tif,m1\nnew_2.tif,m2\nnew_3.tif,m3")
    images, out = tmp_path / "images", tmp_path / "out"
    evidence = validate(images, experts(tmp_path), model=trained, sheet=tmp_path / "sheet.csv", out=out)
    place = evidence.standings["model"]
    assert (place.new_images, place.seen_images) == (3, 1)
    assert first_sentence(out).startswith("The model is within the experts' range")
    assert evidence.folds.seen_by_model.astype(bool).tolist() == [False, False, False, True]
    assert any(sentence.endswith("may flatter it: new_1.tif.") for sentence in evidence.findings)
    assert evidence.calibration("model").cells.sum() == evidence.folds["count"][:3].sum()

    deepflash_ij.predict(images, trained, out=tmp_path / "predicted")
    assert (out / "rois/new_1.zip").read_bytes() == (tmp_path / "predicted/rois/new_1.zip").read_bytes()
    shutil.copytree(out / "rois", tmp_path / "copied")
    again = deepflash_ij.compare(
        images, [*experts(tmp_path), tmp_path / "copied"], models=[out, tmp_path / "predicted"]
    )
    assert again.roles["copied"] == "model"
    assert again.standings["out"].f1 == again.standings["predicted"].f1 == place.f1


def test_training_images_alone_give_no_verdict(trained, annotated):
    evidence = validate(annotated / "images", experts(annotated), model=trained)
    assert evidence.standings["model"].verdict == "unknown"
    assert "every image here trained or tuned it" in evidence.findings[0]


def test_folds_that_start_from_a_model_say_which_held_out_images_it_saw(trained, mixed, tmp_path):
    evidence = validate(tmp_path / "images", experts(tmp_path), start_from=trained, folds=2, steps=5, device="cpu")
    assert "'model', from which every fold started, had seen held-out images: old.tif." in evidence.findings
    assert any(sentence.startswith("Folds are by image") for sentence in evidence.findings)
    assert evidence.standings["model"].new_images == 3


def test_cell_counter_files_alone_can_check_a_model_but_not_train_one(trained, mixed, tmp_path):
    from scipy.ndimage import center_of_mass

    for stem, field in mixed.items():
        middles = center_of_mass(field.labels > 0, field.labels, range(1, field.labels.max() + 1))
        write_counter_file(tmp_path / f"images/CellCounter_{stem}.xml", [(round(x), round(y)) for y, x in middles])
    images = tmp_path / "images"
    evidence = validate(images, images, model=trained, only_annotated=True, out=tmp_path / "out")
    assert evidence.folds.reference_count.tolist() == [20] * 3
    assert evidence.standings["model"].reference_f1 > 0.85
    with pytest.raises(DeepflashError, match="Markers cannot train"):
        validate(images, images)


def test_misuse_is_refused_before_any_training(annotated, tmp_path):
    images, coders = annotated / "images", experts(annotated)
    (tmp_path / "sheet.csv").write_text("image,animal\nfield_1,m1\nfield_1.tif,m2\nfield_2,")
    with pytest.raises(
        DeepflashError, match=r"field_1.tif has several animals, in rows 2, 3, field_2.tif has no animal"
    ):
        validate(images, coders, sheet=tmp_path / "sheet.csv")
    with pytest.raises(DeepflashError, match="--steps: nothing is trained"):
        validate(images, coders, model="cfos", steps=10)
    with pytest.raises(DeepflashError, match="at least two animals or images"):
        validate(images / "field_1.tif", coders)
    shutil.copytree(coders[0], tmp_path / "rois")
    with pytest.raises(DeepflashError, match="are an input"):
        validate(images, tmp_path / "rois", out=tmp_path)


def field(path, cell=0, **place):
    return Annotated(Source(path.name, path.stem, path), Image(path.name, squares([cell])[None], ("",), **place), {})


def test_time_points_and_copies_of_a_field_share_a_fold(tmp_path):
    fields = [field(tmp_path / "a.tif", 0, frame=1), field(tmp_path / "a.tif", 1, frame=2)]
    fields += [field(tmp_path / "b.tif", 2), field(tmp_path / "copy.tif", 2), field(tmp_path / "c.tif", 3)]
    folds = split(fields, None, ValidateOptions())
    assert (folds[0], folds[2], len(set(folds))) == (folds[1], folds[3], 3)


def animals(fields, folder, *lines):
    (folder / "sheet.csv").write_text("\n".join(["image,animal,series", *lines]))
    sheet = AnimalSheet(folder / "sheet.csv", [each.source for each in fields])
    return [row.animal for row in sheet.in_use(fields)[0].values()]


def test_sheet_rows_tell_folders_and_series_apart(tmp_path):
    fields = [field(tmp_path / "m2/a.tif"), field(tmp_path / "m1/a.tif"), field(tmp_path / "b.czi", series=2)]
    assert animals(fields, tmp_path, "m1/a.tif,m1", "m2/A,m2", "b,m3,1", "b,m4,2") == ["m2", "m1", "m4"]
    assert animals(fields, tmp_path, "D:\\lab\\m1\\a.tif,m1", "D:\\lab\\m2\\a.tif,m2", "b_s2,m4") == ["m2", "m1", "m4"]


def test_an_image_never_takes_the_row_of_its_namesake(tmp_path):
    (tmp_path / "m1").mkdir()
    (tmp_path / "m1/a.tif").touch()
    fields = [
        Annotated(Source(f"{m}/a.tif", f"{m}/a", tmp_path / m / "a.tif"), field(tmp_path / "a.tif").image, {})
        for m in ("m1", "m2")
    ]
    with pytest.raises(DeepflashError, match="has no animal"):
        animals(fields[1:], tmp_path, "m1/a.tif,m1")
    with pytest.raises(DeepflashError, match="row 2 fits both"):
        animals(fields, tmp_path, "a.tif,m1")
    assert animals([field(tmp_path / "copies/m1/a.tif")], tmp_path, "m1/a.tif,m1") == ["m1"]


def test_a_failed_image_has_a_failed_row_and_an_excluded_one_is_never_read(study, cli):
    for stem in ("excluded", "unannotated"):
        (study.images / f"{stem}.tif").write_bytes(b"II*\0cut short")
    (study.root / "sheet.csv").write_text("image,animal,exclude\na,m1,\nb,m2,\nexcluded,m2,damaged\nunannotated,m2,")
    out = study.root / "out"
    flags = ("--rois", study.experts[0], "--model", "cfos", "--sheet", study.root / "sheet.csv", "--out", out)
    code, printed = cli("validate", study.images, *flags)
    assert (code, printed.count("Error: ")) == (1, 1)
    assert "The sheet excludes excluded.tif" in printed
    table = [(row["image"], row["status"], row["count"].isdecimal()) for row in rows(out / "folds.csv")]
    assert table == [("a.tif", "ok", True), ("b.tif", "ok", True), ("unannotated.tif", "failed", False)]
