"""Samples of more than 8 bits, whose range is often narrower than their data type's."""

import io
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile

# Sensors and converters store 8, 10 or 12 significant bits in a wider type without scaling them.
_WHITE_LEVELS = (255, 1023, 4095, 65535)
# Floats up to this value are on a scale of 0 to 1, with highlights above white.
_MAX_UNIT_FLOAT = 16
_FLOAT_OVERSHOOT = 1.1
_NATIVE_ORDER = "L" if sys.byteorder == "little" else "B"
_WHITE_IS_ZERO = 0


@dataclass(frozen=True)
class Samples:
    values: NDArray[Any]
    white_level: float
    is_inverted: bool = False

    @property
    def has_default_range(self) -> bool:
        """Whether black is 0 and white is 1.0 for floats, or 65,535 for integers."""
        default_level = 1 if self.values.dtype.kind == "f" else 65535
        return self.white_level == default_level and not self.is_inverted

    def scale_to_8_bits(self) -> Image.Image:
        levels = self.values.astype(np.float32) * (255 / self.white_level)
        levels = np.nan_to_num(levels, copy=False).round().clip(0, 255).astype(np.uint8)
        return Image.fromarray(255 - levels if self.is_inverted else levels)


def has_wide_samples(image: Image.Image) -> bool:
    bit_depths = _get_tiff_tag(image, ExifTags.Base.BitsPerSample) or ()
    return image.mode.startswith(("I", "F")) or (image.mode == "RGB" and 16 in bit_depths)


def read_wide_samples(image: Image.Image, data: bytes) -> Samples | None:
    """Load `image`, opened from `data`. Return None if Pillow's 8-bit result is already right."""
    if not has_wide_samples(image):
        return None
    if image.mode == "RGB":
        high_bytes = np.asarray(image)
        if high_bytes.max() > 4095 >> 8 or (low_bytes := _read_low_bytes(data)) is None:
            return None
        values = high_bytes.astype(np.uint16) << 8 | low_bytes
    else:
        values = np.asarray(image)
    photometric = _get_tiff_tag(image, ExifTags.Base.PhotometricInterpretation)
    return Samples(values, _find_white_level(image, values), photometric == _WHITE_IS_ZERO)


def _get_tiff_tag(image: Image.Image, tag: int) -> Any:
    return getattr(image, "tag_v2", {}).get(tag)


def _find_white_level(image: Image.Image, values: NDArray[Any]) -> float:
    if _get_tiff_tag(image, ExifTags.Base.BitsPerSample) == (12,):
        return 4095
    peak = float(values.max(initial=0, where=np.isfinite(values)))
    if image.mode == "F":
        if peak <= _MAX_UNIT_FLOAT:
            return 1
        return next((level for level in _WHITE_LEVELS if peak <= level * _FLOAT_OVERSHOOT), peak)
    declared_level = max(_get_tiff_tag(image, ExifTags.Base.MaxSampleValue) or (0,))
    if declared_level >= max(peak, 1):
        return float(declared_level)
    return next((level for level in _WHITE_LEVELS if peak <= level), peak)


def _read_low_bytes(data: bytes) -> NDArray[Any] | None:
    """Pillow keeps the high byte of 16-bit RGB; a swapped byte order yields the low byte."""
    image: ImageFile.ImageFile = Image.open(io.BytesIO(data), formats=["TIFF"])
    for index, tile in enumerate(image.tile):
        assert isinstance(tile.args, tuple)
        raw_mode, *options = tile.args
        if not raw_mode.startswith("RGB;16"):
            return None
        swapped_order = "B" if raw_mode[-1].replace("N", _NATIVE_ORDER) == "L" else "L"
        image.tile[index] = tile._replace(args=(f"RGB;16{swapped_order}", *options))
    return np.asarray(image)
