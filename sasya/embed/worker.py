"""Decode and embed a batch of photos, on a thread or a Ray worker."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from sasya.core.errors import PhotoError
from sasya.core.tables import Array
from sasya.embed.models.image_encoder import load_image_encoder
from sasya.embed.models.loading import get_input_side
from sasya.embed.params import EmbedParams
from sasya.embed.snapshot import SIGNATURE_SIDE, create_record_dtype
from sasya.sources.images.decode import decode_photo
from sasya.sources.images.rendition import Rendition


@dataclass
class EmbedOutcome:
    """A photo's record and packed-size JPEG, or the reason why it has none."""

    photo_id: str
    record: bytes = b""
    jpeg: bytes = b""
    error: str | None = None


def embed_batch(params: EmbedParams, photos: list[tuple[str, bytes]]) -> list[EmbedOutcome]:
    encoder, rendition = load_image_encoder(params), Rendition()
    input_side = None if params.quality == "exact" else get_input_side(params.model)
    outcomes, decoded = [], []
    for photo_id, data in photos:
        outcome = EmbedOutcome(photo_id)
        outcomes.append(outcome)
        try:
            reduced_image = decode_photo(data, rendition.short_side)
            outcome.jpeg = rendition.render_image(reduced_image)
            image = (
                reduced_image
                if input_side == rendition.short_side
                else decode_photo(data, input_side)
            )
        except PhotoError as error:
            outcome.error = str(error)
        else:
            decoded.append(
                (outcome, compute_thumbnail_signature(reduced_image), encoder.preprocess(image))
            )

    vectors = encoder([pixels for *_, pixels in decoded]) if decoded else np.empty((0, 0))
    for (outcome, signature, _), vector in zip(decoded, vectors, strict=True):
        fields = outcome.photo_id, encoder.device, signature, vector
        outcome.record = np.array(fields, create_record_dtype(len(vector))).tobytes()
    return outcomes


def compute_thumbnail_signature(image: Image.Image) -> Array:
    return np.asarray(image.resize((SIGNATURE_SIDE, SIGNATURE_SIDE), Image.Resampling.BILINEAR))


def get_batch_size(params: EmbedParams) -> int:
    """Load this process's encoder, before its threads start, and return its batch size."""
    return load_image_encoder(params).batch_size
