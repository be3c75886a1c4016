"""Every way of labelling cells gives the same examples. Nothing here trains."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import deepflash_ij
from deepflash_ij.core.options.classify import ClassifyTrainOptions
from deepflash_ij.fiji.jvm import java
from deepflash_ij.fiji.rois import encode, regroup, trace
from deepflash_ij.io.zips import write_zip
from deepflash_ij.quantify.measure import RoiPixels
from deepflash_ij.workflows.classify.cells import refined
from deepflash_ij.workflows.classify.examples import read_examples
from deepflash_ij.workflows.classify.splits import make_splits
from tests.classify.test_parts import discs

STEMS = [f"f{number}" for number in range(6)]


def examples_of(images, classes=None, *, rois=None, groups=None, markers=None, colocalise=None, **options):
    others = {"groups": groups, "markers": markers, "colocalise": colocalise}
    return read_examples(images, classes or {}, others, rois, ClassifyTrainOptions.parse(options))


def labelled(examples):
    names = list(examples.classes)
    return {(row.image, row.x_px, row.y_px): names[examples.labels[row.Index]] for row in examples.table.itertuples()}


def read(neurons, name, stem):
    return deepflash_ij.read_rois(neurons / name / f"{stem}.zip")


@pytest.fixture(scope="module")
def expected(neurons):
    examples = examples_of(neurons / "images", {"pos": neurons / "pos", "neg": neurons / "neg"})
    assert np.bincount(examples.labels).tolist() == [
        sum(len(read(neurons, name, stem)) for stem in STEMS) for name in ("pos", "neg")
    ]
    return labelled(examples)


def test_roi_groups_keep_their_numbers(neurons, expected, tmp_path):
    for stem in STEMS:
        positive = {roi.name for roi in read(neurons, "pos", stem)}
        cells = read(neurons, "cells", stem)
        write_zip(
            tmp_path / f"{stem}.zip", [regroup(r, group=7 * (r.name in positive), colour="#ff0000") for r in cells]
        )
    examples = examples_of(neurons / "images", {"pos": 7}, groups=tmp_path, rest="neg")
    assert labelled(examples) == expected
    assert examples.classes == {"pos": 7, "neg": 1}


def test_cell_counter_files_and_point_rois_mark_the_cells(neurons, expected, tmp_path):
    (tmp_path / "xml").mkdir()
    for stem in STEMS:
        types, points = "", java("ij.gui.PointRoi")()
        for number, name in enumerate(("pos", "neg"), 1):
            centres = np.column_stack(RoiPixels(read(neurons, name, stem)).centroids()).astype(int).tolist()
            marks = "".join(f"<Marker><MarkerX>{x}</MarkerX><MarkerY>{y}</MarkerY></Marker>" for y, x in centres)
            types += f"<Marker_Type><Type>{number}</Type>{marks}</Marker_Type>"
            points.setCounter(number - 1)
            for y, x in centres:
                points.addPoint(float(x), float(y))
        file = tmp_path / f"xml/CellCounter_{stem}.xml"
        file.write_text(f"<CellCounter_Marker_File><Marker_Data>{types}</Marker_Data></CellCounter_Marker_File>")
        write_zip(tmp_path / f"points/{stem}.zip", [deepflash_ij.Roi("points", encode(points), 0, 0, None, 0)])
    markers = [tmp_path / "xml", tmp_path / "points"]
    examples = examples_of(neurons / "images", {"pos": 1, "neg": 2}, markers=markers, rois=neurons / "cells")
    assert labelled(examples) == expected
    assert examples.agreement["kappa"].tolist() == [1]


def test_markers_of_a_whole_stack_are_not_spread_over_its_slices(neurons, tmp_path):
    stack = np.array([tifffile.imread(neurons / "images/f0.tif")] * 2)
    tifffile.imwrite(tmp_path / "f0.tif", stack, imagej=True, metadata={"axes": "ZCYX"})
    (tmp_path / "f0.xml").write_text("<CellCounter_Marker_File/>")
    with pytest.raises(deepflash_ij.DeepflashError, match="as 'f0_z1'"):
        examples_of(tmp_path / "f0.tif", markers=tmp_path, rois=neurons / "cells", planes="all")


def test_colocalisation_and_one_class_with_the_rest(neurons, expected):
    cells = {"rois": neurons / "cells", "rest": "neg"}
    assert labelled(examples_of(neurons / "images", {"pos": 1}, colocalise=neurons / "pos", **cells)) == expected
    assert labelled(examples_of(neurons / "images", {"pos": neurons / "pos"}, **cells)) == expected


def test_two_annotators_outvote_a_third_who_swaps_the_classes(neurons, expected, tmp_path):
    pos, neg = ([shutil.copytree(neurons / name, tmp_path / f"{name}{n}") for n in range(3)] for name in ("pos", "neg"))
    examples = examples_of(neurons / "images", {"pos": [neg[0], *pos[1:]], "neg": [pos[0], *neg[1:]]})
    assert labelled(examples) == expected
    assert examples.agreement["agreement"].tolist() == [0, 0, 1]
    assert examples.agreement["chi_square"].tolist() == pytest.approx([len(expected)] * 3)


def test_a_cell_in_two_classes_is_left_out(neurons, expected, tmp_path):
    neg = shutil.copytree(neurons / "neg", tmp_path / "neg")
    write_zip(neg / "f0.zip", [*read(neurons, "neg", "f0"), read(neurons, "pos", "f0").rois[0]])
    examples = examples_of(neurons / "images", {"pos": neurons / "pos", "neg": neg})
    assert labelled(examples).items() < expected.items()
    assert len(examples.labels) == len(expected) - 1
    assert "left out: 1" in examples.notes[0]


def test_a_segmenter_finds_the_cells_and_the_marker(annotated, trained, tmp_path):
    """The second channel is the first with its right half blank."""
    for number in (1, 2):
        plane = tifffile.imread(annotated / f"images/field_{number}.tif")
        half = np.where(np.arange(256) < 128, plane, np.random.default_rng(0).poisson(14, plane.shape) * 20 + 100)
        stack = np.array([plane, half], np.uint16)
        tifffile.imwrite(tmp_path / f"{number}.tif", stack, imagej=True, metadata={"axes": "CYX"})
    examples = examples_of(tmp_path, segment=trained, segment_channel=1, marker_model=trained, marker_channel=2)
    assert list(examples.classes) == ["positive", "negative"]
    assert np.mean((examples.table["x_px"] > 128) == examples.labels) > 0.9


def test_clumps_are_parted_and_small_cells_dropped():
    mask = discs((60, 120), (20, 20, 10), (37, 20, 10), (70, 20, 10), (84, 20, 6), (20, 50, 5))
    cells = refined(trace(ndimage.label(mask)[0]), mask.shape, split_px=7, min_area_px=180)
    assert sorted(roi.name for roi in cells) == ["cell-0001-1", "cell-0001-2", "cell-0002-1"]
    assert all(280 < roi.area_px < 330 and mask[roi.box][roi.mask].all() for roi in cells)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(("sheet", "by"), [(True, "animal"), (False, "image")])
def test_no_animal_or_image_is_on_both_sides_of_a_split(neurons, preset, sheet, by):
    options = {"preset": preset, "sheet": neurons / "sheet.csv" if sheet else None}
    examples = examples_of(neurons / "images", {"pos": neurons / "pos", "neg": neurons / "neg"}, **options)
    splits = make_splits(examples, ClassifyTrainOptions.parse(options))
    unit = examples.table["image"].str[1].astype(int).to_numpy() // (2 if sheet else 1)
    assert splits.by == by
    for split in splits.each:
        parts = [part for part in (split.train, split.validate, split.test) if part is not None]
        assert len(parts) == (3 if preset == "paper" else 2)
        assert sum(len(set(unit[part])) for part in parts) == len(set(unit))
        assert sorted(np.concatenate(parts)) == list(range(len(unit)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--class pos={}/pos", "at least two classes"),
        ("--class pos --class neg={}/neg", "NAME=FOLDER"),
        ("--class pos={0}/pos --class Pos={0}/neg", "a name of their own"),
        ("--class pos={0}/pos --class pos={0}/cells --class neg={0}/neg", "one folder per annotator"),
        ("--class pos={0}/pos --class neg={0}/neg --min-area 700", "a class needs at least 10"),
        ("--class pos={0}/pos --class neg={0}/neg --channel A,GAD67", "no channel is called 'GAD67'"),
        ("--class pos={0}/pos --class neg={0}/neg --planes 2", "no slice 2"),
        ("--class pos={0}/pos --class neg={0}/neg --prevalence other=0.1", "write one of pos, neg"),
        ("--class pos={0}/pos --class neg={0}/neg --optimizer sgd", "--preset paper"),
        ("--groups {0}/cells", "no ROI has a group"),
        ("--groups {0}/cells --class pos={0}/pos", "a class is no folder"),
        ("--colocalise {0}/pos", "--rois"),
        ("--colocalise {0}/pos --markers {0}/pos", "only one of"),
    ],
)
def test_bad_labels_get_one_line_and_write_nothing(neurons, cli, tmp_path, arguments, message):
    arguments = [word.format(neurons) for word in arguments.split()]
    code, output = cli("classify", "train", neurons / "images", *arguments, "--out", tmp_path / "model")
    assert code == 1
    assert message in output.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_class_of_a_single_animal_is_refused(neurons, tmp_path):
    (tmp_path / "pos").mkdir()
    for stem in STEMS[:2]:
        shutil.copy(neurons / f"pos/{stem}.zip", tmp_path / "pos")
    classes = {"pos": tmp_path / "pos", "neg": neurons / "neg"}
    with pytest.raises(deepflash_ij.DeepflashError, match=r"'pos' lies in too few animals \(m0\)"):
        deepflash_ij.classify_train(neurons / "images", classes, sheet=neurons / "sheet.csv")


def test_copies_of_an_image_are_never_scored_against_each_other(neurons, tmp_path):
    for name, suffix in (("images", "tif"), ("pos", "zip"), ("neg", "zip")):
        shutil.copytree(neurons / name, tmp_path / name)
        shutil.copy(neurons / name / f"f0.{suffix}", tmp_path / name / f"g0.{suffix}")
    examples = examples_of(tmp_path / "images", {"pos": tmp_path / "pos", "neg": tmp_path / "neg"})
    assert set(examples.units["image"][examples.table.image == "g0.tif"]) == {"f0.tif"}


def test_damaged_images_are_named_together_unless_the_sheet_excludes_them(neurons, tmp_path):
    for name in ("images", "pos"):
        shutil.copytree(neurons / name, tmp_path / name)
    for stem in ("f0", "f1"):
        (tmp_path / f"images/{stem}.tif").write_bytes(b"cut short")
    line = java("ij.gui.Line")(1, 1, 9, 9)
    stroke = replace(read(neurons, "pos", "f2").rois[0], name="stroke", encoded=encode(line))
    write_zip(tmp_path / "pos/f2.zip", [*read(neurons, "pos", "f2"), stroke])
    classes = {"pos": tmp_path / "pos", "neg": neurons / "neg"}
    with pytest.raises(deepflash_ij.DeepflashError, match=r"f0\.tif: .*Others that failed: f1\.tif"):
        examples_of(tmp_path / "images", classes)
    lines = [f"{stem},m{n // 2},{'damaged' * (n < 2)}" for n, stem in enumerate(STEMS)]
    (tmp_path / "sheet.csv").write_text("\n".join(["image,animal,exclude", *lines]))
    notes = examples_of(tmp_path / "images", classes, sheet=tmp_path / "sheet.csv").notes
    assert notes == ["The sheet excludes f0.tif, f1.tif.", "ROIs that are no cells: stroke (a line) in f2.tif."]
