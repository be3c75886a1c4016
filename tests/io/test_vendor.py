"""Microscope makers' files, put together here from the formats' layouts."""

import json
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile

import deepflash_ij
from deepflash_ij.core import scratch
from deepflash_ij.core.errors import InputError
from deepflash_ij.core.options.base import ReadOptions
from deepflash_ij.workflows.inputs import as_sources, read


def images_of(path):
    return {image.name: image for source in as_sources(path) for image in read(source, ReadOptions())}


def lif_series(stack, *, ids=(3, 2), dyes=("", ""), settings=""):
    """The description of (Z, C, Y, X) bytes, with pixels of 0.4 µm. `ids` can give Z and Y another meaning."""
    slices, channels, height, width = stack.shape
    plane = height * width
    axes = [(1, width, 1), (ids[1], height, width), (ids[0], slices, plane * channels)]
    return (
        "<ImageDescription><Channels>"
        + "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" Min="0" Max="255" Unit="" '
            f'LUTName="Gray" IsLUTInverted="0" BytesInc="{c * plane}" BitInc="0" NameOfMeasuredQuantity="">'
            f"<ChannelProperty><Key>DyeName</Key><Value>{dye}</Value></ChannelProperty></ChannelDescription>"
            for c, dye in enumerate(dyes)
        )
        + "</Channels><Dimensions>"
        + "".join(
            f'<DimensionDescription DimID="{number}" NumberOfElements="{size}" Origin="0" Unit="m" '
            f'Length="{(size - 1) * 4e-7}" BytesInc="{stride}" BitInc="0"/>'
            for number, size, stride in axes
        )
        + f'</Dimensions></ImageDescription><Attachment Name="HardwareSetting">{settings}</Attachment>'
    ), stack


def write_lif(path, *series):
    """Series that all have the same name."""
    elements = "".join(
        f'<Element Name="b"><Data><Image>{xml}</Image></Data>'
        f'<Memory Size="{stack.size}" MemoryBlockID="M{n}"/></Element>'
        for n, (xml, stack) in enumerate(series)
    )
    xml = (
        f'<LMSDataContainerHeader Version="2"><Element Name="a"><Data/><Children>{elements}</Children></Element>'
        "</LMSDataContainerHeader>"
    )
    data = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    for n, (_, stack) in enumerate(series):
        data += struct.pack("<IIBQBI", 0x70, 18, 0x2A, stack.size, 0x2A, 2) + f"M{n}".encode("utf-16-le")
        data += stack.tobytes()
    path.write_bytes(data)


def confocal_setting(*active):
    bands = "".join(
        f'<MultiBand Channel="{n}" DyeName="Leica/{dye}"/>' for n, dye in enumerate(("DAPI", "FITC", "Cy3"), 1)
    )
    detectors = "".join(f'<Detector Channel="{n}" IsActive="{int(n in active)}"/>' for n in (1, 2, 3))
    return (
        f"<ATLConfocalSettingDefinition>{bands}<DetectorList>{detectors}</DetectorList></ATLConfocalSettingDefinition>"
    )


def sequence(*settings):
    return f"<LDM_Block_Sequential_List>{''.join(settings)}</LDM_Block_Sequential_List>"


def czi_bytes(tile, compression):
    if compression == 4:
        return imagecodecs.jpegxr_encode(tile)
    stored = np.ascontiguousarray(tile[..., ::-1] if tile.ndim == 3 else tile)
    if compression == 6:
        return b"\3\1\1" + imagecodecs.zstd_encode(stored.view(np.uint8).reshape(-1, 2).T.tobytes())
    return {2: imagecodecs.lzw_encode, 5: imagecodecs.zstd_encode}.get(compression, bytes)(stored.tobytes())


