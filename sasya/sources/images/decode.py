"""Decode bytes in any supported format to an upright 8-bit sRGB image."""

import functools
import io
import struct
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import NamedTuple

import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from sasya.core.errors import PhotoError
from sasya.sources.images.bit_depth import has_wide_samples, read_wide_samples
from sasya.sources.images.color_metadata import read_color_space
from sasya.sources.images.color_spaces import SRGB, ColorSpace, convert_to_srgb
from sasya.sources.images.jpeg_end import restore_end_marker

FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "HEIF", "AVIF", "BMP", "GIF")
# Increment it when a change alters the pixels of some files, and have `inspect_photo` return it for
# those files: their cached vectors and JPEGs are then made again, and no others.
DECODER_REVISION = 1
SIGNATURE_BYTES = 16
DAMAGED, EMPTY_FILE = "damaged", "empty file"
UNSUPPORTED_FORMAT = f"not a photo in a supported format ({', '.join(FORMATS)})"
PREVIEW_ONLY = "a RAW or other file of which only a preview can be decoded; export it as JPEG"
MAX_PIXELS = 300_000_000
MIN_SIDE = 8
# A coarse reduction keeps this multiple of the target size, so the final filter antialiases it.
_MIN_OVERSAMPLING = 1.4
# Above this many pixels, decodes are serialized: peak memory must not grow with the core count.
_MAX_CONCURRENT_DECODE_PIXELS = 50_000_000
_large_decode_lock = threading.Lock()
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = MAX_PIXELS


@contextmanager
def wrap_decode_errors() -> Iterator[None]:
    """Convert any codec error on in-memory bytes to `PhotoError`."""
    try:
        yield
    except PhotoError, MemoryError:
        raise
    except UnidentifiedImageError:
        raise PhotoError(UNSUPPORTED_FORMAT) from None
    except Image.DecompressionBombError:
        raise PhotoError(f"over the limit of {MAX_PIXELS // 10**6} megapixels") from None
    except Exception as error:  # Codecs raise OSError, SyntaxError, ValueError, EOFError and more.
        raise PhotoError(f"{DAMAGED}: {' '.join(str(error).split())}") from error


class PhotoInfo(NamedTuple):
    """`decoder_revision` is the last `DECODER_REVISION` that changed this file's pixels."""

    width: int
    height: int
    decoder_revision: int


def require_signature(prefix: bytes) -> None:
    """Raise `PhotoError` unless a file's first `SIGNATURE_BYTES` are those of one of `FORMATS`."""
    Image.preinit()
    for name in FORMATS:
        if name not in Image.OPEN:  # Importing every plugin is slow, and JPEG needs none of it.
            Image.init()
        if (accept := Image.OPEN[name][1]) and accept(prefix):
            return
    raise PhotoError(UNSUPPORTED_FORMAT)


def open_photo(data: bytes) -> Image.Image:
    """Read only the header, and raise `PhotoError` if the photo is unusable."""
    if not data:
        raise PhotoError(EMPTY_FILE)
    with wrap_decode_errors():
        image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.format == "TIFF" and _is_preview(image, data):
            raise PhotoError(PREVIEW_ONLY)
    if min(image.size) < MIN_SIDE:
        raise PhotoError(f"too small: {image.width}x{image.height} px, under {MIN_SIDE} px a side")
    return image


def _is_preview(tiff: Image.Image, data: bytes) -> bool:
    """Whether the first image of a TIFF container is only a preview of undecodable data."""
    tags = tiff.getexif()
    is_reduced = tags.get(ExifTags.Base.NewSubfileType, 0) & 1
    is_canon_raw = data[8:11] == b"CR\x02"
    return bool(is_reduced) or is_canon_raw or ExifTags.Base.DNGVersion in tags


def inspect_photo(data: bytes) -> PhotoInfo:
    """Read the header. Pixels are decoded only if their range depends on the sample values."""
    image = open_photo(data)
    width, height = image.size
    with wrap_decode_errors():
        is_revised = read_color_space(image, data) is not None
        if not is_revised and has_wide_samples(image):
            samples = read_wide_samples(image, data)
            is_revised = samples is not None and not samples.has_default_range
    return PhotoInfo(width, height, DECODER_REVISION if is_revised else 0)


def decode_photo(data: bytes, short_side: int | None = None) -> Image.Image:
    """Decode the first frame. With `short_side`, a large photo may be downscaled toward it."""
    image = open_photo(data)
    width, height = image.size
    try:
        with wrap_decode_errors():
            try:
                return _decode_image(image, data, short_side)
            except OSError:
                if image.format not in ("JPEG", "MPO"):
                    raise
                with _limit_concurrency(width * height):
                    restored = restore_end_marker(data)
                if restored is None:
                    raise
            return _decode_image(open_photo(restored), restored, short_side)
    except MemoryError:  # Skipping the photo would make results vary by machine.
        raise MemoryError(f"decoding a photo of {width}x{height} px") from None


def _limit_concurrency(pixel_count: int) -> AbstractContextManager[object]:
    return _large_decode_lock if pixel_count > _MAX_CONCURRENT_DECODE_PIXELS else nullcontext()


def _decode_image(image: Image.Image, data: bytes, short_side: int | None) -> Image.Image:
    space = read_color_space(image, data)
    min_side = round(short_side * _MIN_OVERSAMPLING) if short_side else min(image.size)
    image.draft(None, (min_side, min_side))
    with _limit_concurrency(image.width * image.height):
        image.load()
        profile, transpose = image.info.get("icc_profile"), _read_orientation(image)
        image = _convert_to_8_bits(image, data)
        if (factor := min(image.size) // (2 * min_side)) > 1:
            image = image.reduce(factor)
    return _normalize_colors(
        image if transpose is None else image.transpose(transpose), profile, space
    )


def _read_orientation(image: Image.Image) -> Image.Transpose | None:
    # Not ImageOps.exif_transpose, which rewrites the EXIF and fails on any malformed tag.
    try:
        return _TRANSPOSE_BY_ORIENTATION.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except SyntaxError, struct.error:
        return None


def _convert_to_8_bits(image: Image.Image, data: bytes) -> Image.Image:
    """Return the image in mode L, RGB, RGBA or CMYK."""
    if samples := read_wide_samples(image, data):
        return samples.scale_to_8_bits()
    if image.has_transparency_data:
        return image.convert("RGBA")
    return image if image.mode in ("L", "RGB", "CMYK") else image.convert("RGB")


def _normalize_colors(
    image: Image.Image, profile: bytes | None, space: ColorSpace | None
) -> Image.Image:
    alpha = image.getchannel("A") if image.mode == "RGBA" else None
    if alpha is not None:
        image = image.convert("RGB")
    transform = _build_srgb_transform(profile, image.mode) if profile and not space else None
    image = transform.apply(image) if transform else image.convert("RGB")
    if space and space != SRGB:
        image = convert_to_srgb(image, space)
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info = {}  # Pillow would carry comments and profiles into the files that we write.
    return image


@functools.lru_cache(maxsize=64)
def _build_srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB IEC61966"):
            return None
        # Without NOCACHE, threads that share a transform would share its last-pixel cache too.
        srgb, flags = ImageCms.createProfile("sRGB"), ImageCms.Flags.NOCACHE
        return ImageCms.buildTransform(source, srgb, mode, "RGB", flags=flags)
    except ImageCms.PyCMSError, OSError:
        return None  # Browsers, too, show a photo with an unusable profile as sRGB.
