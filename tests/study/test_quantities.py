import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from deepflash_ij import study_run
from deepflash_ij.core.rois import Roi, RoiSet
from deepflash_ij.quantify.colocalisation import double_positive
from tests.study.lab import BACKGROUND, EXPERT, MM2, box, grid, lit, save_rois

pytestmark = pytest.mark.usefixtures("undrawn")
REGIONS = EXPERT + '[regions]\noutlines = "regions"\n'


def test_an_image_without_cells_counts_as_zero_and_a_failed_one_as_nothing(lab, cli):
    for cells in (10, 0, 3):
        lab.add("m1", "a", cells)
    (lab.folder / "images/03.tif").write_bytes(b"broken")
    found = study_run(lab.write())
    assert found.images["status"].tolist() == ["ok", "ok", "failed"]
    assert found.images["count"].fillna(-1).tolist() == [10, 0, -1]
    assert found.animals[["images", "cells_per_mm2"]].to_numpy().tolist() == [[2, pytest.approx(5 / MM2)]]
    assert "1 image could not be analysed" in found.methods
    assert cli("study", "run", lab.folder)[0] == 1


def test_an_animal_pools_counts_and_areas(lab):
    save_rois(lab.folder / f"regions/{lab.add('m1', 'a', 10)}.zip", [box(0, 0, 10, 100)])
    save_rois(lab.folder / f"regions/{lab.add('m1', 'a', 9)}.zip", [box(0, 0, 90, 100)])
    found = study_run(lab.write(REGIONS))
    assert found.images["cells_per_mm2"].tolist() == pytest.approx([10_000, 1_000])
    assert found.animals["cells_per_mm2"].tolist() == pytest.approx([1_900])  # not their mean of 5,500


def test_named_regions_with_holes_exclusions_and_cells_on_the_border(lab):
    cells = [box(5, 44, 4, 10), box(15, 46, 4, 10), box(32, 12, 4, 4), box(62, 2, 4, 4), box(92, 60, 4, 4)]
    lab.add("m1", "a", cells)
    ca1 = box(0, 0, 100, 50) & ~box(30, 10, 10, 10)
    outlines = {"CA1": ca1, "dg": box(0, 50, 50, 50), "DG-1": box(50, 50, 50, 50), "exclude fold": box(60, 0, 10, 10)}
    save_rois(lab.folder / "regions/01.zip", outlines | {"cortex": box(0, 0, 2, 2)})
    save_rois(lab.folder / "folds/01.zip", [box(90, 50, 10, 50)])
    found = study_run(lab.write(REGIONS + 'ignore = "folds"\nnames = ["CA1", "DG"]'))
    assert found.images[["region", "count", "area_px"]].to_numpy().tolist() == [["CA1", 1, 4800], ["DG", 1, 4500]]
    assert found.cells["region"].fillna("").tolist() == ["CA1", "DG", "", "", ""]
    assert found.cells["area_px"][:2].tolist() == [40, 40]  # whole, though each crosses the border
    assert "not in regions.names: cortex" in (found.folder / "report.html").read_text(encoding="utf-8")


def test_regions_from_a_folder_of_masks_each(lab):
    lab.add("m1", "a", 30), lab.add("m2", "a", 30)
    for name, mask in {
        "top/01": box(0, 0, 10, 100),
        "top/02": box(0, 0, 20, 100),
        "rest/01": box(10, 0, 90, 100),
    }.items():
        (lab.folder / name).parent.mkdir(exist_ok=True)
        Image.fromarray(mask).save(lab.folder / f"{name}.png")
    found = study_run(lab.write(EXPERT + '[regions]\noutlines = { top = "top", rest = "rest" }'))
    assert found.images[["region", "count"]].to_numpy().tolist() == [["top", 10], ["rest", 20], ["top", 20]]
    assert "Animal m2 has no count in the region 'rest'." in found.flags


def test_outlines_that_contradict_the_sheet_fail_their_image(lab):
    whole = box(0, 0, 100, 100)
    drawn = [("CA1", {"layer": whole}), ("CA1", {"DG": whole}), ("DG", {}), ("", {"DG": whole, "0001-0002": whole})]
    for region, outlines in drawn:
        save_rois(lab.folder / f"regions/{lab.add('m1', 'a', region=region)}.zip", outlines)
    found = study_run(lab.write(REGIONS))
    assert found.images["region"][0] == "CA1"
    for failure, part in zip(found.failures, ("sheet says CA1", "no region", "without a region's name"), strict=True):
        assert part in failure


def test_intensity_is_raw_and_values_are_relative_to_the_batchs_control(lab):
    for batch, gain in (("1", 1), ("2", 5)):
        for n, (group, cells, brightness) in enumerate(
            [("HC", 3, 100), ("HC", 5, 100), ("C+", 8, 118), ("C+", 9, 118)]
        ):
            lab.add(f"{batch}-{n}", group, cells * gain, pixels=lit(grid(cells * gain), brightness * gain), batch=batch)
    found = study_run(lab.write('control = "hc"\n' + EXPERT))
    animals = found.animals
    assert animals["intensity_raw_au"][:3].tolist() == [BACKGROUND + 100, BACKGROUND + 100, BACKGROUND + 118]
    assert animals["intensity_relative_to_control"].tolist() == pytest.approx([1, 1, 1.18, 1.18] * 2)
    assert animals["density_relative_to_control"].tolist() == pytest.approx([0.75, 1.25, 2, 2.25] * 2)
    assert found.stats["effect"][0] == pytest.approx(np.sqrt(8 * 9 / (3 * 5)))
    paper = study_run(lab.folder, preset="paper")
    assert paper.stats[["unit", "value"]].iloc[0].tolist() == ["image", "density_relative_to_control"]
    assert "Following Segebarth" in paper.methods
    assert "Segebarth" not in found.methods