def write_czi(path, tiles, compression=0, metadata=""):
    """16-bit tiles, each with its place. 'zoom' makes one a reduced copy, and 'part' puts it in another file."""

    def segment(name, body):
        body += bytes(-len(body) % 32)
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    with path.open("wb") as file:
        file.seek(544)
        entries = []
        for tile, given in tiles:
            place = {"X": 0, "Y": 0, "C": 0} | given
            zoom, part = place.pop("zoom", 1), place.pop("part", 0)
            sizes = {axis: (size * zoom, size) for axis, size in zip("YX", tile.shape, strict=False)}
            kind = 4 if tile.ndim == 3 else 1
            entry = struct.pack("<2siqii6xi", b"DV", kind, file.tell(), part, compression, len(place))
            for axis, start in place.items():
                size, stored = sizes.get(axis, (1, 1))
                entry += struct.pack("<4siifi", axis.encode(), start, size, 0, stored)
            entries.append(entry)
            data = czi_bytes(tile, compression)
            file.write(segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq240s", 0, 0, len(data), entry) + data))
        xml, xml_at = f"<ImageDocument><Metadata>{metadata}</Metadata></ImageDocument>".encode(), file.tell()
        file.write(segment(b"ZISRAWMETADATA", struct.pack("<i252x", len(xml)) + xml))
        directory_at = file.tell()
        file.write(segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries)))
        file.seek(0)
        file.write(segment(b"ZISRAWFILE", struct.pack("<i48xqq444x", 1, directory_at, xml_at)))


def write_lsm(path, stack, *, without=0):
    """(M, P, Z, C, Y, X) bytes with pixels of 0.4 µm, and a thumbnail after each plane."""
    info = np.zeros((), np.dtype(tifffile.TIFF.CZ_LSMINFO))
    info["MagicNumber"], info["StructureSize"], info["DimensionTime"] = 67127628, info.nbytes, 1
    info["VoxelSizeX"] = info["VoxelSizeY"] = 4e-7
    for axis, size in zip(("M", "P", "Z", "Channels", "Y", "X"), stack.shape, strict=True):
        info[f"Dimension{axis}"] = size
    how = {"photometric": "rgb", "planarconfig": "separate", "metadata": None}
    with tifffile.TiffWriter(path) as tiff:
        for n, planes in enumerate(stack.reshape(-1, *stack.shape[3:])[without:]):
            tiff.write(planes, extratags=[] if n else [(34412, "B", info.nbytes, info.tobytes())], **how)
            tiff.write(planes[:, :2, :2], subfiletype=1, **how)


def write_micro_manager(path, stack, places):
    """These planes of (P, T, Z, C, Y, X) bytes, with pixels of 0.4 µm."""
    sizes = dict(zip(("Positions", "Frames", "Slices", "Channels"), stack.shape, strict=False))
    summary = json.dumps({"MicroManagerVersion": "2.0", "ChNames": ["DAPI", "GFP"], **sizes}).encode()
    facts, (height, width) = b'{"PixelSizeUm": 0.4}\0', stack.shape[-2:]
    body, index = b"", b""
    for n, (p, t, z, c) in enumerate(places, 1):
        at = 40 + len(summary) + len(body)
        end = at + 102 + height * width
        tags = {256: width, 257: height, 258: 8, 262: 1, 273: at + 102, 278: height, 279: height * width}
        body += struct.pack("<H", 8) + b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
        body += struct.pack("<HHIII", 51123, 2, len(facts), end, end + len(facts) if n < len(places) else 0)
        body += stack[p, t, z, c].tobytes() + facts
        index += struct.pack("<5I", c, z, t, p, at)
    first = 40 + len(summary)
    header = struct.pack("<4s3I16x2I", b"II*\0", first, 54773648, first + len(body), 2355492, len(summary))
    path.write_bytes(header + summary + body + struct.pack("<2I", 3453623, len(places)) + index)


def write_oif(path, stack, pixel_size_um):
    sizes = dict(zip("ZCYX", stack.shape, strict=True))
    sections = {
        "ProfileSaveInfo": {"Name": '"a"', "Version": '"2.0.0.0"'},
        "Axis Parameter Common": {"AxisOrder": '"XYCZ"'},
        **{
            f"Axis {n} Parameters Common": {"AxisCode": f'"{a}"', "MaxSize": sizes.get(a, 0)}
            for n, a in enumerate("XYCZTALP")
        },
        **{f"Channel {n} Parameters": {"DyeName": f'"{dye}"'} for n, dye in enumerate(("DAPI", "Alexa Fluor 488"), 1)},
        "Reference Image Parameter": {"ValidBitCounts": 8}
        | {
            f"{side}{key}": value
            for side in ("Width", "Height")
            for key, value in (("ConvertValue", pixel_size_um), ("Unit", '"um"'))
        },
    }
    text = "".join(
        f"[{name}]\r\n" + "".join(f"{k}={v}\r\n" for k, v in items.items()) for name, items in sections.items()
    )
    path.write_bytes(text.encode("utf-16"))
    (planes := path.with_name(f"{path.name}.files")).mkdir()
    for z, c in np.ndindex(stack.shape[:2]):
        tifffile.imwrite(planes / f"s_C{c + 1:03d}Z{z + 1:03d}.tif", stack[z, c])


