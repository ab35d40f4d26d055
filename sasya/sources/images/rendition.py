"""The small JPEG of a photo that goes into datasets and reports."""

import io
from dataclasses import dataclass

from PIL import Image

from sasya.sources.images.decode import decode_photo, wrap_decode_errors


@dataclass(frozen=True)
class Rendition:
    """A size and a JPEG quality. `embed` caches the default rendition for later stages."""

    short_side: int = 256
    quality: int = 85

    @property
    def store_name(self) -> str:
        return f"jpeg-v1-{self.short_side}px-q{self.quality}"

    def render_bytes(self, data: bytes) -> bytes:
        return self.render_image(decode_photo(data, self.short_side))

    def render_image(self, image: Image.Image) -> bytes:
        """Encode the result of `decode_photo(data, self.short_side)`, without upscaling."""
        scale = self.short_side / min(image.size)
        if scale < 1:
            size = round(image.width * scale), round(image.height * scale)
            image = image.resize(size, Image.Resampling.BICUBIC)
        jpeg = io.BytesIO()
        with wrap_decode_errors():
            image.save(jpeg, "JPEG", quality=self.quality)
        return jpeg.getvalue()
