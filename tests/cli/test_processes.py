"""The command as its own process: what it loads, how it stops, and what it needs around it."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import deepflash_ij
from deepflash_ij.fiji.jvm import java
from deepflash_ij.library.store import read_model
from tests.making import rows, write_field

COMMAND = [sys.executable, "-m", "deepflash_ij"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def run(*arguments, **environment):
    return subprocess.run(
        [*COMMAND, *arguments], capture_output=True, text=True, env=os.environ | environment, check=False
    )


def imported_by(*arguments):
    lines = run(*arguments, PYTHONPROFILEIMPORTTIME="1").stderr.splitlines()
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in lines if line.startswith("import time")}


def test_help_loads_no_array_library_and_prediction_no_tensorflow(tmp_path):
    loaded = imported_by("predict", "--help")
    assert "cyclopts" in loaded
    assert not {"numpy", "pandas", "jpype"} & loaded
    write_field(tmp_path / "a.tif")
    deepflash_ij.predict(tmp_path / "a.tif", "cfos")
    loaded = imported_by("predict", tmp_path / "a.tif", "--model", "cfos", "--out", tmp_path / "out")
    assert {"jpype", "ai_edge_litert"} <= loaded
    assert not {"tensorflow", "keras", "pandas", "scipy", "scyjava"} & loaded


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["predict", "nowhere", "--model", "cfos"], 1, "nowhere: there is no such file or folder"),
        (["predict", ".", "--model", "cfoss"], 1, "one of: cfos, pv"),
        (["predict", ".", "--model", "cfos", "--pixel-size", "-1"], 2, "--pixel-size"),
        (["threshold", ".", "--top", "2"], 2, "--top"),
        (["threshold", "."], 1, "holds no images"),
    ],
)
def test_bad_input_gets_one_line(cli, tmp_path, monkeypatch, arguments, code, words):
    monkeypatch.chdir(tmp_path)
    result, printed = cli(*arguments, "--out", "out")
    assert (result, printed.count("\n")) == (code, 1)
    assert words in printed
    assert not list(tmp_path.iterdir())


def test_doctor_tries_every_part(cli):
    code, printed = cli("doctor")
    assert code == 0
    assert [line.split()[:2] for line in printed.splitlines() if line.startswith("ok")] == [
        ["ok", part] for part in ("Python", "Java", "ImageJ", "TensorFlow", "Prediction")
    ]


@pytest.fixture
def offline():
    """An environment whose only way out is a proxy that takes no connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield {"https_proxy": proxy, "http_proxy": proxy, "no_proxy": "", "DEEPFLASH_IJ_FIJI": ""}


@posix_only
@pytest.mark.parametrize(
    ("lacking", "fix"),
    [("network", "Connect once"), ("java", "install Java"), ("home", "set HOME"), ("fiji", "unset the variable")],
)
def test_what_a_first_run_lacks_is_named_with_its_fix(tmp_path, offline, lacking, fix):
    write_field(tmp_path / "a.tif")
    home = tmp_path / ("a.tif/home" if lacking == "home" else "home")
    environment = offline | {"HOME": str(home), "XDG_CACHE_HOME": "", "DEEPFLASH_IJ_CACHE": ""}
    environment |= {"java": {"PATH": "", "JAVA_HOME": ""}, "fiji": {"DEEPFLASH_IJ_FIJI": str(tmp_path)}}.get(
        lacking, {}
    )
    result = run("threshold", tmp_path / "a.tif", "--out", tmp_path / "out", **environment)
    assert result.returncode == 1
    assert fix in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_later_runs_work_offline(tmp_path, offline):
    write_field(tmp_path / "a.tif")
    assert run("threshold", tmp_path / "a.tif", "--out", tmp_path / "first", DEEPFLASH_IJ_FIJI="").returncode == 0
    assert run("threshold", tmp_path / "a.tif", "--out", tmp_path / "second", **offline).returncode == 0


@posix_only
def test_a_java_with_conda_forges_kind_of_version_is_used(tmp_path, offline):
    write_field(tmp_path / "a.tif")
    real = Path(str(java("java.lang.System").getProperty("java.home")))
    (home := tmp_path / "java").mkdir()
    (home / "lib").symlink_to(real / "lib")
    (home / "bin").mkdir()
    (home / "bin/java").write_text("#!/bin/sh\necho 'openjdk version \"25.0.2-internal\"' >&2\n")
    (home / "bin/java").chmod(0o755)
    assert run("threshold", tmp_path / "a.tif", "--out", tmp_path / "first", DEEPFLASH_IJ_FIJI="").returncode == 0
    assert (
        run("threshold", tmp_path / "a.tif", "--out", tmp_path / "out", JAVA_HOME=str(home), **offline).returncode == 0
    )


def stopped(arguments, when, how):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and hands that down
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        when(process)
        process.send_signal(how)
        return process.stderr.read(), process.wait()


@posix_only
def test_ctrl_c_in_training_keeps_the_checkpoint(annotated, tmp_path):
    arguments = ["train", annotated / "images", "--rois", annotated / "coder_1", "--out", tmp_path / "model"]
    printed, code = stopped(arguments, lambda p: next(line for line in p.stderr if "Training" in line), signal.SIGINT)
    assert code == 130
    assert "Traceback" not in printed
    assert not read_model(tmp_path / "model").card.training.finished


@posix_only
@pytest.mark.parametrize("how", ["SIGTERM", "SIGKILL"])
def test_a_stopped_batch_resumes(tmp_path, how):
    write_field(tmp_path / "a.tif", shape=(512, 512))
    for number in range(60):
        os.link(tmp_path / "a.tif", tmp_path / f"a{number}.tif")
    out = tmp_path / "out"

    def some_are_done(process):
        while len(list(out.glob(".deepflash/predict/[!.]*"))) < 3:
            assert process.poll() is None

    printed, code = stopped(["predict", tmp_path, "--model", "cfos", "--out", out], some_are_done, getattr(signal, how))
    assert code in (130, -9)
    assert "Traceback" not in printed
    assert not (out / "images.csv").exists()
    counts = {len(deepflash_ij.read_rois(file)) for file in out.glob("rois/[!.]*")}
    resumed = run("predict", tmp_path, "--model", "cfos", "--out", out)
    assert "are unchanged" in resumed.stderr
    assert {int(row["count"]) for row in rows(out / "images.csv")} == counts
    assert len(list((out / "rois").iterdir())) == 61
