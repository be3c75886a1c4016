import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from tests.fiji_menu.desk import without_fiji
from tests.making import rows

ROOT = Path(__file__).parents[2]


def counts(folder, *arguments):
    line = [sys.executable, *arguments]
    said = subprocess.check_output(line, cwd=folder, env=without_fiji() | {"PYTHONPATH": str(ROOT)}, text=True)
    return {name: int(count) for name, count in re.findall(r"(\w+): (\d+) of 20 simulated", said)}


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_finds_its_simulated_cells(example, tmp_path):
    found = counts(tmp_path, example)
    assert found
    assert all(18 <= count <= 22 for count in found.values())


def test_the_example_with_a_real_fiji(real_fiji, tmp_path):
    code = (
        "import pathlib, runpy, sys; from tests.fiji_menu.pyimagej_session import start_offline;"
        "start_offline(pathlib.Path(sys.argv[2])); del sys.argv[0]; runpy.run_path(sys.argv[0])"
    )
    found = counts(tmp_path, "-c", code, ROOT / "examples/imagej_objects.py", real_fiji)
    assert found["Dataset"] == found["ImagePlus"] > 0


def test_the_notebook_recovers_the_effect_that_it_simulates(tmp_path):
    notebook = nbformat.read(ROOT / "examples/walkthrough.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    (test,) = rows(tmp_path / "walkthrough/statistics/stats.csv")
    assert test["unit"] == "animal"
    assert float(test["p"]) < 0.05
    assert float(test["ci_low"]) > 0
    assert (tmp_path / "walkthrough/validation/report.html").exists()
