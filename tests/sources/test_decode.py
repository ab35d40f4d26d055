import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps

from sasya.core.errors import PhotoError
from sasya.project.sample.plants import PLANTS, draw_image
from sasya.sources.images.decode import decode_photo
from sasya.sources.images.rendition import Rendition
from tests.helpers import encode_image

IMAGE = draw_image(PLANTS["Zinnia elegans"], "red", 1).crop((0, 0, 384, 300))


def compute_mean_error(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


@pytest.mark.parametrize(
    "image_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF"]
)
def test_every_format_decodes_to_the_original_image(image_format):
    assert compute_mean_error(decode_photo(encode_image(IMAGE, image_format)), IMAGE) < 5


@pytest.mark.parametrize(("mode", "image_format"), [("CMYK", "JPEG"), ("P", "PNG"), ("L", "JPEG")])
def test_other_modes_become_rgb(mode, image_format):
    stored = IMAGE.convert(mode)
    assert (
        compute_mean_error(decode_photo(encode_image(stored, image_format)), stored.convert("RGB"))
        < 5
    )


@pytest.mark.parametrize("image_format", ["PNG", "TIFF"])
def test_16_bit_gray_is_scaled_not_clipped(image_format):
    gray = Image.fromarray(np.full((20, 20), 100 * 257, np.uint16))
    assert decode_photo(encode_image(gray, image_format)).getpixel((0, 0)) == (100, 100, 100)


def test_transparency_is_white():
    palette = Image.new("P", (20, 20))
    for data in (
        encode_image(Image.new("RGBA", (20, 20)), "PNG"),
        encode_image(Image.new("LA", (20, 20)), "PNG"),
        encode_image(palette, "PNG", transparency=0),
    ):
        assert decode_photo(data).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF"])
@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_exif_orientation_is_applied(image_format, orientation):
    tagged = IMAGE.copy()
    exif = tagged.getexif()
    exif[0x0112] = orientation
    data = encode_image(IMAGE, image_format, exif=exif.tobytes())
    assert compute_mean_error(decode_photo(data), ImageOps.exif_transpose(tagged)) < 5


def test_malformed_exif_does_not_prevent_decoding():
    # Orientation 6, and a resolution stored as text, which Pillow cannot write back.
    tags = struct.pack("<HHHIIHHI4sI", 2, 0x0112, 3, 1, 6, 0x011A, 2, 3, b"72", 0)
    assert decode_photo(encode_image(IMAGE, exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)).size == (
        300,
        384,
    )
    assert (
        decode_photo(encode_image(IMAGE, "PNG", exif=b"Exif\0\0no TIFF header")).size == IMAGE.size
    )


def test_valid_color_profile_is_applied_and_invalid_one_ignored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # With its red and blue primaries swapped, this profile shows stored red as blue.
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    red = Image.new("RGB", (20, 20), (255, 0, 0))
    decoded_color = decode_photo(encode_image(red, "PNG", icc_profile=swapped)).getpixel((0, 0))
    assert compute_mean_error(decoded_color, (0, 0, 255)) < 2
    assert decode_photo(encode_image(red, "PNG", icc_profile=b"junk")).getpixel((0, 0)) == (
        255,
        0,
        0,
    )


def test_renditions_have_no_metadata_and_are_never_upscaled():
    exif = Image.Exif()
    exif.get_ifd(0x8825)[1] = "N"
    for size, expected in [
        ((1200, 900), (341, 256)),
        ((90, 60), (90, 60)),
        ((6000, 300), (5120, 256)),
    ]:
        data = encode_image(IMAGE.resize(size), exif=exif, comment="home", xmp=b"home")
        jpeg = Rendition().render_bytes(data)
        packed = Image.open(io.BytesIO(jpeg))
        assert (packed.size, dict(packed.getexif()), b"home" in jpeg) == (expected, {}, False)


def create_png_with_declared_size(side):
    data = bytearray(encode_image(Image.new("L", (8, 8)), "PNG"))
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty file"),
        (b"<html>", "not a photo"),
        (encode_image(IMAGE)[:3000], "damaged"),
        (encode_image(IMAGE, "PNG")[:3000], "damaged"),
        (encode_image(Image.new("RGB", (1, 1))), "too small"),
        (create_png_with_declared_size(20_000), "300 megapixels"),
        (create_png_with_declared_size(90_000), "300 megapixels"),
    ],
    ids=range(7),
)
def test_invalid_photo_error_states_the_reason(data, reason):
    with pytest.raises(PhotoError, match=reason):
        decode_photo(data, 256)


def test_real_files_of_every_format(shared_data):
    for path in (shared_data / "formats").glob("*/*"):
        if not path.name.startswith(("LICENSE", "CREDIT")):
            image = decode_photo(path.read_bytes(), 256)
            assert image.mode == "RGB" and np.ptp(np.asarray(image)) > 0, path
    upright, *others = (
        decode_photo(path.read_bytes(), 256)
        for path in sorted(shared_data.glob("formats/orient*/*.jpg"))
    )
    assert len(others) == 7 and all(compute_mean_error(upright, other) < 4 for other in others)


def test_reduced_decode_has_high_psnr(shared_data):
    data = (shared_data / "camera" / "0286.JPG").read_bytes()
    reduced, full = decode_photo(data, 256), decode_photo(data)
    assert reduced.width * 8 == full.width
    size = (full.width // 12, full.height // 12)
    error = np.asarray(reduced.resize(size), float) - np.asarray(full.resize(size))
    assert 10 * np.log10(255**2 / (error**2).mean()) > 36