def test_stretched_images_are_noticed_and_their_intensity_is_not_tested(lab):
    for n in range(4):
        lab.add(f"m{n}", "ab"[n % 2], 5 + n, pixels=(lit(grid(5 + n), 255) - BACKGROUND).astype(np.uint8))
    found = study_run(lab.write())
    assert set(found.stats["measure"]) == {"cFOS density"}
    assert "as if each was stretched" in found.flags[0]
    assert "saturated" in found.flags[1]
    assert "cFOS intensity" in set(study_run(lab.write(EXPERT + "test_intensity = true")).stats["measure"])


def test_no_calibration_no_square_millimetres(lab):
    lab.add("m1", "a", 5, pixel_size_um=None)
    found = study_run(lab.write())
    assert "cells_per_mm2" not in found.images
    assert found.images["cells_per_megapixel"].tolist() == [500]
    assert study_run(lab.write("pixel_size_um = 2\n" + EXPERT)).images["cells_per_mm2"][0] == pytest.approx(125)
    lab.add("m2", "a", 5)
    assert "01.tif: it has no pixel size" in study_run(lab.write()).failures[0]


def test_double_positives_by_the_stated_rule(lab):
    somata = [box(10, left, 10, 10) for left in (10, 30, 50, 70)]
    nuclei = [box(12, 12, 4, 4), box(17, 32, 4, 4), box(18, 52, 4, 4), box(60, 60, 4, 4)]  # all, 3/4 and half inside
    for brightness, positive in ((1, nuclei), (4, nuclei[:1])):
        pv = lit(somata, 100 * brightness) + lit(somata[: len(positive) // 4 + 1], 50 * brightness) - BACKGROUND
        name = lab.add("m1", "a", positive, pixels=np.stack([lit(positive), pv]), channels=("c-Fos", "PV"))
        save_rois(lab.folder / f"pv/{name}.zip", somata)
    toml = EXPERT + '[markers.PV]\nrois = "pv"\n[[double_positive]]\ncells = "PV"\npositive_for = "cFOS"\n'
    found = study_run(lab.write(toml))
    assert found.cells.query("marker == 'PV'")["positive_for_cFOS"].tolist() == [1, 1, 0, 0, 1, 0, 0, 0]
    (animal,) = found.animals.query("marker == 'cFOS+ PV'").itertuples()
    assert (animal.fraction_positive, animal.intensity_ratio_corrected) == (3 / 8, 1.5)
    assert "more than 50%" in found.methods
    looser = study_run(lab.write(toml + "min_overlap = 0"))
    assert looser.animals.query("marker == 'cFOS+ PV'")["count"].tolist() == [4]


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 20), st.integers(1, 9), st.integers(1, 9)), max_size=8))
def test_the_rule_equals_counting_pixels(boxes):
    rois = [Roi("", b"", top, left, np.tri(height, width, dtype=bool), 0) for top, left, height, width in boxes]
    masks = [RoiSet((roi,)).to_labels((30, 30)) > 0 for roi in rois]
    expected = [any(2 * (cell & nucleus).sum() > nucleus.sum() for nucleus in masks[1::2]) for cell in masks[::2]]
    assert double_positive(RoiSet(tuple(rois[::2])), RoiSet(tuple(rois[1::2]))).tolist() == expected


def test_the_experts_consensus_gives_the_reference_counts(data, tmp_path):
    import pandas as pd

    folder = (data / "hippocampus").as_posix()
    experts = {kind: [f"{folder}/rois/{kind}/expert_{n}" for n in range(1, 6)] for kind in ("cFOS", "PV", "region")}
    lines = [f"samples = '{folder}/samples.csv'", f"regions.outlines = {experts['region']}"]
    lines += [
        f"markers.{name} = {{ rois = {experts[name]}, split = false, min_area_px = 30 }}" for name in ("cFOS", "PV")
    ]
    (tmp_path / "study.toml").write_text(
        "\n".join([*lines, "double_positive = [{cells = 'PV', positive_for = 'cFOS'}]"])
    )
    found, reference = study_run(tmp_path), pd.read_csv(data / "hippocampus/reference_counts.csv")
    in_region = found.images.query("marker == 'cFOS'")
    cfos, pv = (found.cells[found.cells["marker"] == name].groupby("image") for name in ("cFOS", "PV"))
    assert in_region["area_px"].tolist() == reference["consensus_region_px"].tolist()
    assert in_region["count"].tolist() == reference["cFOS_consensus_in_region"].tolist()
    assert cfos.size().tolist() == reference["cFOS_consensus"].tolist()
    assert pv.size().tolist() == reference["PV_consensus"].tolist()
    assert pv["positive_for_cFOS"].sum().tolist() == reference["PV_consensus_cFOS_pos"].tolist()
    assert sum("stretched" in flag for flag in found.flags) == 2
