"""Repair a damaged SQLite file of the cache in place, since other processes may have it open."""

import sqlite3
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

# SQLite's message may quote damaged schema text that is not UTF-8.
DATABASE_ERRORS = (sqlite3.DatabaseError, UnicodeDecodeError)
_TIMEOUT_SECONDS = 120


def is_intact(value: object, crc: int | None) -> bool:
    return isinstance(value, bytes) and crc == zlib.crc32(value)


def repair_database(path: Path, tables_script: str, initialize_script: str) -> int | None:
    """Delete the entries that fail their checksum, and return their count.

    If the damage is in the file's structure, rebuild it with the two SQL scripts and return None.
    """
    with suppress(*DATABASE_ERRORS):
        if removed_count := _delete_damaged_entries(path):
            return removed_count
    with (
        tempfile.TemporaryDirectory(dir=path.parent) as directory,
        closing(sqlite3.connect(Path(directory, path.name))) as salvaged,
    ):
        salvaged.executescript(f"PRAGMA synchronous = OFF; {initialize_script} {tables_script}")
        with salvaged:
            _copy_verified_rows(path, salvaged)
        with closing(sqlite3.connect(path, timeout=_TIMEOUT_SECONDS)) as database:
            # Reading the schema first keeps the file in WAL mode for other connections.
            with suppress(*DATABASE_ERRORS):
                database.execute("SELECT 1 FROM sqlite_schema").fetchall()
            database.setconfig(sqlite3.SQLITE_DBCONFIG_RESET_DATABASE, True)
            database.execute("VACUUM")
            database.setconfig(sqlite3.SQLITE_DBCONFIG_RESET_DATABASE, False)
            salvaged.backup(database)
    return None


def _delete_damaged_entries(path: Path) -> int:
    with closing(sqlite3.connect(path, timeout=_TIMEOUT_SECONDS)) as database, database:
        if database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            return 0
        rows = database.execute(
            "SELECT key, value, crc FROM entries LEFT JOIN checksums USING (key)"
        )
        keys = [(key,) for key, value, crc in rows if not is_intact(value, crc)]
        for table in ("entries", "checksums"):
            database.executemany(f"DELETE FROM {table} WHERE key = ?", keys)
        return len(keys)


def _copy_verified_rows(path: Path, target: sqlite3.Connection) -> None:
    checksums = dict(_salvage_rows(path, "checksums", "key"))
    for key, value in _salvage_rows(path, "entries", "rowid"):
        if is_intact(value, checksums.get(key)):
            target.execute("INSERT OR IGNORE INTO entries VALUES (?, ?)", (key, value))
            target.execute("INSERT OR IGNORE INTO checksums VALUES (?, ?)", (key, checksums[key]))
    aliases = _salvage_rows(path, "aliases", "key")
    target.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", aliases)


def _salvage_rows(path: Path, table: str, order_column: str) -> Iterator[Any]:
    """Yield the rows of `table` that precede the first damaged page or follow the last one."""
    for direction in ("ASC", "DESC"):
        with (
            suppress(*DATABASE_ERRORS),
            closing(sqlite3.connect(path, timeout=_TIMEOUT_SECONDS)) as source,
        ):
            source.text_factory = lambda text: text.decode(errors="replace")
            query = f"SELECT * FROM {table} ORDER BY {order_column} {direction}"
            yield from (row for row in source.execute(query) if len(row) == 2)
            return
