"""RGB color spaces given by chromaticities and a transfer function, and conversion to sRGB."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# The CIE x and y of white, red, green and blue.
type Chromaticities = tuple[float, ...]
# A number is the exponent of a power function from signal to linear light.
type Transfer = Literal["srgb", "pq", "hlg"] | float

_D65 = (0.3127, 0.3290)
SRGB_PRIMARIES = (*_D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060)
_BT2020_PRIMARIES = (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046)
_P3 = (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
_SMPTE_C_PRIMARIES = (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)
# By ITU-T H.273 code. Other codes, among them BT.709's and "unspecified", are read as sRGB.
_PRIMARIES_BY_CODE = {
    4: (0.310, 0.316, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    5: (*_D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    6: _SMPTE_C_PRIMARIES,
    7: _SMPTE_C_PRIMARIES,
    9: _BT2020_PRIMARIES,
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
_TRANSFERS_BY_CODE: dict[int, Transfer] = {4: 2.2, 5: 2.8, 8: 1.0, 16: "pq", 17: 2.6, 18: "hlg"}
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
# ITU-R BT.2408: diffuse white in an HDR signal, and the display that HLG is rendered for.
_REFERENCE_WHITE_NITS, _HLG_PEAK_NITS, _HLG_SYSTEM_GAMMA = 203, 1000, 1.2
# Linear light above this fraction of reference white is compressed instead of clipped.
_TONE_MAP_KNEE = 0.75
_STRIP_PIXELS = 2**18
_MAX_LINEAR_LEVEL = 2**16 - 1


@dataclass(frozen=True)
class ColorSpace:
    primaries: Chromaticities = SRGB_PRIMARIES
    transfer: Transfer = "srgb"
    full_range: bool = True

    @classmethod
    def from_cicp(cls, primaries: int, transfer: int, full_range: bool = True) -> ColorSpace:
        """Look up the H.273 codes of a `cICP` chunk, an `nclx` box or an ICC `cicp` tag."""
        return cls(
            _PRIMARIES_BY_CODE.get(primaries, SRGB_PRIMARIES),
            _TRANSFERS_BY_CODE.get(transfer, "srgb"),
            full_range,
        )

    @property
    def is_hdr(self) -> bool:
        return self.transfer in ("pq", "hlg")


SRGB = ColorSpace()
ADOBE_RGB = ColorSpace((*_D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060), 563 / 256)


def convert_to_srgb(image: Image.Image, space: ColorSpace) -> Image.Image:
    """Convert an RGB `image`, in strips to bound memory. Out-of-gamut colors are clipped."""
    linear_levels = _build_decoding_table(space)
    matrix = compute_srgb_matrix(space.primaries).astype(np.float32)
    converted, row_count = Image.new("RGB", image.size), max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, row_count):
        strip = image.crop((0, top, image.width, min(top + row_count, image.height)))
        red, green, blue = (linear_levels[np.asarray(band)] for band in strip.split())
        # Elementwise, because a BLAS product rounds differently on different CPUs.
        light = np.stack([row[0] * red + row[1] * green + row[2] * blue for row in matrix])
        if space.transfer == "hlg":
            luminance = 0.2627 * red + 0.6780 * green + 0.0593 * blue
            light *= luminance ** (_HLG_SYSTEM_GAMMA - 1) * (_HLG_PEAK_NITS / _REFERENCE_WHITE_NITS)
        if space.is_hdr:
            light = _compress_highlights(light)
        levels = np.rint(light.clip(0, 1) * _MAX_LINEAR_LEVEL).astype(np.uint16)
        converted.paste(
            Image.fromarray(np.dstack(tuple(_build_encoding_table()[levels]))), (0, top)
        )
    return converted


def compute_srgb_matrix(primaries: Chromaticities) -> NDArray[Any]:
    """Return the matrix from linear RGB in `primaries` to linear sRGB, with white adapted."""
    return np.linalg.solve(_compute_cone_matrix(SRGB_PRIMARIES), _compute_cone_matrix(primaries))


def _compute_cone_matrix(primaries: Chromaticities) -> NDArray[Any]:
    """Return the matrix from linear RGB to Bradford cone responses, scaled so that white is 1."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = _BRADFORD @ np.stack([x, y, 1 - x - y])
    white, channels = cones[:, 0], cones[:, 1:]
    matrix: NDArray[Any] = channels * np.linalg.solve(channels, white) / white[:, None]
    return matrix


def _compress_highlights(light: NDArray[Any]) -> NDArray[Any]:
    """Scale the three channels of a pixel by one factor, which preserves hue and saturation."""
    peak = np.maximum(light.max(axis=0), _TONE_MAP_KNEE)
    excess, headroom = peak - _TONE_MAP_KNEE, 1 - _TONE_MAP_KNEE
    compressed_peak = _TONE_MAP_KNEE + headroom * excess / (excess + headroom)
    compressed: NDArray[Any] = light * (compressed_peak / peak)
    return compressed


def _build_decoding_table(space: ColorSpace) -> NDArray[Any]:
    """Return the linear light of each 8-bit level. For HLG it is scene light."""
    levels = np.arange(256)
    signal = levels / 255 if space.full_range else ((levels - 16) / 219).clip(0, 1)
    match space.transfer:
        case "srgb":
            light = np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
        case "pq":  # SMPTE ST 2084
            power = signal ** (32 / 2523)
            ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
            light = 10_000 * ratio ** (8192 / 1305) / _REFERENCE_WHITE_NITS
        case "hlg":  # ITU-R BT.2100
            upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
            light = np.where(signal <= 0.5, signal**2 / 3, upper)
        case exponent:
            light = signal**exponent
    return light.astype(np.float32)


@functools.cache
def _build_encoding_table() -> NDArray[Any]:
    light = np.linspace(0, 1, _MAX_LINEAR_LEVEL + 1)
    signal = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    table: NDArray[Any] = np.rint(255 * signal).astype(np.uint8)
    return table
