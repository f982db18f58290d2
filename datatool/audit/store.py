"""Sketches, and verdicts on pairs, by content in the user's cache folder. Losing them costs only time."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from datatool.core.hashing import digest_value
from datatool.core.versions import pixel_versions

VERSION = 2  # raise it with any change in `sketch`, `drawing`, `hashes` or `likeness`
_ROWS_A_COMMIT = 4096


def cache_folder() -> str:
    from platformdirs import user_cache_dir

    return os.path.abspath(os.environ.get("DATATOOL_CACHE") or user_cache_dir("datatool", appauthor=False))


def store_path() -> str:
    return os.path.join(cache_folder(), f"sketches-{digest_value([VERSION, pixel_versions()])[:16]}.sqlite")


class Store:
    """Bytes by a hash. Any fault of the database is a miss, and its own locks keep concurrent runs apart."""

    def __init__(self, path: str, writing: bool = False) -> None:
        self.path, self._writing = path, writing
        self._waiting: dict[str, bytes] = {}
        self._database: sqlite3.Connection | None = None
        with self._forgiving():
            if writing:
                os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)  # it holds small pictures
            address = f"{Path(path).as_uri()}?mode={'rwc' if writing else 'ro'}"
            self._database = sqlite3.connect(address, uri=True, timeout=2 if writing else 0)
            if writing:
                self._database.execute("PRAGMA page_size = 32768")  # so that sketches leave little slack
                self._database.execute("CREATE TABLE IF NOT EXISTS known (key TEXT PRIMARY KEY, value BLOB)")

    def get(self, key: str) -> bytes | None:
        if self._database:
            with self._forgiving():
                rows = self._database.execute("SELECT value FROM known WHERE key = ?", [key]).fetchall()
                return rows[0][0] if rows else None
        return None

    def put(self, key: str, value: bytes) -> None:
        self._waiting[key] = value
        if len(self._waiting) >= _ROWS_A_COMMIT:
            self._commit()

    def close(self) -> None:
        self._commit()
        if self._database:
            self._database.close()

    def _commit(self) -> None:
        rows, self._waiting = self._waiting, {}
        if self._database and rows:
            with self._forgiving(), self._database:
                self._database.executemany("INSERT OR IGNORE INTO known VALUES (?, ?)", rows.items())

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:  # absent, read-only, full, busy or damaged
            if self._database:  # one that stays busy must not be waited for at each image
                self._database.close()
                self._database = None
            if self._writing and type(error) is sqlite3.DatabaseError:  # damaged: the next run starts anew
                with suppress(OSError):
                    os.unlink(self.path)
