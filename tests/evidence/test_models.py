import hashlib
import json
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import deepflash_ij
from deepflash_ij import DeepflashError, add_model, load_model
from deepflash_ij.library import catalogue, download
from deepflash_ij.library.store import save_model


def write_model(path, **changes):
    bundled = load_model("cfos")
    save_model(replace(bundled, card=bundled.card.model_copy(update={"label": "Arc"} | changes)), path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def added():
    return [entry.name for entry in deepflash_ij.models() if entry.origin == "added"]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves tmp_path on the loopback interface."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_model_is_added_listed_shown_and_removed(tmp_path, cli):
    file = tmp_path / "Arc Größe (1).deepflash"
    checksum = write_model(file, data="Ten fields", credit="A lab\x1b[2J", scores={"f1_new": 0.75}, pixel_size_um=0.5)
    assert cli("models", "add", file)[0] == 0
    assert added() == ["arc-größe-1"]
    assert cli("models") == cli("models", "list")
    assert "arc-größe-1 added segmenter Arc 0.5 Ten fields" in " ".join(cli("models")[1].split())
    shown = cli("models", "show", "Arc-Größe-1")[1]
    assert all(part in shown for part in ("0.5 µm", "Ten fields", "A lab", "f1 new", "0.75", "Decision", checksum))
    assert "\x1b" not in shown
    assert json.loads(cli("models", "show", file, "--json")[1])["label"] == "Arc"
    assert cli("models", "remove", "arc-größe-1")[0] == 0
    assert (added(), file.exists()) == ([], True)


def test_no_model_is_replaced_unasked(tmp_path):
    write_model(tmp_path / "one")
    write_model(tmp_path / "two", label="Zif")
    for _ in range(2):
        add_model(tmp_path / "one", name="mine")
    with pytest.raises(DeepflashError, match="another model called 'mine'"):
        add_model(tmp_path / "two", name="Mine")
    assert load_model("mine").card.label == "Arc"
    add_model(tmp_path / "two", name="mine", overwrite=True)
    assert load_model("mine").card.label == "Zif"
    with pytest.raises(DeepflashError, match="name of a bundled model"):
        add_model(tmp_path / "one", name="cFOS", overwrite=True)
    with pytest.raises(DeepflashError, match="bundled model cannot be removed"):
        deepflash_ij.remove_model("cfos")


@pytest.mark.parametrize("name", ["../outside", "a/b", ".hidden", "a" * 99])
def test_a_name_is_never_a_path(tmp_path, name):
    write_model(tmp_path / "one.deepflash")
    with pytest.raises(DeepflashError, match="cannot name a model"):
        add_model(tmp_path / "one.deepflash", name=name)
    with pytest.raises(DeepflashError, match="no model of this name"):
        deepflash_ij.remove_model(str(tmp_path / "one"))


def test_a_download_is_checked_and_kept(tmp_path, server, cli):
    checksum = write_model(tmp_path / "arc.deepflash")
    assert cli("models", "add", f"http://{server}/arc.deepflash?download=1", "--sha256", checksum.upper())[0] == 0
    assert catalogue.locate("arc").read_bytes() == (tmp_path / "arc.deepflash").read_bytes()


def test_a_bad_download_leaves_nothing_and_shows_no_password(tmp_path, server, cli, monkeypatch):
    checksum = write_model(tmp_path / "arc.deepflash")
    (tmp_path / "page.html").write_bytes(page := b"<html>Please log in</html>")

    def refused(file, *options, scheme="http"):
        code, printed = cli("models", "add", f"{scheme}://me:secret@{server}/{file}?token=secret", *options)
        assert code == 1
        assert "secret" not in printed.splitlines()[-1]
        assert not list(catalogue.user_folder().iterdir())
        return printed

    assert "needs a checksum" in refused("arc.deepflash")
    assert "checksum is not the one given" in refused("arc.deepflash", "--sha256", "0" * 64)
    assert "HTTP 404" in refused("gone", "--sha256", checksum)
    assert "only http and https" in refused("arc.deepflash", "--sha256", checksum, scheme="ftp")
    assert f"{server}/page.html: it is damaged" in refused("page.html", "--sha256", hashlib.sha256(page).hexdigest())
    monkeypatch.setattr(download, "MODEL_BYTES", 1000)
    assert "past the limit" in refused("arc.deepflash", "--sha256", checksum)


@pytest.mark.parametrize(
    ("changes", "damage", "message"),
    [
        ({"format": 999, "release": "9.0"}, bytes, r"newer release \(9.0\)"),
        ({}, lambda content: content[: len(content) // 2], "damaged"),
        ({}, lambda content: content[:-1] + bytes([content[-1] ^ 1]), "weights are damaged"),
        ({"step": -1.0}, bytes, r"card is damaged \(step\)"),
    ],
)
def test_an_unusable_model_is_refused_and_does_not_break_the_list(tmp_path, cli, changes, damage, message):
    write_model(file := tmp_path / "bad.deepflash", **changes)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(DeepflashError, match=message):
        add_model(file)
    assert added() == []
    file.rename(catalogue.user_folder() / file.name)
    code, printed = cli("models")
    assert (code, "unusable" in printed, "cfos" in printed) == (0, True, True)
    assert cli("models", "remove", "bad")[0] == 0


def test_the_library_loads_neither_tensorflow_nor_java():
    program = (
        "import sys; from deepflash_ij.cli.main import run; run(['models']); run(['models', 'show', 'cfos']); "
        "sys.exit(' '.join({'tensorflow', 'keras', 'jpype'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
