import subprocess
import sys
from urllib.parse import unquote

import deepflash_ij
import pytest
from deepflash_ij.core.errors import InputError
from deepflash_ij.fiji import folders


def fiji_at(folder):
    (folder / "jars").mkdir(parents=True)
    for name in ("jars/ij-1.54p.jar", "jars/jython-slim-2.7.4.jar", "fiji"):
        (folder / name).touch()
    return folder


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(autouse=True)
def _nothing_installed(tmp_path, monkeypatch):
    monkeypatch.delenv(folders.FIJI_VARIABLE, raising=False)
    monkeypatch.setattr(folders, "_SYSTEM_FOLDERS", ())
    for name in ("HOME", "USERPROFILE", "PATH", "LOCALAPPDATA", "ProgramFiles"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.mark.parametrize("place", ["Fiji", "Applications/Fiji.app", "Downloads/fiji-latest-win64-jdk/Fiji"])
def test_fiji_is_found_in_the_usual_places(tmp_path, place):
    assert fiji_at(tmp_path / place) == deepflash_ij.install_fiji()


@pytest.mark.parametrize("given", ["", "Fiji", "Fiji/fiji", "Fiji/Fiji.app", "Fiji/Fiji.app/Contents/MacOS"])
def test_the_launcher_or_the_parent_stands_for_the_folder(tmp_path, given):
    fiji = fiji_at(tmp_path / "lab/Fiji")
    (fiji / "Fiji.app/Contents/MacOS").mkdir(parents=True)
    assert folders.find_fiji(tmp_path / "lab" / given) == fiji


def test_none_or_several_are_not_guessed(tmp_path):
    with pytest.raises(InputError, match="No Fiji"):
        deepflash_ij.install_fiji()
    fiji_at(tmp_path / "Fiji")
    fiji_at(tmp_path / "Desktop/Fiji.app")
    with pytest.raises(InputError, match="several"):
        deepflash_ij.install_fiji()
    with pytest.raises(InputError, match="this is no Fiji"):
        deepflash_ij.install_fiji(tmp_path / "Fiji/typo")


def test_it_can_be_rerun_and_undone(tmp_path, cli):
    fiji = fiji_at(tmp_path / "Fiji")
    before = files(fiji)
    assert cli("install-fiji", fiji)[0] == 0
    once = files(fiji)
    assert fiji / "scripts/Plugins/DeepFLaSH/Study/Run_Cell_Study.py" in once
    (fiji / "jars/Lib/deepflash_menu/command$py.class").touch()
    assert "Warning" not in cli("install-fiji", fiji)[1]
    assert files(fiji) == once
    assert cli("install-fiji", fiji, "--undo")[0] == 0
    assert files(fiji) == before
    assert not (fiji / "scripts/Plugins/DeepFLaSH").exists()


@pytest.mark.parametrize("undo", [False, True])
def test_the_users_own_work_is_kept(tmp_path, undo):
    macros = deepflash_ij.install_fiji(fiji_at(tmp_path / "Fiji")) / "macros/DeepFLaSH"
    (macros / "predict_folder.ijm").write_text("edited")
    (macros / "mine.ijm").write_text("mine")
    deepflash_ij.install_fiji(undo=undo)
    assert (macros / "predict_folder.ijm.edited-1").read_text() == "edited"
    assert (macros / "mine.ijm").read_text() == "mine"
    assert (macros / "predict_folder.ijm").exists() != undo


def test_fiji_starts_this_python_with_the_terminals_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("DEEPFLASH_IJ_MODELS", str(tmp_path / "Modelle ä'\""))
    deepflash_ij.add_model("cfos", name="only-here")
    macros = deepflash_ij.install_fiji(fiji_at(tmp_path / "Fiji")) / "macros/DeepFLaSH"
    monkeypatch.delenv("DEEPFLASH_IJ_MODELS")
    python = unquote((macros / "python.txt").read_text())
    assert python == sys.executable
    assert "only-here" in subprocess.check_output([python, macros / "launch.py", "models"], text=True)
