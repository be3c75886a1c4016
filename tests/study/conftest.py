import pytest

from deepflash_ij.report.figure_folder import FigureFolder
from tests.study.lab import Lab


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path / "Zellen Größe (1)")


@pytest.fixture
def undrawn(monkeypatch):
    """Skips the drawing of figures, which takes most of a small study's time."""
    monkeypatch.setattr(FigureFolder, "add", lambda self, title, draw, **_: (title, ""))
