"""Zero-shot probabilities that a photo shows something other than the collection's subject."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from sasya.core.parallel import show_progress
from sasya.core.schemas import MIN_KIND_PROBABILITY, PREVALENT_PREFIX
from sasya.core.tables import Array, decode_column
from sasya.core.vectors.geometry import SCALE, gather_points, map_single_threaded
from sasya.curate.audits.params import OffTopicParams

# A kind that reaches `MIN_KIND_PROBABILITY` in this share of the photos is prevalent.
_MIN_PREVALENT_SHARE = 0.3


def classify_topics(
    vectors: Array, rows: Array, prompt_vectors: Mapping[str, Array], params: OffTopicParams
) -> dict[str, pa.Array]:
    """For `vectors[rows]`: the likeliest unwanted kind, and the probability of any of them.

    A prevalent kind is not counted. It gets a column of its own probabilities instead, so that the
    audit can list it, and count it after an `off-topic` decision.
    """
    prompts = np.array([prompt_vectors[prompt] for prompt in params.prompts])
    logit_scale = round(float(np.linalg.norm(prompts[0])), 2)
    prompts = np.rint(prompts / logit_scale * SCALE).astype(np.float32)
    kind_offsets = np.cumsum([0, len(params.wanted), *map(len, params.unwanted.values())])[:-1]

    def compute_probabilities(batch: Array) -> Array:
        logits = (gather_points(vectors, batch) @ prompts.T).astype(np.float64) * (
            logit_scale / SCALE**2
        )
        odds = np.add.reduceat(
            np.exp(logits - logits.max(axis=1, keepdims=True)), kind_offsets, axis=1
        )
        probabilities: Array = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
        return probabilities

    batches = np.array_split(rows, 1 + len(rows) // 1024)
    batch_probabilities = show_progress(
        map_single_threaded(compute_probabilities, batches), len(batches), "off-topic", "batch"
    )
    probabilities = np.concatenate(list(batch_probabilities))
    is_ignored = (probabilities >= MIN_KIND_PROBABILITY).mean(axis=0) >= _MIN_PREVALENT_SHARE
    is_ignored[0] = True  # Column 0 is the on-topic probability.
    prevalent_columns = {
        PREVALENT_PREFIX + kind: pa.array(probabilities[:, index].round(3))
        for index, kind in enumerate(params.unwanted, 1)
        if is_ignored[index]
    }
    probabilities[:, is_ignored] = 0
    return {
        "off_topic": decode_column(probabilities.argmax(axis=1) - 1, list(params.unwanted)),
        "off_topic_score": pa.array(probabilities.sum(axis=1).round(3).clip(0, 1)),
        **prevalent_columns,
    }
