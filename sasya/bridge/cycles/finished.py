"""Check whether a finished run is current, so that only a change to its inputs retrains it.

DVC reruns the stage after any edit to shared code, an upgrade, or one more objective.
"""

import hashlib
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from sasya.bridge.params import BridgeParams
from sasya.core.files import check_version
from sasya.core.schemas import PRETRAINING_PHOTOS
from sasya.core.source_columns import find_source_column
from sasya.core.spreadsheets import read_csv
from sasya.curate.split.params import SplitParams
from sasya.train.photos import is_readable

FORMAT_VERSION = 1
_INPUT_COLUMNS = ["photo_id", "species", "source_split", "observation"]


def hash_inputs(scanned: pa.Table, split: SplitParams) -> str:
    """A digest of everything that determines the training and held-out photos of a SCAN table."""
    readable = scanned.filter(is_readable(scanned))
    photos = readable.select(_INPUT_COLUMNS)
    for index, header in enumerate(split.group_by):
        if (values := find_source_column(readable, header)) is not None:
            photos = photos.append_column(f"group_{index}", values)
    # An empty `group_by` adds nothing, so the digests of runs without it remain valid.
    settings = [split.val, split.test, split.seed, *split.group_by]
    digest = hashlib.sha256(json.dumps(settings).encode())
    for column in photos.sort_by([(name, "ascending") for name in photos.column_names]).columns:
        digest.update(json.dumps(column.to_pylist()).encode())
    return digest.hexdigest()


def is_run_current(
    directory: Path,
    scanned: pa.Table,
    params: BridgeParams,
    split: SplitParams,
    is_split_unchanged: bool,
) -> bool:
    """`is_split_unchanged` serves runs of 0.2.0, which recorded no digest of their inputs."""
    if not all((directory / name).exists() for name in ("run.json", "backbone.safetensors")):
        return False
    run = json.loads((directory / "run.json").read_bytes())
    check_version(directory, run["format_version"], FORMAT_VERSION)
    if BridgeParams(**run["params"], objectives=params.objectives) != params:
        return False
    if "inputs" in run:
        return bool(run["inputs"] == hash_inputs(scanned, split))
    return is_split_unchanged and _has_same_photos(directory, scanned)


def _has_same_photos(directory: Path, scanned: pa.Table) -> bool:
    """Files that either release skips do not count, as the two decode different ones."""
    used, readable = PRETRAINING_PHOTOS.read(directory / "photos.parquet"), is_readable(scanned)
    previously_skipped = [row["source_path"] for row in read_csv(directory / "skipped.csv")]
    photos, currently_skipped = scanned.filter(readable), scanned.filter(pc.invert(readable))

    def is_each_shared_or_skipped(
        table: pa.Table, other: pa.Table, skipped_paths: pa.Array
    ) -> bool:
        is_shared = pc.is_in(table["photo_id"], other["photo_id"])
        is_skipped = pc.is_in(table["source_path"], skipped_paths)
        return bool(pc.all(pc.or_(is_shared, is_skipped)).as_py())

    return is_each_shared_or_skipped(
        used, photos, currently_skipped["source_path"]
    ) and is_each_shared_or_skipped(photos, used, pa.array(previously_skipped, pa.string()))
