from collections import namedtuple

import numpy as np
import pytest

from deepflash_ij.io.tiff import write_tiff
from deepflash_ij.io.zips import write_zip
from tests.evidence.drawing import SHAPE, boxes, squares

Study = namedtuple("Study", "images experts root")


@pytest.fixture
def study(tmp_path):
    """Images a and b with the cells 0 to 9. Expert 1 marks them all, expert 2 misses one, expert 3 adds one."""
    (tmp_path / "images").mkdir()
    for stem in "ab":
        noise = np.random.default_rng(ord(stem)).integers(0, 30, SHAPE)
        write_tiff(
            tmp_path / f"images/{stem}.tif", (noise + 150 * (squares(range(10)) > 0)).astype(np.uint8), pixel_size_um=1
        )
        for number, cells in enumerate((range(10), range(9), range(11)), 1):
            write_zip(tmp_path / f"expert_{number}/{stem}.zip", boxes(cells))
    return Study(tmp_path / "images", sorted(tmp_path.glob("expert_*")), tmp_path)
