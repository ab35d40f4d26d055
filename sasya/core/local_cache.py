"""The local cache: SQLite files outside every project, which no checkout can replace."""

import itertools
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from sasya.core.cache_repair import DATABASE_ERRORS, is_intact, repair_database
from sasya.core.errors import SasyaError
from sasya.core.files import check_version

# Never use 3, 5, 9 or another number that differs from 1 in one bit: those are read as damage.
FORMAT_VERSION = 1
_DISK_ERROR_CODES = {
    getattr(sqlite3, f"SQLITE_{name}")
    for name in ("BUSY", "CANTOPEN", "FULL", "IOERR", "LOCKED", "PERM", "PROTOCOL", "READONLY")
}
_MAX_KEYS_PER_QUERY = 900

# Projects on other releases share these files, so `entries` cannot gain a checksum column.
_CREATE_TABLES = """
    CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, crc INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS aliases (key TEXT PRIMARY KEY, target TEXT NOT NULL) WITHOUT ROWID;
"""
_INITIALIZE = f"PRAGMA journal_mode = WAL; PRAGMA user_version = {FORMAT_VERSION};"
_SELECT_ENTRIES = "SELECT key, value, crc FROM entries LEFT JOIN checksums USING (key)"


class CacheRepairedError(SasyaError):
    """A damaged store has lost some entries and is consistent again. A rerun recomputes them."""


class Store:
    """A map from string keys to bytes. Each `put` is one transaction, which survives `kill -9`.

    `get` omits `hidden_keys`, which apply to this connection only.
    """

    def __init__(self, path: Path, connection: sqlite3.Connection) -> None:
        self._path, self._connection = path, connection
        self.hidden_keys: set[str] = set()
        # A damaged index can list or accept a key, and then fail to find it.
        self._expected_keys: set[str] = set()

    def list_keys(self) -> set[str]:
        """Return the keys of the entries, without aliases."""
        with self._handle_errors():
            keys = {key for (key,) in self._connection.execute("SELECT key FROM entries")}
        self._expected_keys |= keys
        return keys

    def get(self, keys: Sequence[str]) -> dict[str, bytes]:
        """Return the values of the stored `keys`. An alias takes precedence over an entry."""
        values_by_key: dict[str, bytes] = {}
        with self._handle_errors():
            visible_keys = (key for key in keys if key not in self.hidden_keys)
            for batch in itertools.batched(visible_keys, _MAX_KEYS_PER_QUERY, strict=False):
                condition = f"key IN ({','.join('?' * len(batch))})"
                aliases = dict(
                    self._connection.execute(f"SELECT * FROM aliases WHERE {condition}", batch)
                )
                targets = [aliases.get(key, key) for key in batch]
                rows = self._connection.execute(
                    f"{_SELECT_ENTRIES} WHERE entries.{condition}", targets
                )
                values = {key: _verify_value(value, crc) for key, value, crc in rows.fetchall()}
                for key, target in zip(batch, targets, strict=True):
                    if target in values:
                        values_by_key[key] = values[target]
                    elif target in self._expected_keys:
                        raise sqlite3.DatabaseError("an entry is missing")
        return values_by_key

    def put(self, entries: Iterable[tuple[str, bytes]]) -> None:
        """Add entries. A key keeps its first value, so concurrent runs read the same one."""
        values: dict[str, bytes] = {}
        for key, value in entries:
            values.setdefault(key, value)
        with self._handle_errors(), self._connection:
            self._connection.executemany(
                "INSERT OR REPLACE INTO checksums "
                "SELECT :key, :crc WHERE NOT EXISTS (SELECT 1 FROM entries WHERE key = :key)",
                ({"key": key, "crc": zlib.crc32(value)} for key, value in values.items()),
            )
            self._connection.executemany(
                "INSERT OR IGNORE INTO entries VALUES (?, ?)", values.items()
            )
        self._expected_keys.update(values)

    def put_aliases(self, targets: Mapping[str, str]) -> None:
        """Make `get` return, for each key of `targets`, the entry of its target or nothing."""
        with self._handle_errors(), self._connection:
            self._connection.executemany(
                "INSERT INTO aliases VALUES (?, ?) ON CONFLICT DO "
                "UPDATE SET target = excluded.target WHERE target IS NOT excluded.target",
                targets.items(),
            )

    @contextmanager
    def _handle_errors(self) -> Iterator[None]:
        try:
            yield
        except DATABASE_ERRORS as error:
            _require_usable_disk(self._path, error)
            self._connection.close()
            removed_count = _repair_store(self._path)
            self._connection = _connect(self._path)
            self._expected_keys.clear()
            outcome = (
                "rebuilt it"
                if removed_count is None
                else f"removed {removed_count:,} bad entries from it"
            )
            raise CacheRepairedError(
                f"The cache {self._path} was damaged ({error}). Sasya has {outcome}. "
                "Run `dvc repro` again, which recomputes what is missing."
            ) from error

    def close(self) -> None:
        self._connection.close()


def _verify_value(value: bytes, crc: int | None) -> bytes:
    if not is_intact(value, crc):
        raise sqlite3.DatabaseError("an entry fails its checksum")
    return value


def get_cache_directory() -> Path:
    return Path(os.environ.get("SASYA_CACHE_DIR") or user_cache_path("sasya"))


@contextmanager
def open_store(name: str) -> Iterator[Store]:
    path = get_cache_directory() / f"{name}.sqlite"
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        connection = _connect(path)
    except DATABASE_ERRORS as error:
        _require_usable_disk(path, error)
        _repair_store(path)
        connection = _connect(path)
    with closing(Store(path, connection)) as store:
        yield store


def _require_usable_disk(path: Path, error: Exception) -> None:
    """Raise `SasyaError` if `error` comes from the disk, not from the contents of `path`."""
    code = getattr(error, "sqlite_errorcode", 0)
    # A damaged header, too, makes SQLite treat a file as read-only.
    has_damaged_header = code == sqlite3.SQLITE_READONLY and os.access(path, os.W_OK)
    if code & 0xFF in _DISK_ERROR_CODES and not has_damaged_header:
        raise SasyaError(
            f"Cannot use the cache {path}: {error}. Free some space, or point SASYA_CACHE_DIR "
            "at a writable directory on a local disk; SQLite does not work on a network share."
        ) from error


def _lock_store(path: Path) -> AbstractContextManager[object]:
    from filelock import FileLock  # Slow to import, and most stages open no store.

    return FileLock(f"{path}.lock")


def _repair_store(path: Path) -> int | None:
    try:
        with _lock_store(path):
            return repair_database(path, _CREATE_TABLES, _INITIALIZE)
    except DATABASE_ERRORS as error:
        _require_usable_disk(path, error)
        raise SasyaError(
            f"The cache {path} is damaged ({error}). Delete it and run again: Sasya refills it "
            "from data/embeddings and the photos."
        ) from error


def _connect(path: Path) -> sqlite3.Connection:
    with ExitStack() as on_error:
        connection = on_error.enter_context(closing(sqlite3.connect(path, timeout=120)))
        # Switching a new file to WAL ignores the busy timeout, so concurrent runs need a lock.
        with _lock_store(path):
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version and (version ^ 1).bit_count() == 1:
                raise sqlite3.DatabaseError(f"user_version {version} has a flipped bit")
            check_version(path, version, FORMAT_VERSION)
            if not version:
                connection.executescript(_INITIALIZE)
            connection.executescript(_CREATE_TABLES)
        connection.execute("PRAGMA synchronous = NORMAL")
        on_error.pop_all()
    return connection
