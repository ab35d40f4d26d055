"""Color declared without an ICC profile, wide samples, previews and JPEG end markers."""

import io
import random
import struct

import numpy as np
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from sasya.core.errors import PhotoError
from sasya.sources.images.decode import decode_photo, inspect_photo
from tests.helpers import encode_image
from tests.sources.test_decode import IMAGE, compute_mean_error

RED = (220, 30, 40)
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# Published matrices from linear sRGB, independent of the product's derivation.
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
TO_ADOBE = np.array([[0.71513, 0.28487, 0], [0, 1, 0], [0, 0.04116, 0.95884]])
ADOBE_CHROMATICITIES = (31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
SRGB_CHROMATICITIES = (31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)


def linearize_color(color):
    signal = np.array(color) / 255
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def apply_transfer(light, transfer):
    if transfer == 16:
        power = (light * 203 / 10_000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    if transfer == 18:
        display = light * 0.203
        scene = display * (display @ [0.2627, 0.678, 0.0593]) ** (-0.2 / 1.2)
        upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
        return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
    return light if transfer == 8 else 1.055 * light ** (1 / 2.4) - 0.055


def make_image(signal):
    return Image.new("RGB", (64, 64), tuple(np.rint(255 * signal).astype(int).tolist()))


def make_adobe_image(color=RED):
    return make_image((TO_ADOBE @ linearize_color(color)) ** (256 / 563))


def make_adobe_exif(color_space=0xFFFF, index="R03"):
    exif = Image.Exif()
    exif[0x8769] = {0xA001: color_space, 0xA005: {1: index}}
    return exif.tobytes()


def encode_png(image, icc_profile=None, **chunks):
    info = PngImagePlugin.PngInfo()
    for name, payload in chunks.items():
        info.add(name.encode(), payload)
    return encode_image(image, "PNG", pnginfo=info, icc_profile=icc_profile)


def encode_with_cicp(image, image_format, primaries, transfer):
    if image_format == "PNG":
        return encode_png(image, SRGB_PROFILE, cICP=bytes([primaries, transfer, 0, 1]))
    data = encode_image(image, image_format, quality=100)
    offset = data.index(b"colrnclx") + 8
    return data[:offset] + struct.pack(">HH", primaries, transfer) + data[offset + 4 :]


def assert_decodes_to(data, expected, revision, tolerance=3):
    assert (
        np.abs(np.subtract(decode_photo(data, 256).getpixel((9, 9)), expected)).max() <= tolerance
    )
    assert inspect_photo(data).decoder_revision == revision


@pytest.mark.parametrize("image_format", ["JPEG", "WEBP", "PNG"])
@pytest.mark.parametrize("exif", [make_adobe_exif(), make_adobe_exif(2, "R98")], ids=["R03", "2"])
def test_adobe_rgb_declared_by_exif(image_format, exif):
    data = encode_image(make_adobe_image(), image_format, exif=exif, quality=100, lossless=True)
    assert_decodes_to(data, RED, 1)


@pytest.mark.parametrize("image_format", ["PNG", "HEIF", "AVIF"])
@pytest.mark.parametrize(("primaries", "transfer"), [(12, 13), (9, 13), (9, 8), (9, 16), (9, 18)])
@pytest.mark.parametrize("color", [(200, 70, 80), (90, 160, 70), (128, 128, 128)])
def test_cicp_codes(image_format, primaries, transfer, color):
    light = {12: TO_P3, 9: TO_BT2020}[primaries] @ linearize_color(color)
    data = encode_with_cicp(
        make_image(apply_transfer(light, transfer)), image_format, primaries, transfer
    )
    assert_decodes_to(data, color, 1, tolerance=3 if image_format == "PNG" else 7)


def test_hdr_highlights_keep_their_hue_and_order():
    lights = [TO_BT2020 @ linearize_color((255, 128, 64)) * gain for gain in (1, 2, 8)]
    files = [
        encode_with_cicp(make_image(apply_transfer(light, 16)), "PNG", 9, 16) for light in lights
    ]
    red, green, _ = np.array(
        [linearize_color(decode_photo(data).getpixel((0, 0))) for data in files]
    ).T
    assert red[0] < red[1] < red[2] and np.allclose(green / red, linearize_color(128), atol=0.02)


def test_png_gamma_and_chromaticities():
    chunks = {"gAMA": struct.pack(">I", 45471), "cHRM": struct.pack(">8I", *ADOBE_CHROMATICITIES)}
    assert_decodes_to(encode_png(make_adobe_image(), **chunks), RED, 1)
    linear = make_image(linearize_color((200, 150, 100)))
    assert_decodes_to(encode_png(linear, gAMA=struct.pack(">I", 100_000)), (200, 150, 100), 1)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_srgb_overridden_and_malformed_declarations_change_nothing():
    red, srgb = Image.new("RGB", (64, 64), RED), struct.pack(">8I", *SRGB_CHROMATICITIES)
    for data in (
        encode_png(red, gAMA=struct.pack(">I", 45455), cHRM=srgb),
        encode_png(red, gAMA=struct.pack(">I", 100_000), sRGB=b"\0"),
        encode_png(red, gAMA=bytes(4)),
        encode_png(red, cHRM=bytes(32)),
        encode_image(red, exif=make_adobe_exif(), icc_profile=SRGB_PROFILE),
        encode_image(red, exif=make_adobe_exif(1, "R98")),
        encode_image(red, exif=make_adobe_exif(index="R98")),
        encode_image(red, exif=make_adobe_exif()[:-20]),
        encode_image(red, "MPO", save_all=True, append_images=[Image.new("RGB", (16, 16))]),
        encode_with_cicp(red, "AVIF", 2, 2),
        encode_with_cicp(red, "HEIF", 1, 1),
    ):
        assert_decodes_to(data, RED, 0)


def encode_raw_tiff(pixels, bit_depths, side=16):
    """Return an uncompressed little-endian TIFF with sample depths that Pillow cannot write."""
    count = len(bit_depths)
    tags = {256: side, 257: side, 258: bit_depths[0], 262: 2 if count == 3 else 1, 273: 8}
    tags |= {277: count, 278: side, 279: len(pixels)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I", 8 + len(pixels))
    return header + pixels + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(
    ("dtype", "white_level", "revision"),
    [
        *[("f4", 1, 0), ("f4", 255, 1), ("f4", 4095, 1), ("f4", 65535, 1)],
        *[("u2", 65535, 0), ("u2", 4095, 1), ("u2", 1023, 1), ("i4", 255, 1)],
    ],
)
def test_wide_gray_samples_are_scaled_by_their_range(dtype, white_level, revision):
    values = np.full((16, 16), 100 / 255 * white_level).astype(dtype)
    values[0, 0] = np.nan if dtype == "f4" else 0
    assert_decodes_to(
        encode_image(Image.fromarray(values), "TIFF"), (100,) * 3, revision, tolerance=1
    )


def test_12_bit_tiffs():
    assert_decodes_to(encode_raw_tiff(b"\x64\x66\x46" * 128, [12]), (100,) * 3, 1, tolerance=0)
    for white_level, revision in ((4095, 1), (65535, 0)):
        pixels = np.tile(np.rint(np.array(RED) / 255 * white_level), 256).astype("<u2").tobytes()
        assert_decodes_to(encode_raw_tiff(pixels, [16] * 3), RED, revision, tolerance=0)


@pytest.mark.parametrize("tags", [{254: 1}, {50706: b"\1\4\0\0"}], ids=["NEF", "DNG"])
def test_raw_preview_is_rejected(tags):
    with pytest.raises(PhotoError, match="only a preview"):
        inspect_photo(encode_image(IMAGE, "TIFF", tiffinfo=tags))


JPEG_OPTIONS = [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_rows": 1}]
VIDEO_TRAILER = b"\0\0\0\x18ftypmp42" + random.Random(0).randbytes(100_000)


@pytest.mark.parametrize("options", JPEG_OPTIONS)
@pytest.mark.parametrize(
    "trailer", [b"", VIDEO_TRAILER, bytes(999)], ids=["none", "video", "zeros"]
)
def test_a_jpeg_without_its_end_marker_decodes_identically(options, trailer):
    data = encode_image(IMAGE, **options)
    assert compute_mean_error(decode_photo(data[:-2] + trailer), Image.open(io.BytesIO(data))) == 0


@pytest.mark.parametrize("options", JPEG_OPTIONS)
def test_truncated_jpeg_is_rejected(options):
    data = encode_image(IMAGE, **options)
    markers = [
        offset
        for offset in range(len(data) - 2)
        if data[offset] == 0xFF and data[offset + 1] >= 0xC0
    ]
    after_ff = [offset + 1 for offset in range(len(data) - 9) if data[offset] == 0xFF][-5:]
    lengths = [*random.Random(0).sample(range(9, len(data) - 9), 30), len(data) - 6]
    for length in [*lengths, *markers[1:], *after_ff]:
        with pytest.raises(PhotoError):
            decode_photo(data[:length], 256)
