import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deepflash_ij.core.errors import InputError
from deepflash_ij.io.pairing import Pairing
from deepflash_ij.io.sources import find_sources


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def pairs(folder, images, rois):
    sources = find_sources([touch(folder / "images", *images)])
    pairing = Pairing(touch(folder / "rois", *rois), sources)
    found = {source.name: pairing.find(source) for source in sources}
    leftovers = [file.name for file in pairing.leftovers(sources)]
    return {name: file and file.relative_to(folder / "rois").as_posix() for name, file in found.items()}, leftovers


def test_names_as_users_give_them(tmp_path):
    expected = {
        "a.tiff": "a_RoiSet.zip",
        "b.TIF": "RoiSet_b.zip",
        "c.ome.tif": "c.zip",
        "1.tif": "1.zip",
        "11.tif": "11_mask.png",
        "d.1.tif": "d.1.tif.zip",
        "e.tif": "e/RoiSet.zip",
        "Größe.tif": "Gro\u0308ße.zip",
        "sub/f.tif": "f.roi",
        "111.tif": None,
    }
    clutter = ["._a.tif", "Thumbs.db", "~$sheet.xlsx", "__MACOSX/a.tif", "._c.zip"]
    found, leftovers = pairs(tmp_path, [*expected, *clutter], [*filter(None, expected.values()), *clutter, "z.zip"])
    assert found == expected
    assert leftovers == ["z.zip"]


def test_two_files_for_one_image_are_named(tmp_path):
    with pytest.raises(InputError, match=r"a\.zip, .*a_RoiSet\.zip could each be"):
        pairs(tmp_path, ["a.tif"], ["a.zip", "a_RoiSet.zip"])


def test_one_name_in_two_folders_needs_the_folders(tmp_path):
    found, leftovers = pairs(tmp_path, ["m1/a.tif", "m2/a.tif"], ["m1/a.zip", "a.zip"])
    assert (found, leftovers) == ({"m1/a.tif": "m1/a.zip", "m2/a.tif": None}, ["a.zip"])


def test_another_animals_folder_never_lends_its_rois(tmp_path):
    found, _ = pairs(tmp_path, ["m1/a.tif"], ["m2/a.zip"])
    assert found == {"m1/a.tif": None}


def test_results_never_share_a_name(tmp_path):
    touch(tmp_path, "x/day/a.tif", "y/day/a.tif", "y/day/b.tif", "y/day/b.png")
    sources = find_sources([tmp_path / "x/day", tmp_path / "y/day", tmp_path / "x/day/a.tif"])
    assert [source.stem for source in sources] == ["x/day/a", "y/day/a", "y/day/b_png", "y/day/b_tif"]


@given(st.lists(st.text("ab1_", min_size=1, max_size=3), min_size=1, max_size=6, unique=True), st.randoms())
def test_pairing_never_depends_on_order(stems, random):
    with tempfile.TemporaryDirectory() as name:
        folder = touch(Path(name), *(f"images/{s}.tif" for s in stems), *(f"rois/{s}_RoiSet.zip" for s in stems))
        files = [folder / "images" / f"{stem}.tif" for stem in stems]
        random.shuffle(files)
        sources = find_sources(files)
        pairing = Pairing(folder / "rois", sources)
        assert [pairing.find(source).name for source in sources] == [f"{source.stem}_RoiSet.zip" for source in sources]
        assert [source.name for source in sources] == sorted(file.name for file in files)
