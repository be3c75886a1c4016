import numpy as np
import pytest

import deepflash_ij
from deepflash_ij.fiji.rois import trace
from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.io.zips import write_zip
from deepflash_ij.pixels.simulate import PIXEL_SIZE_UM
from deepflash_ij.pixels.simulate_neurons import simulate_neurons


@pytest.fixture(scope="session")
def neurons(tmp_path_factory):
    """A folder with images/ (channels A and B), cells/, pos/, neg/ and a sheet of three animals. Read only."""
    folder = tmp_path_factory.mktemp("neurons")
    (folder / "images").mkdir()
    rng = np.random.default_rng(1)
    for number in range(6):
        field = simulate_neurons(rng, cells=40, shape=(320, 320), prevalence=0.3)
        write_tiff(folder / f"images/f{number}.tif", field.planes[:2], pixel_size_um=PIXEL_SIZE_UM, channels=("A", "B"))
        cells = np.array(trace(field.labels).rois)
        for name, rois in {"cells": cells, "pos": cells[field.positive], "neg": cells[~field.positive]}.items():
            write_zip(folder / name / f"f{number}.zip", rois)
    (folder / "sheet.csv").write_text("image,animal\n" + "".join(f"f{n}.tif,m{n // 2}\n" for n in range(6)))
    return folder


@pytest.fixture(scope="session")
def classifier(neurons):
    """The path of a classifier that really trained on `neurons`, with its report beside it."""
    classes = {"pos": neurons / "pos", "<neg> $x$": neurons / "neg"}
    deepflash_ij.classify_train(
        neurons / "images", classes, out=neurons / "types", sheet=neurons / "sheet.csv", steps=100
    )
    return neurons / "types"
