"""Distinguish a JPEG that lacks only its end marker from a truncated one."""

import io
import re
import zlib

from PIL import Image

_END_OF_IMAGE = b"\xff\xd9"
_BASELINE_FRAMES, _PROGRESSIVE_FRAME, _START_OF_SCAN = (0xC0, 0xC1), 0xC2, 0xDA
# Any marker but a restart marker; FF 00 is a stuffed data byte.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
# Arbitrary entropy-coded data, also after each restart marker that the decoder may expect next.
_FILLER = bytes(range(1, 255))
_PADDING = _FILLER + b"".join(bytes([0xFF, marker]) + _FILLER for marker in range(0xD0, 0xD8))
# A longer run of zeros at the end is the unwritten part of a preallocated file.
_MAX_TRAILING_ZEROS = 16
# A larger baseline JPEG is compared at reduced scale, which misses only a cut in its last block.
_MAX_FULL_SCALE_PIXELS = 50_000_000


def restore_end_marker(data: bytes) -> bytes | None:
    """Return `data` up to the end of its last scan, with an end marker; None if it is truncated."""
    if not (last_scan := _find_last_scan(data)):
        return None
    end, is_progressive = last_scan
    body = data[: min(end, len(data[:end].rstrip(b"\0")) + _MAX_TRAILING_ZEROS)]
    body = body.rstrip(b"\xff")  # With the padding, it would form a marker.
    # libjpeg fills in missing blocks silently, but only an incomplete scan consumes padding.
    checksums = {
        _checksum_pixels(body + padding + _END_OF_IMAGE, is_progressive)
        for padding in (b"", _PADDING)
    }
    return body + _END_OF_IMAGE if len(checksums) == 1 else None


def _find_last_scan(data: bytes) -> tuple[int, bool] | None:
    """Return the end offset of the scan that completes all coefficients, and `is_progressive`."""
    offset, is_progressive = 2, False
    pending: set[tuple[int, int]] = set()
    while marker := _MARKER.search(data, offset):
        code, start = marker[0][1], marker.end()
        offset = start + int.from_bytes(data[start : start + 2])
        segment = data[start + 2 : offset]
        if offset > len(data):
            return None
        if code in (*_BASELINE_FRAMES, _PROGRESSIVE_FRAME):
            is_progressive = code == _PROGRESSIVE_FRAME
            pending = {(component, index) for component in segment[6::3] for index in range(64)}
        elif code == _START_OF_SCAN and pending:
            first, last, approximation = segment[-3:] if is_progressive else (0, 63, 0)
            if not approximation & 0x0F:
                indices = range(first, last + 1)
                pending -= {
                    (component, index) for component in segment[1:-3:2] for index in indices
                }
            if not pending:
                following = _MARKER.search(data, offset)
                return following.start() if following else len(data), is_progressive
    return None


def _checksum_pixels(data: bytes, is_progressive: bool) -> int:
    image = Image.open(io.BytesIO(data), formats=["JPEG"])
    if not is_progressive and image.width * image.height > _MAX_FULL_SCALE_PIXELS:
        image.draft(None, (1, 1))
    return zlib.crc32(image.tobytes())
