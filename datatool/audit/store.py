"""Sketches by the hash of their image's content, in the user's cache folder. Losing it costs only time."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from datatool.audit.sketch import VERSION, Sketch
from datatool.core.hashing import digest_value
from datatool.images.recipe import pixel_versions

_COLUMNS = ("content", *Sketch._fields)
_ROWS_A_COMMIT = 4096


def cache_folder() -> str:
    from platformdirs import user_cache_dir

    return os.path.abspath(os.environ.get("DATATOOL_CACHE") or user_cache_dir("datatool", appauthor=False))


def store_path() -> str:
    return os.path.join(cache_folder(), f"sketches-{digest_value([VERSION, pixel_versions()])[:16]}.sqlite")


class Store:
    """Any fault of the database is a miss. SQLite's own locks keep concurrent runs apart."""

    def __init__(self, path: str, writing: bool = False) -> None:
        self.path = path
        self._waiting: list[tuple[object, ...]] = []
        self._database: sqlite3.Connection | None = None
        self._writing = writing
        with self._forgiving():
            if writing:
                os.makedirs(os.path.dirname(path), exist_ok=True)
            address = f"{Path(path).as_uri()}?mode={'rwc' if writing else 'ro'}"
            self._database = sqlite3.connect(address, uri=True, timeout=2 if writing else 0)
            if writing:
                self._database.execute("PRAGMA page_size = 16384")  # several sketches a page
                self._database.execute(
                    f"CREATE TABLE IF NOT EXISTS sketches ({', '.join(_COLUMNS)}, PRIMARY KEY (content))"
                )

    def get(self, content: str) -> Sketch | None:
        if self._database:
            with self._forgiving():
                for row in self._database.execute(
                    "SELECT * FROM sketches WHERE content = ?", [content]
                ).fetchall():
                    return Sketch(*row[1:])
        return None

    def put(self, content: str, sketch: Sketch) -> None:
        self._waiting.append((content, *sketch))
        if len(self._waiting) >= _ROWS_A_COMMIT:
            self._commit()

    def close(self) -> None:
        self._commit()
        if self._database:
            self._database.close()

    def _commit(self) -> None:
        rows, self._waiting = self._waiting, []
        if self._database and rows:
            with self._forgiving(), self._database:
                marks = ", ".join("?" * len(_COLUMNS))
                self._database.executemany(f"INSERT OR IGNORE INTO sketches VALUES ({marks})", rows)

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):  # absent, read-only, full or busy
            pass
        except sqlite3.DatabaseError:  # damaged, so the next run starts a new one
            if self._writing:
                with suppress(OSError):
                    os.unlink(self.path)
