"""Remove GPS tags and all other private metadata from a photo, without changing its pixels."""

import io
import re
from collections.abc import Iterator

from PIL import ExifTags, Image

from sasya.core.errors import PhotoError
from sasya.sources.images.decode import decode_photo, open_photo, wrap_decode_errors

_START_OF_IMAGE, _END_OF_IMAGE = b"\xff\xd8", b"\xff\xd9"
_START_OF_SCAN, _COMMENT = 0xDA, 0xFE
_APP0, _APP1, _APP2, _APP14, _APP15 = 0xE0, 0xE1, 0xE2, 0xEE, 0xEF
# Stuffed bytes, restart markers and fill bytes do not start a segment.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
_JFIF_HEADER_LENGTH = _ADOBE_HEADER_LENGTH = 12

_Tag, _Directory = ExifTags.Base, ExifTags.IFD
_MAIN_TAGS = _Tag.Orientation, _Tag.WhitePoint, _Tag.PrimaryChromaticities
_COLOR_TAGS = _Tag.ColorSpace, _Tag.Gamma


def strip_metadata(data: bytes) -> bytes:
    """Return a file that decodes to the same pixels, with only orientation and color metadata.

    A JPEG keeps its compressed data. Any other photo becomes an upright sRGB PNG.
    """
    image = decode_photo(data)
    if data.startswith(_START_OF_IMAGE):
        try:
            with wrap_decode_errors():
                stripped = _strip_jpeg(data)
            if decode_photo(stripped) == image:
                return stripped
        except PhotoError:
            pass  # Malformed EXIF cannot be rewritten, but the pixels are valid.
    png = io.BytesIO()
    image.save(png, "PNG")
    return png.getvalue()


def _strip_jpeg(data: bytes) -> bytes:
    segments, exif_segment = [_START_OF_IMAGE], _build_exif_segment(open_photo(data).getexif())
    for marker, payload, scan_data in _iterate_segments(data):
        is_icc_profile = marker == _APP2 and payload.startswith(b"ICC_PROFILE\0")
        if marker == _APP0 and payload.startswith(b"JFIF\0"):
            payload = payload[:_JFIF_HEADER_LENGTH] + b"\0\0"  # A thumbnail of 0 by 0 pixels.
        elif marker == _APP14 and payload.startswith(b"Adobe"):
            payload = payload[:_ADOBE_HEADER_LENGTH]  # It declares the color transform.
        elif (_APP0 <= marker <= _APP15 or marker == _COMMENT) and not is_icc_profile:
            continue
        if marker != _APP0:  # EXIF goes once, directly after any JFIF header.
            segments.append(exif_segment)
            exif_segment = b""
        segments += [_build_segment(marker, payload), scan_data]
    return b"".join([*segments, _END_OF_IMAGE])


def _iterate_segments(data: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Yield (marker, payload, entropy-coded data) of the first image, omitting any trailer."""
    match = _MARKER.search(data)
    while match and match[0] != _END_OF_IMAGE:
        marker, start = match[0][1], match.end()
        end = start + max(2, int.from_bytes(data[start : start + 2]))
        match = _MARKER.search(data, end)
        scan_end = match.start() if match else len(data)
        yield marker, data[start + 2 : end], data[end:scan_end] if marker == _START_OF_SCAN else b""


def _build_exif_segment(source: Image.Exif) -> bytes:
    exif, source_details = Image.Exif(), source.get_ifd(_Directory.Exif)
    exif.update({tag: source[tag] for tag in _MAIN_TAGS if tag in source})
    details = {int(tag): source_details[tag] for tag in _COLOR_TAGS if tag in source_details}
    if _Directory.Interop in source_details:  # Its index, R03, declares Adobe RGB.
        index_tag = ExifTags.Interop.InteropIndex
        if index := source.get_ifd(_Directory.Interop).get(index_tag):
            details[_Directory.Interop] = {index_tag: index}
    if details:
        exif[_Directory.Exif] = details
    return _build_segment(_APP1, exif.tobytes()) if exif else b""


def _build_segment(marker: int, payload: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(payload) + 2).to_bytes(2) + payload
