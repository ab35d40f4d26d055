import csv
import hashlib
import json
import random
import sqlite3
import zlib
from contextlib import closing, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sasya.core.errors import SasyaError
from sasya.core.files import write_atomically
from sasya.core.local_cache import CacheRepairedError, open_store
from sasya.core.schemas import LABELS
from sasya.core.spreadsheets import read_csv, read_rows, write_csv
from sasya.core.tables import Schema
from sasya.core.terminal import make_printable
from sasya.embed.snapshot import EncoderId, Snapshot, create_record_dtype, write_snapshot
from tests.helpers import hash_files


def write_test_snapshot(directory, count):
    def load_records(ids):
        records = np.zeros(len(ids), create_record_dtype(4))
        records["photo_id"] = ids
        return records

    ids = sorted(hashlib.md5(str(number).encode()).hexdigest() for number in range(count))
    write_snapshot(directory, EncoderId("model", "weights", "fast"), ids, load_records)
    return ids


def test_ten_new_photos_change_few_shards(tmp_path):
    write_test_snapshot(tmp_path / "e", 100_000)
    original_hashes = hash_files(tmp_path / "e")
    ids = write_test_snapshot(tmp_path / "e", 100_010)
    assert len(hash_files(tmp_path / "e").items() - original_hashes.items()) < 0.05 * len(
        original_hashes
    )
    assert Snapshot(tmp_path / "e").read_records()["photo_id"].astype(str).tolist() == ids
    assert np.load(tmp_path / "e/00000.npy")["photo_id"][0] == ids[0].encode()


def test_the_error_for_a_newer_format_names_the_file(tmp_path, empty_cache):
    Schema(2, "", *LABELS.fields).write(
        LABELS.build({"photo_id": ["a"]}), tmp_path / "labels.parquet"
    )
    with pytest.raises(SasyaError, match=r"labels.parquet has format version 2"):
        LABELS.read(tmp_path / "labels.parquet")
    (tmp_path / "index.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(SasyaError, match="format version 2"):
        Snapshot(tmp_path)
    with open_store("s") as store:
        store._connection.execute("PRAGMA user_version = 2")
    with pytest.raises(SasyaError, match=r"s.sqlite has format version 2"), open_store("s"):
        pass


def create_released_store(path, entries):
    """Create a store with the tables and rows that 0.2.0 writes."""
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA user_version = 1;"
            "CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);"
            "CREATE TABLE checksums (key TEXT PRIMARY KEY, crc INTEGER NOT NULL) WITHOUT ROWID;"
        )
        for key, value in entries.items():
            database.execute("INSERT INTO entries VALUES (?, ?)", (key, value))
            database.execute("INSERT INTO checksums VALUES (?, ?)", (key, zlib.crc32(value)))


def test_a_released_store_opens_and_each_key_keeps_its_first_value(empty_cache):
    create_released_store(empty_cache / "s.sqlite", {"a": b"1", "empty": b""})
    with open_store("s") as store:
        store.put([("a", b"later"), ("b", b"2"), ("b", b"later")])
        assert store.get(["a", "b", "empty"]) == {"a": b"1", "b": b"2", "empty": b""}


def test_an_entry_without_a_checksum_is_removed(empty_cache):
    create_released_store(empty_cache / "s.sqlite", {"a": b"1", "b": b"2"})
    with closing(sqlite3.connect(empty_cache / "s.sqlite")) as database, database:
        database.execute("DELETE FROM checksums WHERE key = 'a'")
    with open_store("s") as store:
        with pytest.raises(CacheRepairedError, match="removed 1 bad entries"):
            store.get(["a"])
        assert store.get(["a", "b"]) == {"b": b"2"}


def test_a_damaged_cache_file_is_rebuilt(empty_cache):
    empty_cache.mkdir()
    (empty_cache / "s.sqlite").write_bytes(b"junk" * 500)
    assert refill_store({"a": b"1"}) == {"a": b"1"}


def test_a_failed_write_preserves_the_previous_output(tmp_path):
    write_test_snapshot(tmp_path / "e", 5)
    original_hashes = hash_files(tmp_path)
    with (
        pytest.raises(OSError, match="disk full"),
        write_atomically(tmp_path / "e") as temporary_path,
    ):
        temporary_path.write_text("half")
        raise OSError("disk full")
    assert hash_files(tmp_path) == original_hashes


def test_csv_text_cannot_become_a_formula(tmp_path):
    write_csv(tmp_path / "t.csv", "abc", [["=1+1", ' @x,"y"', -1]])
    rows = list(csv.reader((tmp_path / "t.csv").read_text().splitlines()))
    assert rows[1] == ["'=1+1", '\' @x,"y"', "-1"]


@given(st.lists(st.text("'=+@-a", min_size=2), min_size=1))
def test_escaped_cells_round_trip(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    write_csv(path, ["credit"], [[cell] for cell in cells])
    assert [row["credit"] for _, row in read_rows(path, {"credit": ["credit"]}, {})] == cells
    assert [row["credit"] for row in read_csv(path)] == cells


def test_control_characters_are_escaped():
    assert make_printable("É\x1b[2J\r\x9b\u202e\udc80\n楓") == r"É\x1b[2J\r\x9b\u202e\udc80" "\n楓"


def test_a_flipped_bit_in_a_shard_is_detected(tmp_path):
    write_test_snapshot(tmp_path / "e", 5)
    content = bytearray((tmp_path / "e/00000.npy").read_bytes())
    content[-1] ^= 1
    (tmp_path / "e/00000.npy").write_bytes(content)
    with pytest.raises(SasyaError, match=r"00000.npy is missing or damaged.*verify --repair"):
        Snapshot(tmp_path / "e").read_records()


def refill_store(expected):
    """Use the store as `embed` does, and return its entries."""
    with open_store("s") as store:
        stored_keys = store.list_keys()
        store.put(item for item in expected.items() if item[0] not in stored_keys)
        return store.get(list(expected))


def test_single_bit_flips_are_repaired_in_one_rerun(empty_cache):
    rng, path = random.Random(0), empty_cache / "s.sqlite"
    expected = {rng.randbytes(16).hex(): rng.randbytes(40) for _ in range(150)}
    refill_store(expected)
    original = path.read_bytes()
    page_headers = [page + index for page in range(0, len(original), 4096) for index in (0, 4, 8)]
    used_offsets = [offset for offset in range(100, len(original)) if original[offset]]
    for offset in [16, 18, 19, 60, 63, *page_headers, *rng.sample(used_offsets, 60)]:
        content = bytearray(original)
        content[offset] ^= 1 << rng.randrange(8)
        path.write_bytes(content)
        with suppress(CacheRepairedError):
            assert refill_store(expected) == expected, offset
        assert refill_store(expected) == expected, offset