@pytest.fixture
def stack(rng):
    return rng.integers(0, 255, (2, 2, 6, 7), np.uint8)


def test_lif(tmp_path, stack):
    write_lif(tmp_path / "a.lif", lif_series(stack))
    image = deepflash_ij.read_image(tmp_path)
    assert np.array_equal(image, stack.max(axis=0))
    assert image.pixel_size_um == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("how", "names"),
    [
        ({"dyes": ("Leica/DAPI", "Leica/ALEXA 488")}, ("DAPI", "ALEXA 488")),
        ({"settings": confocal_setting(1, 3)}, ("DAPI", "Cy3")),
        ({"settings": confocal_setting(1) + sequence(confocal_setting(3), confocal_setting(1))}, ("Cy3", "DAPI")),
        ({"settings": confocal_setting(1, 2) + sequence(confocal_setting(3), confocal_setting(1))}, ("", "")),
        ({"settings": confocal_setting(1, 2, 3)}, ("", "")),
    ],
)
def test_lif_channels_are_named_only_where_that_is_certain(tmp_path, stack, how, names):
    write_lif(tmp_path / "a.lif", lif_series(stack, **how))
    assert images_of(tmp_path)["a.lif"].channels == names


def test_every_section_and_tile_in_a_lif_is_an_image(tmp_path, stack):
    side_view = lif_series(stack, ids=(4, 3))
    write_lif(tmp_path / "a.lif", lif_series(stack), side_view, lif_series(stack, ids=(10, 2)))
    images = images_of(tmp_path)
    assert list(images) == ["a_s1.lif", "a_s3.lif", "a_s4.lif"]
    assert np.array_equal([image.planes for image in images.values()], [stack.max(axis=0), *stack])
    write_lif(tmp_path / "a.lif", side_view)
    with pytest.raises(InputError, match="X-Z scan"):
        images_of(tmp_path)


@pytest.mark.parametrize("lost", ["s_C001Z001.tif", "s_C002*", "*Z002.tif"])
def test_an_oif_without_some_planes_fails(tmp_path, stack, lost):
    write_oif(tmp_path / "a.oif", stack, 0.4)
    for file in (tmp_path / "a.oif.files").glob(lost):
        file.unlink()
    with pytest.raises(InputError, match="fewer planes"):
        images_of(tmp_path)


@pytest.mark.parametrize("compression", [0, 2, 4, 5, 6], ids=["plain", "LZW", "JPEG XR", "zstd0", "zstd1"])
@pytest.mark.parametrize("shape", [(20, 24), (20, 24, 3)])
def test_czi_compressions_in_grey_and_colour(tmp_path, rng, compression, shape):
    tile = rng.integers(0, 2**16, shape, np.uint16)
    write_czi(tmp_path / "a.czi", [(tile, {})], compression)
    assert np.array_equal(deepflash_ij.read_image(tmp_path), np.atleast_3d(tile).transpose(2, 0, 1))


def test_a_czi_mosaic_is_laid_out_without_its_pyramid_and_keeps_other_scenes(tmp_path, rng):
    left, right, lone = rng.integers(0, 2**16, (3, 6, 8), np.uint16)
    tiles = [(right, {"X": 2, "Y": 1, "M": 1}), (left, {"X": -4, "M": 0}), (left[:3, :4], {"X": -4, "zoom": 2})]
    shown = '<DisplaySetting><Channels><Channel Name="DAPI"/></Channels></DisplaySetting>'
    write_czi(tmp_path / "a.czi", [*tiles, (lone, {"X": 9000, "S": 1})], metadata=shown)
    mosaic, other = images_of(tmp_path).values()
    expected = np.pad(left, ((0, 1), (0, 6)))
    expected[1:, 6:] = right
    assert np.array_equal(mosaic.planes[0], expected)
    assert np.array_equal(other.planes[0], lone)
    assert mosaic.channels == ("DAPI",)


