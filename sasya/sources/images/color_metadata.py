"""The color space that a file declares by other means than an ICC profile's own transform."""

import struct
from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image

from sasya.sources.images.boxes import read_nclx
from sasya.sources.images.color_spaces import (
    ADOBE_RGB,
    SRGB,
    SRGB_PRIMARIES,
    ColorSpace,
    compute_srgb_matrix,
)

# Values of EXIF's ColorSpace. The standard lacks 2, but some cameras write it.
_EXIF_ADOBE_RGB, _EXIF_UNCALIBRATED = 2, 0xFFFF
_ICC_TAG_COUNT_OFFSET = 128
_CHROMATICITY_TOLERANCE, _GAMMA_TOLERANCE = 0.002, 0.03
_MALFORMED_METADATA = (
    ArithmeticError,
    LookupError,
    OSError,
    SyntaxError,
    TypeError,
    ValueError,
    struct.error,
)


def read_color_space(image: Image.Image, data: bytes) -> ColorSpace | None:
    """Return the color space of `image`, which is opened from `data` and not yet loaded.

    None means that the ICC profile applies, or sRGB if there is none. Malformed metadata is
    ignored, as an unusable profile is.
    """
    try:
        space = _select_color_space(image, data)
    except _MALFORMED_METADATA:
        return None
    return None if space == SRGB and not image.info.get("icc_profile") else space


def _select_color_space(image: Image.Image, data: bytes) -> ColorSpace | None:
    if image.mode == "CMYK":
        return None
    if image.format == "PNG" and (space := _read_png_cicp(data)):
        return space  # The PNG specification ranks cICP above iCCP.
    codes = read_nclx(data) if image.format in ("HEIF", "AVIF") else None
    space = ColorSpace.from_cicp(*codes) if codes else None
    if profile := image.info.get("icc_profile"):
        # The curves of an ICC profile cannot describe HDR.
        return next(
            (
                candidate
                for candidate in (space, _read_icc_cicp(profile))
                if candidate and candidate.is_hdr
            ),
            None,
        )
    if space and space != SRGB:
        return space
    if "srgb" in image.info:
        return None
    if "gamma" in image.info or "chromaticity" in image.info:
        gamma = 1 / image.info["gamma"] if "gamma" in image.info else None
        return _build_color_space(image.info.get("chromaticity", SRGB_PRIMARIES), gamma)
    return _read_exif_color_space(image)


def _read_png_cicp(data: bytes) -> ColorSpace | None:
    offset = 8
    while True:
        length, chunk_type = struct.unpack_from(">I4s", data, offset)
        if chunk_type == b"IDAT":
            return None
        if chunk_type == b"cICP":
            primaries, transfer, _, full_range = data[offset + 8 : offset + 12]
            return ColorSpace.from_cicp(primaries, transfer, bool(full_range))
        offset += length + 12


def _read_icc_cicp(profile: bytes) -> ColorSpace | None:
    table_offset = _ICC_TAG_COUNT_OFFSET + 4
    tag_count = int.from_bytes(profile[_ICC_TAG_COUNT_OFFSET:table_offset])
    table = profile[table_offset : table_offset + 12 * tag_count]
    for signature, offset, _ in struct.iter_unpack(">4sII", table[: len(table) // 12 * 12]):
        if signature == b"cicp":
            return ColorSpace.from_cicp(profile[offset + 8], profile[offset + 9])
    return None


def _read_exif_color_space(image: Image.Image) -> ColorSpace | None:
    if image.format == "PNG":  # Its getexif() would decode the pixels.
        exif = Image.Exif()
        exif.load(image.info.get("exif", b""))
    else:
        exif = image.getexif()
    tags, exif_ifd = ExifTags.Base, exif.get_ifd(ExifTags.IFD.Exif)
    declared = exif_ifd.get(tags.ColorSpace)
    if declared == _EXIF_ADOBE_RGB:
        return ADOBE_RGB
    if declared != _EXIF_UNCALIBRATED:
        return None
    if ExifTags.IFD.Interop in exif_ifd:
        index = exif.get_ifd(ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex)
        if index == "R03":  # The DCF option file.
            return ADOBE_RGB
    if tags.WhitePoint in exif and tags.PrimaryChromaticities in exif:
        primaries = (*exif[tags.WhitePoint], *exif[tags.PrimaryChromaticities])
        return _build_color_space(primaries, exif_ifd.get(tags.Gamma))
    return None


def _build_color_space(chromaticities: Sequence[float], gamma: float | None) -> ColorSpace | None:
    """Return None for degenerate values, and for those that encoders write to mean sRGB."""
    primaries = tuple(map(float, chromaticities))
    if gamma is not None and not 0.1 <= float(gamma) <= 10:
        return None
    if np.allclose(primaries, SRGB_PRIMARIES, rtol=0, atol=_CHROMATICITY_TOLERANCE):
        if gamma is None or abs(float(gamma) - 2.2) < _GAMMA_TOLERANCE:
            return None
        primaries = SRGB_PRIMARIES
    with np.errstate(all="raise"):
        if not np.isfinite(compute_srgb_matrix(primaries)).all():
            return None
    return ColorSpace(primaries, "srgb" if gamma is None else float(gamma))
