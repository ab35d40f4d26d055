"""Classify a candidate photo with the pipeline's encoder, prompts and duplicate test."""

import numpy as np
import pyarrow as pa

from sasya.core.axes import NO_VALUE
from sasya.core.local_cache import open_store
from sasya.core.tables import Array
from sasya.curate.clustering.duplicates import confirm_copies
from sasya.curate.labels.params import ZeroShotParams
from sasya.curate.labels.zero_shot import label_photos
from sasya.embed.models.text import embed_prompts
from sasya.embed.records import load_photo_record
from sasya.embed.snapshot import SIGNATURE_FIELD, Snapshot, parse_records
from sasya.sources.images.decode import DECODER_REVISION


class CandidateClassifier:
    def __init__(
        self,
        snapshot: Snapshot,
        zero_shot: ZeroShotParams,
        min_confidence: float,
        duplicate_tolerance: float,
    ) -> None:
        encoder = self._encoder = snapshot.encoder
        self._prompt_vectors = embed_prompts(encoder.model, encoder.weights, zero_shot.prompts)
        self._zero_shot = zero_shot
        self._min_confidence, self._duplicate_tolerance = min_confidence, duplicate_tolerance
        self._snapshot_records = snapshot.read_records()
        self._mean_colors = _compute_mean_colors(self._snapshot_records)
        self._added_records: list[Array] = []
        # Without the bytes, a record of an earlier decoder revision cannot be validated.
        self._url_store_name = f"seen-{encoder.fingerprint}-r{DECODER_REVISION}"

    def embed_photo(self, data: bytes, cache_key: str | None = None) -> Array:
        """Return the record of `data`. It is cached for the pipeline, and under `cache_key`."""
        record = load_photo_record(data, self._encoder)
        if cache_key:
            with open_store(self._url_store_name) as store:
                store.put([(cache_key, record.tobytes())])
        return record

    def get_cached_record(self, cache_key: str) -> Array | None:
        """Return the cached record of the photo at the URL `cache_key`, if any."""
        with open_store(self._url_store_name) as store:
            record = store.get([cache_key]).get(cache_key)
        return parse_records([record]) if record else None

    def predict_labels(self, record: Array) -> set[tuple[str, str]]:
        """Return each (axis name, value) that the photo has with the minimum confidence."""
        vector = np.ascontiguousarray(record["vector"])
        columns = label_photos(vector, np.zeros(1, int), self._prompt_vectors, self._zero_shot)
        labels, confident_labels = pa.table(columns), set[tuple[str, str]]()
        for axis in self._zero_shot.list_axes():
            codes, values = axis.encode_labels(labels)
            if codes[0] != NO_VALUE and axis.mark_confident(labels, self._min_confidence)[0]:
                confident_labels.add((axis.name, values[codes[0]]))
        return confident_labels

    def is_duplicate(self, record: Array) -> bool:
        # Signatures within the tolerance have mean colors within it, which excludes most rows.
        color_errors = ((self._mean_colors - _compute_mean_colors(record)) ** 2).mean(axis=1)
        is_similar = color_errors <= self._duplicate_tolerance**2 + 0.01
        records = np.concatenate([record, self._snapshot_records[is_similar], *self._added_records])
        if len(records) == 1:
            return False
        other_rows = np.arange(1, len(records))
        pairs = np.column_stack([np.zeros_like(other_rows), other_rows])
        return bool(confirm_copies(records, pairs, self._duplicate_tolerance).any())

    def add_record(self, record: Array) -> None:
        """Include `record`, which is not in the snapshot yet, in later duplicate tests."""
        self._added_records.append(record)


def _compute_mean_colors(records: Array) -> Array:
    means: Array = records[SIGNATURE_FIELD].mean(axis=(1, 2), dtype=np.float32)
    return means