@pytest.mark.parametrize(
    ("places", "compression", "cause"),
    [
        ([{"H": 0}, {"H": 1}, {"H": 2}], 0, "3 phases of a raw Apotome"),
        ([{"I": 0}, {"I": 1}], 0, "illumination"),
        ([{"T": 0}, {"T": 0, "C": 1}, {"T": 1}], 0, "fewer planes"),
        ([{"S": 0}, {"S": 1, "zoom": 2}], 0, "another resolution"),
        ([{"Z": 0}, {"Z": 1, "part": 1}], 0, "several files"),
        ([{}], 104, "compression"),
    ],
)
def test_a_czi_that_is_no_finished_image_says_why(tmp_path, places, compression, cause):
    write_czi(tmp_path / "a.czi", [(np.ones((4, 4), np.uint16), place) for place in places], compression)
    with pytest.raises(InputError, match=cause):
        images_of(tmp_path)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figure for peak memory")
def test_memory_does_not_follow_a_czi_mosaic(tmp_path):
    tile = np.ones((1024, 1024), np.uint16)
    write_czi(tmp_path / "a.czi", [(tile, {"X": n % 8 * 1024, "Y": n // 8 * 1024, "M": n}) for n in range(64)], 5)
    code = (
        "import pathlib; from deepflash_ij.io.czi import read_czi\n"
        "def peak(): return int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
        "before = peak(); list(read_czi(pathlib.Path('a.czi'))); print(peak() - before)"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True)
    assert int(done.stdout) * 1024 < 64 * tile.nbytes / 2


@pytest.mark.parametrize("large_bytes", [2**20, 1])
@pytest.mark.parametrize("lead", [(1, 1, 4), (1, 2, 1), (2, 3, 2)])
def test_each_position_and_tile_of_an_lsm_is_an_image(tmp_path, rng, monkeypatch, lead, large_bytes):
    monkeypatch.setattr(scratch, "LARGE_BYTES", large_bytes)
    stack = rng.integers(0, 255, (*lead, 3, 6, 7), np.uint8)
    write_lsm(tmp_path / "a.lsm", stack)
    images = images_of(tmp_path).values()
    assert np.array_equal([image.planes for image in images], stack.max(axis=2).reshape(-1, 3, 6, 7))
    assert {image.pixel_size_um for image in images} == {0.4}
    write_lsm(tmp_path / "a.lsm", stack, without=1)
    with pytest.raises(InputError, match="fewer planes"):
        images_of(tmp_path)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ({"": (0, 8)}, ["_s1", "_s2"]),
        ({"": (0, 5), "_1": (5, 8)}, ["_s1", "_s2"]),
        ({"_Pos0": (0, 4), "_Pos1": (4, 8)}, ["_Pos0", "_Pos1"]),
        ({"_Pos_0": (0, 3), "_Pos_0_1": (3, 4), "_Pos_1": (4, 8)}, ["_Pos_0", "_Pos_1"]),
    ],
)
def test_each_micro_manager_position_is_one_image(tmp_path, rng, files, names):
    stack = rng.integers(0, 255, (2, 1, 2, 2, 6, 7), np.uint8)
    places = list(np.ndindex(stack.shape[:4]))
    for name, (start, stop) in files.items():
        write_micro_manager(tmp_path / f"a_MMStack{name}.ome.tif", stack, places[start:stop])
    images = images_of(tmp_path)
    assert list(images) == [f"a_MMStack{name}.ome.tif" for name in names]
    assert np.array_equal([image.planes for image in images.values()], stack.max(axis=(1, 2)))
    assert {(image.channels, image.pixel_size_um) for image in images.values()} == {(("DAPI", "GFP"), 0.4)}


def test_a_micro_manager_stack_that_was_stopped_fails(tmp_path, stack):
    write_micro_manager(tmp_path / "a_MMStack.ome.tif", stack[None, None], [(0, 0, 0, 0), (0, 0, 0, 1)])
    with pytest.raises(InputError, match="fewer planes"):
        images_of(tmp_path)


def test_oif(tmp_path, stack):
    write_oif(tmp_path / "a.oif", stack, 0.4)
    image = deepflash_ij.read_image(tmp_path)
    assert np.array_equal(image.sel(channel=["DAPI", "Alexa Fluor 488"]), stack.max(axis=0))
    assert image.pixel_size_um == 0.4


@pytest.mark.parametrize("suffix", [".nd2", ".czi", ".lif", ".oib", ".oif", ".lsm", ".png", ".vsi"])
def test_a_damaged_file_names_itself(tmp_path, suffix):
    (tmp_path / f"a{suffix}").write_bytes(b"half a download" * 99)
    with pytest.raises(InputError, match=rf"a\{suffix}: it"):
        deepflash_ij.read_image(tmp_path)
