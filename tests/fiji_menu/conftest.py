import os
import shutil
import subprocess
from pathlib import Path

import deepflash_ij
import pytest
from deepflash_ij.fiji.folders import FIJI_VARIABLE, find_fiji
from deepflash_ij.fiji.jvm import IMAGEJ
from tests.fiji_menu.desk import JYTHON, desk_in, jar
from tests.making import write_field


def _installed(home, jars):
    (home / "jars").mkdir()
    (home / "plugins").mkdir()
    for file in jars:
        # Jython looks for Lib beside its real file, so that one cannot be a link.
        (shutil.copyfile if "jython" in file.name else os.symlink)(file, home / "jars" / file.name)
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(FIJI_VARIABLE, raising=False)
        patch.setenv("DEEPFLASH_IJ_MODELS", str(home / "models"))
        return deepflash_ij.install_fiji(home)


@pytest.fixture(scope="session")
def real_fiji():
    """The user's Fiji. Read only."""
    if not os.environ.get(FIJI_VARIABLE):
        pytest.skip(f"{FIJI_VARIABLE} does not name a Fiji")
    return find_fiji()


@pytest.fixture(scope="session")
def bare(tmp_path_factory):
    """A folder with only ImageJ and Jython, and our menu installed."""
    return _installed(tmp_path_factory.mktemp("Bare ImageJ ü"), [jar(IMAGEJ), jar(JYTHON)])


@pytest.fixture(scope="session")
def full(tmp_path_factory, real_fiji):
    """The same with every jar of a real Fiji."""
    return _installed(tmp_path_factory.mktemp("My Fiji"), real_fiji.glob("jars/**/*.jar"))


@pytest.fixture(scope="session", params=["bare", "full"])
def home(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def display():
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    line = ["Xvfb", "-displayfd", "1", "-screen", "0", "1280x800x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.fixture(scope="session")
def open_desk(home, display):
    with desk_in(home, display) as desk:
        yield desk


@pytest.fixture
def desk(open_desk):
    """ImageJ on a display, with nothing open."""
    open_desk("tidy()")
    return open_desk


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Three small fields in a folder with an awkward name. Read only."""
    folder = Path(tmp_path_factory.mktemp("fields"), "Zellen Größe (1) [2] $HOME 'a' \"b\" +%20")
    for seed, name in enumerate(("a", "b", "sub/c")):
        write_field(folder / f"{name}.tif", cells=6, seed=seed, shape=(128, 128), faintest=0.5)
    return folder
