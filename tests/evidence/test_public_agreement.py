import numpy as np
import PIL.Image
import pytest

from deepflash_ij import compare
from deepflash_ij.agreement.staple import staple
from deepflash_ij.io.markers import read_markers


def read_mask(path):
    return np.asarray(PIL.Image.open(path).convert("L")) > 127


@pytest.mark.parametrize("lab", ["inns1", "inns2", "mue", "wue2"])
def test_staple_gives_the_authors_estimates(data, lab):
    files = sorted((data / "other_labs" / lab / "staple").glob("*.png"))
    assert len(files) == 3
    for file in files:
        experts = [read_mask(mask) for mask in file.parents[1].glob(f"masks/*/{file.name}")]
        assert np.array_equal(staple(experts) > 0.5, read_mask(file))


@pytest.mark.parametrize(
    ("lab", "cells", "min_area", "f1"), [("inns1", "nuclei", 16, 0.863), ("wue2", "somata", 112, 0.745)]
)
def test_the_experts_f1_is_what_an_independent_scorer_found(data, lab, cells, min_area, f1):
    folder = data / "other_labs" / lab
    ignore = folder / "ignore" if (folder / "ignore").is_dir() else None
    evidence = compare(folder / "images", sorted(folder.glob("masks/*")), cells=cells, min_area=min_area, ignore=ignore)
    assert evidence.coders.f1.mean() == pytest.approx(f1, abs=5e-4)


def test_cell_counter_files_of_another_program_are_read(data):
    folder = data / "formats/brainglobe__brainglobe-utils"
    assert read_markers(folder / "cells.xml")[0] == (181, 2379, 1)
    markers = read_markers(folder / "cells_two_types.xml")
    assert (len(markers), {marker[2] for marker in markers}) == (827, {1, 2})
