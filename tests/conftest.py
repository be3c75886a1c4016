import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import deepflash_ij
from deepflash_ij.cli.main import run
from tests.making import write_coder, write_fields

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_model_library(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DEEPFLASH_IJ_MODELS", str(tmp_path_factory.mktemp("library")))


@pytest.fixture(scope="session")
def data():
    """The public data set; see docs/development.md."""
    folder = os.environ.get("DEEPFLASH_IJ_DATA")
    if not folder:
        pytest.skip("DEEPFLASH_IJ_DATA does not name the public data")
    return Path(folder)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def annotated(tmp_path_factory):
    """A folder with images/ of six simulated fields, and three coders' ROI zips in coder_1/ to coder_3/. Read only."""
    folder = tmp_path_factory.mktemp("annotated")
    fields = write_fields(folder / "images", [f"field_{n}" for n in range(1, 7)], seed=1)
    for number, strictness in enumerate((0.3, 0.5, 0.7), 1):
        write_coder(folder / f"coder_{number}", fields, strictness=strictness, seed=number)
    return folder


@pytest.fixture(scope="session")
def trained(annotated):
    """The path of a model that really trained on `annotated`, once for the whole run."""
    coders = sorted(annotated.glob("coder_*"))
    deepflash_ij.train(annotated / "images", coders, out=annotated / "model", steps=250, device="cpu")
    return annotated / "model"


@pytest.fixture
def cli(capsys):
    """Run a command line in this process. Returns the exit code, and all that it printed."""

    def call(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return call
