import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
import xarray

from deepflash_ij.core.errors import InputError
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.io.series import microns
from deepflash_ij.workflows.inputs import as_sources, read, read_image


def images_of(given, **options):
    return [image for source in as_sources(given) for image in read(source, ReadOptions(**options))]


def only(given, **options):
    (image,) = images_of(given, **options)
    return image


@pytest.fixture
def plane(rng):
    return rng.integers(0, 256, (20, 30), np.uint8)


@pytest.mark.parametrize(
    "how",
    [{}, {"bigtiff": True}, {"byteorder": ">"}, {"imagej": True}, {"ome": True}, {"tile": (16, 16)}]
    + [{"compression": name} for name in ("lzw", "zlib", "packbits", "zstd")],
)
def test_every_form_of_tiff_gives_its_pixels(tmp_path, plane, how):
    tifffile.imwrite(tmp_path / "a.tif", plane * np.uint16(200), **how)
    assert np.array_equal(only(tmp_path / "a.tif").planes[0], plane * np.uint16(200))


@pytest.mark.parametrize(("axes", "kind"), [("TZCYX", "imagej"), ("TCZYX", "ome"), ("CZTYX", "ome")])
def test_axes_of_equal_length_come_from_the_metadata(tmp_path, rng, axes, kind):
    stack = rng.integers(0, 999, (3, 3, 3, 8, 9), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": axes}, photometric="minisblack", **{kind: True})
    frames = images_of(tmp_path / "a.tif")
    assert [frame.name for frame in frames] == ["a_t1.tif", "a_t2.tif", "a_t3.tif"]
    expected = stack.transpose([axes.index(axis) for axis in "TZCYX"]).max(axis=1)
    assert np.array_equal([frame.planes for frame in frames], expected)


def test_pages_without_metadata_get_a_question(tmp_path, rng):
    stack = rng.integers(0, 99, (5, 8, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata=None)
    with pytest.raises(InputError, match="--pages"):
        only(tmp_path / "a.tif")
    assert np.array_equal(only(tmp_path / "a.tif", pages="z").planes[0], stack.max(axis=0))
    assert np.array_equal(only(tmp_path / "a.tif", pages="c").planes, stack)


def test_every_series_is_an_image_with_its_own_metadata(tmp_path, rng):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif", ome=True) as tiff:
        for size in (500, 250):
            metadata = {
                "axes": "CYX",
                "PhysicalSizeX": size,
                "PhysicalSizeXUnit": "nm",
                "Channel": {"Name": ["DAPI", "c-Fos"]},
            }
            tiff.write(rng.integers(0, 99, (2, 8, 9), np.uint8), metadata=metadata)
    first, second = images_of(tmp_path)
    assert (first.name, first.pixel_size_um, second.name, second.pixel_size_um) == (
        "a_s1.ome.tif",
        0.5,
        "a_s2.ome.tif",
        0.25,
    )
    assert first.channel_index(None, expected="cFOS") == first.channel_index("cfos") == first.channel_index(2) == 1


@pytest.mark.parametrize("tint", [(1, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0.5, 0)])
@pytest.mark.parametrize("suffix", [".tif", ".png"])
def test_one_colour_saved_as_rgb_is_one_channel(tmp_path, plane, tint, suffix):
    PIL.Image.fromarray((plane[..., None] * np.array(tint)).astype(np.uint8)).save(tmp_path / f"a{suffix}")
    assert np.array_equal(only(tmp_path).planes, [plane])


def test_a_green_jpeg_is_one_channel_and_true_colour_is_three(tmp_path, rng):
    ramp = np.add.outer(np.arange(64), np.arange(64)).astype(np.uint8)
    PIL.Image.fromarray(np.dstack([0 * ramp, ramp, 0 * ramp])).save(tmp_path / "green.jpg", quality=90)
    PIL.Image.fromarray(rng.integers(0, 256, (9, 9, 4), np.uint8)).save(tmp_path / "colour.png")
    green = only(tmp_path / "green.jpg")
    assert len(green.planes) == 1
    assert green.channel_index("green") == green.channel_index(2) == 0
    assert only(tmp_path / "colour.png").channels == ("red", "green", "blue")


def test_palettes_and_deep_pngs_give_their_stored_values(tmp_path, plane):
    picture = PIL.Image.fromarray(plane)
    picture.putpalette([value for grey in range(256) for value in (255 - grey, 0, 0)])
    picture.save(tmp_path / "a.png")
    picture.save(tmp_path / "b.tif")
    (tmp_path / "c.png").write_bytes(imagecodecs.png_encode(np.dstack([plane * np.uint16(16)] * 3)))
    a, b, c = images_of(tmp_path)
    assert np.array_equal(a.planes[0], plane)
    assert np.array_equal(b.planes[0], plane)
    assert np.array_equal(c.planes[0], plane * np.uint16(16))


@pytest.mark.parametrize(
    ("size", "unit", "expected"),
    [
        *((0.5, unit, 0.5) for unit in ("micron", "microns", "µm", "μm", "um", "\\u00B5m", "micrometer")),
        *[(500, "nm", 0.5), (5e-5, "cm", 0.5), (1, "px", None), (1, "pixel", None), (1 / 72, "inch", None)],
        *[(1 / 300, "inch", None), (0, "um", None)],
    ],
)
def test_units(size, unit, expected):
    assert microns(size, unit) == expected


def test_pixel_size_comes_from_the_file_unless_overridden(tmp_path, plane):
    tifffile.imwrite(tmp_path / "screen.tif", plane, resolution=(72, 72), resolutionunit="inch")
    tifffile.imwrite(tmp_path / "scope.tif", plane, resolution=(20000, 10000), resolutionunit="centimeter")
    assert only(tmp_path / "screen.tif").pixel_size_um is None
    assert only(tmp_path / "scope.tif").pixel_area_um2 == 0.5
    assert only(tmp_path / "scope.tif", pixel_size=2).pixel_area_um2 == 4


@pytest.mark.parametrize("how", [{}, {"imagej": True}, {"ome": True}, {"imagej": True, "compression": "zlib"}])
def test_a_cut_off_file_is_an_error_not_a_smaller_stack(tmp_path, rng, how):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, rng.integers(0, 255, (6, 64, 64), np.uint8), metadata={"axes": "ZYX"}, **how)
    path.write_bytes(path.read_bytes()[:15000])
    with pytest.raises(InputError, match=r"a\.tif"):
        only(path)


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((16, 16), np.uint8), metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(60000)
    with pytest.raises(InputError, match="past the limit"):
        only(tmp_path)


def test_missing_values_become_the_lowest(plane):
    values = plane.astype(np.float32) + 5
    values[0, :2] = np.nan, np.inf
    assert only(values).planes[0, 0, :2].tolist() == [values[np.isfinite(values)].min()] * 2


def test_an_xarray_keeps_its_names_and_pixel_size(tmp_path, rng):
    stack = rng.integers(0, 99, (8, 9, 2, 3), np.uint8)
    array = xarray.DataArray(
        stack, dims=("row", "col", "ch", "z"), coords={"ch": ["a", "b"]}, attrs={"pixel_size_um": 0.3}
    )
    image = only({"../x": array})
    assert (image.channels, image.pixel_size_um, image.name) == (("a", "b"), 0.3, "_x")
    assert np.array_equal(image.planes, np.moveaxis(stack.max(axis=3), 2, 0))
    tifffile.imwrite(tmp_path / "a.tif", image.planes, imagej=True, metadata={"axes": "CYX", "Labels": ["a", "b"]})
    assert np.array_equal(read_image(tmp_path / "a.tif").sel(channel="b"), image.planes[1])


def test_several_channels_and_no_way_to_tell_gets_a_question(rng):
    image = only(rng.random((2, 8, 9)), pages="c")
    with pytest.raises(InputError, match="Choose one with --channel"):
        image.channel_index(None, expected="cFOS")
    with pytest.raises(InputError, match="no channel is called '3'"):
        image.channel_index(3)
