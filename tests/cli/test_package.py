"""The built package, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from tests.making import rows, write_field

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_the_main_job(tmp_path):
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "zipfile", "-e", wheel, site], check=True)
    assert (site / "deepflash_ij/macros/predict_folder.ijm").is_file()
    write_field(tmp_path / "images/a.tif", cells=12)
    program = "import deepflash_ij.cli.main as m; print(m.__file__); m.main()"
    result = subprocess.run(
        [sys.executable, "-c", program, "predict", "images", "--model", "cfos", "--out", "out"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
        check=True,
    )
    assert result.stdout.startswith(str(site))
    assert rows(tmp_path / "out/images.csv")[0]["count"] == "12"
    assert "12 cells in 1 image" in (tmp_path / "out/report.html").read_text()
