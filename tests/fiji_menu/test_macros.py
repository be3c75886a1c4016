"""The macro files, run by a real headless ImageJ."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import deepflash_ij
import pytest
from deepflash_ij.cli.from_fiji import macro_arguments
from deepflash_ij.core.errors import InputError
from hypothesis import given
from hypothesis import strategies as st
from tests.fiji_menu.desk import batch, without_fiji
from tests.making import rows

MACROS = Path(__file__).parents[2] / "macros"


def installed(home, name):
    return home / "macros/DeepFLaSH" / f"{name}.ijm"


def counts(folder):
    return [int(row["count"]) for row in rows(folder / "images.csv")]


def test_predict_takes_awkward_paths_as_text(home, images, tmp_path):
    out = tmp_path / "Ergebnisse `x` $(y); ü"
    options = f"input=[{images}] output=[{out}] model=cfos labels"
    status, said = batch(home, installed(home, "predict_folder"), options, env=without_fiji() | {"PATH": os.defpath})
    assert status == 0, said
    assert counts(out) == [row["count"] for row in deepflash_ij.predict(images, "cfos").rows]
    assert (out / "labels/sub/c.tif").exists()
    assert "in 3 of 3 images" in said


def test_any_command_and_the_threshold(home, images, tmp_path):
    options = f"input=[{images}] output=found top_percent=5"
    assert batch(home, MACROS / "threshold_folder.ijm", options, cwd=tmp_path)[0] == 0
    options = f"command=measure input=[{images}] rois=found output=measured"
    assert batch(home, installed(home, "run_command"), options, cwd=tmp_path)[0] == 0
    expected = [row["count"] for row in deepflash_ij.threshold(images, top_percent=5).rows]
    assert counts(tmp_path / "found") == counts(tmp_path / "measured") == expected


def test_train_takes_several_experts(bare, annotated, tmp_path):
    options = f"input=images rois=coder_1 rois=coder_2 steps=2 device=cpu output=[{tmp_path}/my model]"
    status, said = batch(bare, installed(bare, "train_model"), options, cwd=annotated)
    assert status == 0, said
    assert list(deepflash_ij.load_model(tmp_path / "my model").card.training.coders) == ["coder_1", "coder_2"]


@pytest.mark.parametrize(
    ("options", "expected", "cause"),
    [
        ("input=a output=b colour=red", 2, "--colour"),
        ("input=[Größe output=b", 2, "'input=[Größe output=b' is not understood"),
        ("input=nowhere output=b", 1, "nowhere: there is no such file"),
    ],
)
def test_a_failure_exits_non_zero_with_its_cause(home, tmp_path, options, expected, cause):
    status, said = batch(home, installed(home, "threshold_folder"), options, cwd=tmp_path)
    assert status == expected
    assert cause in said


def test_without_a_record_the_command_on_path_is_used(bare, tmp_path):
    (tmp_path / "jars").mkdir()
    shutil.copy(next(bare.glob("jars/ij-*.jar")), tmp_path / "jars")
    found = without_fiji() | {"PATH": str(Path(sys.executable).parent)}
    status, said = batch(tmp_path, MACROS / "run_command.ijm", "command=[models list]", env=found)
    assert (status, "cfos" in said) == (0, True)
    status, said = batch(tmp_path, MACROS / "predict_folder.ijm", "input=a", env=found | {"PATH": str(tmp_path)})
    assert (status, "install-fiji" in said) == (1, True)


def test_a_failure_leaves_a_python_session_running(bare):
    code = "import sys; from deepflash_ij.fiji.jvm import java; print(java('ij.IJ').runMacroFile(*sys.argv[1:]))"
    line = [sys.executable, "-c", code, installed(bare, "predict_folder"), "colour=red"]
    said = subprocess.check_output(line, env=without_fiji(), text=True)
    assert "Error: " in said
    assert said.split()[-1] != "ok"


@given(st.text(st.characters(exclude_characters="[]"), min_size=1), st.text("ab []", min_size=1))
def test_bracketed_values_stay_text(text, inner):
    nested = f"{text} [{inner.replace('[', '').replace(']', '')}] x"
    line = macro_arguments("predict", f" input=[{nested}] top_percent=1 flips output=[{text}] ")
    assert line == ["predict", "--top-percent=1", "--flips", f"--out={text}", "--", nested]


@pytest.mark.parametrize("options", ["input=a", "command=measure output=", "command=measure output=[]"])
def test_incomplete_options_are_refused(options):
    with pytest.raises(InputError):
        macro_arguments("", options)
