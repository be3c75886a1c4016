import errno
import os
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import deepflash_ij
from deepflash_ij.core.errors import OutputError
from deepflash_ij.core.files import PARTIAL
from tests.making import rows, write_coder, write_field, write_fields


@pytest.fixture
def images(tmp_path):
    write_fields(tmp_path / "images", "abc", cells=8, shape=(160, 160))
    return tmp_path / "images"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def contents(folder):
    return {
        p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file() and ".deepflash" not in p.parts
    }


def redone(images, out, model="cfos", **options):
    before = {file.stem: file.stat().st_ino for file in out.glob("rois/*")}
    keep_inodes_taken = [file.open("rb") for file in out.glob("rois/*")]
    deepflash_ij.predict(images, model, out=out, **options)
    for file in keep_inodes_taken:
        file.close()
    return "".join(sorted(file.stem for file in out.glob("rois/*") if before.get(file.stem) != file.stat().st_ino))


def test_a_rerun_redoes_only_what_is_missing_or_changed(images, out, trained):
    assert redone(images, out) == "abc"
    first = contents(out)
    os.utime(images / "a.tif")
    assert redone(images, out) == ""
    assert contents(out) == first
    write_field(images / "b.tif", cells=3, seed=9)
    (out / "rois/c.zip").unlink()
    assert redone(images, out) == "bc"
    assert len(deepflash_ij.read_rois(out / "rois/b.zip")) == 3
    assert redone(images, out, confidence=0.9) == "abc"
    assert redone(images, out, trained, confidence=0.9) == "abc"


def test_a_corrupt_file_fails_alone_and_leaves_nothing_stale(images, out, cli):
    deepflash_ij.predict(images, "cfos", out=out, labels=True)
    (images / "b.tif").write_bytes((images / "b.tif").read_bytes()[:500])
    (images / "c.tif").unlink()
    code, printed = cli("predict", images, "--model", "cfos", "--out", out)
    assert code == 1
    assert "Traceback" not in printed
    good, bad = rows(out / "images.csv")
    assert (good["status"], bad["status"], bad["count"]) == ("ok", "failed", "")
    assert "b.tif" in bad["message"]
    assert bad["message"] in printed
    assert [file.name for file in out.glob("[rl]*/*")] == ["a.zip"]
    assert sorted(file.name for file in out.glob("earlier/rois/*")) == ["b.zip", "c.zip"]


def test_nothing_of_the_users_is_replaced(images, tmp_path):
    (tmp_path / "rois").mkdir()
    for name in ("a.zip", "other.zip"):
        zipfile.ZipFile(tmp_path / "rois" / name, "w").close()
    before = contents(tmp_path)
    results = deepflash_ij.predict(images, "cfos", out=tmp_path)
    assert results.images.status.tolist() == ["failed", "ok", "ok"]
    assert before.items() <= contents(tmp_path).items()
    (images / "cells.csv").write_text("mine")
    with pytest.raises(OutputError, match=r"cells\.csv, which deepflash-ij did not write"):
        deepflash_ij.predict(images, "cfos", out=images)


def test_results_inside_the_image_folder_are_never_input(images):
    for _ in range(2):
        results = deepflash_ij.predict(images, "cfos", out=images / "results", labels=True, probabilities=True)
    assert results.images.image.tolist() == ["a.tif", "b.tif", "c.tif"]


def test_corrections_are_counted_and_survive(images, out):
    results = deepflash_ij.predict(images, "cfos", out=out, confidence=0.6)
    predicted = results.rois("a")
    deepflash_ij.write_rois(predicted.only(predicted.rois[:2]), out / "reviewed/a.zip")
    for updated in (deepflash_ij.recount(out), deepflash_ij.predict(images, "cfos", out=out, confidence=0.61)):
        assert updated.images.loc[0, ["count", "predicted_count", "reviewed"]].tolist() == [2, len(predicted), 1]
        assert len(updated.rois("a")) == (updated.cells.image == "a.tif").sum() == 2
    assert deepflash_ij.measure(images, out).images["count"].tolist() == updated.images["count"].tolist()


def test_an_empty_roi_set_is_zero_and_a_missing_one_an_error(images, tmp_path, out):
    write_coder(tmp_path / "expert", {"a": write_field(images / "a.tif", cells=4)})
    zipfile.ZipFile(tmp_path / "expert/b.zip", "w").close()
    deepflash_ij.measure(images, tmp_path / "expert", out=out)
    assert [(row["status"], row["count"]) for row in rows(out / "images.csv")] == [
        ("ok", "4"),
        ("ok", "0"),
        ("failed", ""),
    ]


def test_a_full_disk_leaves_no_half_file_and_a_rerun_finishes(images, out, tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(zipfile.ZipFile, "writestr", no_space)
        patch.setattr(Path, "write_bytes", no_space)
        with pytest.raises(OutputError, match="No space left"):
            deepflash_ij.threshold(images, out=out)
    assert not contents(out)
    (out / "rois" / f"{PARTIAL}killed.zip").write_bytes(b"PK")
    deepflash_ij.threshold(images, out=out)
    assert contents(out) == contents(deepflash_ij.threshold(images, out=tmp_path / "fresh").folder)


def test_two_runs_into_one_folder_leave_one_runs_results(images, out):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda percent: deepflash_ij.threshold(images, out=out, top_percent=percent), (1, 5)))
    areas = [roi.area_px for stem in "abc" for roi in deepflash_ij.read_rois(out / f"rois/{stem}.zip")]
    assert areas == [int(row["area_px"]) for row in rows(out / "cells.csv")]


def test_order_and_thread_count_change_nothing(images, tmp_path):
    files = sorted(images.iterdir())
    one = deepflash_ij.predict(files, "cfos", out=tmp_path / "one", workers=1)
    many = deepflash_ij.predict(files[::-1], "cfos", out=tmp_path / "many")
    assert contents(one.folder) == contents(many.folder)


def test_names_stay_text(images, out, tmp_path):
    name = "=1+1<script>alert(1)&'"
    shutil.move(images / "a.tif", images / f"{name}.tif")
    results = deepflash_ij.predict(images, "cfos", out=out)
    report = (out / "report.html").read_text()
    assert "<script" not in report
    assert "&lt;script&gt;" in report
    assert "http" not in report.replace("http-equiv", "").split("<figure")[0]
    assert rows(out / "images.csv")[0]["image"] == rows(out / "cells.csv")[0]["image"] == f"'{name}.tif"
    assert results.cells.image[0] == f"{name}.tif"
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("../../@SUM(A1).roi", results.rois("b").rois[0].encoded)
    deepflash_ij.measure(images / "b.tif", tmp_path / "b.zip", out=tmp_path / "measured")
    assert rows(tmp_path / "measured/cells.csv")[0]["roi"] == "'@SUM(A1)"


def test_the_report_puts_the_least_certain_image_first(images, out):
    write_field(images / "b.tif", cells=30, faintest=-0.1)
    results = deepflash_ij.predict(images, "cfos", out=out)
    report = (out / "report.html").read_text()
    shown = sorted(results.images.image, key=lambda image: report.index(f"<figcaption><b>{image}"))
    assert shown == results.images.sort_values("uncertainty", ascending=False).image.tolist()
    assert report.count("data:image/jpeg") == 3
