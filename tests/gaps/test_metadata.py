"""Collected photos lose their private metadata, and keep pixels, orientation and color."""

import io

import pytest
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

from sasya.gaps.collect.metadata import strip_metadata
from sasya.sources.images.decode import decode_photo
from tests.helpers import encode_image

PRIVATE_TEXT = "12 Private Lane"
Tag, Directory = ExifTags.Base, ExifTags.IFD
IMAGE = Image.merge(
    "RGB", [Image.linear_gradient("L").rotate(angle) for angle in (0, 90, 200)]
).resize((48, 32))


def build_private_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Tag.Orientation: orientation, Tag.Artist: PRIVATE_TEXT})
    exif[Directory.GPSInfo] = {ExifTags.GPS.GPSMapDatum: PRIVATE_TEXT, 2: (48.0, 8.0, 1.0)}
    exif[Directory.Exif] = {Tag.BodySerialNumber: PRIVATE_TEXT}
    return exif


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("file_format", ["JPEG", "MPO", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_private_metadata_is_removed_from_every_format(file_format, orientation):
    private, text_chunks = PRIVATE_TEXT.encode(), PngImagePlugin.PngInfo()
    text_chunks.add_text("Location", PRIVATE_TEXT)
    options = {"exif": build_private_exif(orientation).tobytes(), "xmp": private}
    options |= {"comment": private, "pnginfo": text_chunks, "progressive": orientation % 2}
    if file_format == "MPO":
        options |= {"save_all": True, "append_images": [IMAGE]}
    original = encode_image(IMAGE, file_format, **options)
    is_jpeg = file_format in ("JPEG", "MPO")
    original += private * is_jpeg  # Phones append video and depth maps after the end marker.
    assert private in original

    stripped = strip_metadata(original)

    image = Image.open(io.BytesIO(stripped))
    assert private not in stripped and set(image.getexif()) <= {Tag.Orientation}
    assert image.format == ("JPEG" if is_jpeg else "PNG")
    assert decode_photo(stripped) == decode_photo(original)
    assert strip_metadata(stripped) == stripped


def test_color_declarations_are_kept():
    exif = build_private_exif()
    exif[Directory.Exif] = {Tag.ColorSpace: 0xFFFF, Tag.Gamma: 2.2, Directory.Interop: {1: "R03"}}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    stripped = strip_metadata(encode_image(IMAGE, exif=exif, icc_profile=profile))
    image = Image.open(io.BytesIO(stripped))
    assert image.info["icc_profile"] == profile
    assert image.getexif().get_ifd(Directory.Exif)[Tag.ColorSpace] == 0xFFFF
    assert image.getexif().get_ifd(Directory.Interop) == {1: "R03"}


def test_malformed_exif_is_removed():
    original = encode_image(IMAGE, exif=b"Exif\0\0" + PRIVATE_TEXT.encode())
    stripped = strip_metadata(original)
    assert PRIVATE_TEXT.encode() not in stripped and decode_photo(stripped) == decode_photo(
        original
    )


def test_real_jpegs_are_not_reencoded(shared_data):
    for path in [*shared_data.glob("formats/*/*.jpg"), shared_data / "camera/0286.JPG"]:
        stripped = strip_metadata(path.read_bytes())
        assert stripped[-1000:] in path.read_bytes(), path
        assert Tag.Make not in Image.open(io.BytesIO(stripped)).getexif()
