"""Leica and Olympus files, put together here from the formats' layouts."""

import struct

import numpy as np
import pytest
import tifffile

import deepflash_ij
from deepflash_ij.core.errors import InputError


def write_lif(path, stack, pixel_size_m):
    """One series of (Z, C, Y, X) bytes."""
    slices, channels, height, width = stack.shape
    plane = height * width
    axes = [(1, width, 1), (2, height, width), (3, slices, plane * channels)]
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Data/><Children><Element Name="b"><Data><Image>'
        "<ImageDescription><Channels>"
        + "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" Min="0" Max="255" Unit="" '
            f'LUTName="Gray" IsLUTInverted="0" BytesInc="{c * plane}" BitInc="0" NameOfMeasuredQuantity=""/>'
            for c in range(channels)
        )
        + "</Channels><Dimensions>"
        + "".join(
            f'<DimensionDescription DimID="{number}" NumberOfElements="{size}" Origin="0" Unit="m" '
            f'Length="{(size - 1) * pixel_size_m}" BytesInc="{stride}" BitInc="0"/>'
            for number, size, stride in axes
        )
        + f'</Dimensions></ImageDescription></Image></Data><Memory Size="{stack.size}" MemoryBlockID="M1"/>'
        "</Element></Children></Element></LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 18, 0x2A, stack.size, 0x2A, 2) + "M1".encode("utf-16-le")
    path.write_bytes(header + block + stack.tobytes())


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
    write_lif(tmp_path / "a.lif", stack, 4e-7)
    image = deepflash_ij.read_image(tmp_path)
    assert np.array_equal(image, stack.max(axis=0))
    assert image.pixel_size_um == pytest.approx(0.4)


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
