"""What a run resumes from: bytes by key in SQLite, each committed as soon as it is known."""

import sqlite3
from pathlib import Path

from harness.results import require_version

VERSION = 1
CHUNK_BYTES = 1 << 26  # SQLite refuses a value of a gigabyte


class Store:
    """Holds the entries of one version of the harness's `code`: those of any other can never be served."""

    def __init__(self, path: Path, code: str, *, fresh: bool = False) -> None:
        if fresh:
            for suffix in ("-wal", "-journal", ""):
                path.with_name(path.name + suffix).unlink(missing_ok=True)
        self._database = sqlite3.connect(path)
        try:
            self._open(path, code.encode())
        except BaseException:
            self.close()
            raise

    def get(self, key: str) -> bytes | None:
        query = "SELECT bytes FROM entries WHERE key = ? ORDER BY chunk"
        chunks = [chunk for (chunk,) in self._database.execute(query, (key,))]
        return b"".join(chunks) if chunks else None

    def __getitem__(self, key: str) -> bytes:
        if (value := self.get(key)) is None:
            raise sqlite3.DatabaseError(f"the entry {key} is missing")
        return value

    def __contains__(self, key: str) -> bool:
        return self._database.execute("SELECT 1 FROM entries WHERE key = ?", (key,)).fetchone() is not None

    def put(self, key: str, value: bytes) -> None:
        whole = memoryview(value)
        rows = [
            (key, start, whole[start : start + CHUNK_BYTES]) for start in range(0, len(value), CHUNK_BYTES)
        ]
        with self._database:
            self._database.execute("DELETE FROM entries WHERE key = ?", (key,))
            self._database.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)

    def close(self) -> None:
        self._database.close()

    def _open(self, path: Path, code: bytes) -> None:
        """With an exclusive lock the write-ahead log needs no shared memory, so network disks serve too."""
        self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = self._database.execute("PRAGMA user_version").fetchone()
        require_version(path, found or VERSION, VERSION)
        self._database.executescript(f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA user_version = {VERSION};
            CREATE TABLE IF NOT EXISTS entries
                (key TEXT, chunk INTEGER, bytes BLOB, PRIMARY KEY (key, chunk));
        """)
        if self.get("code") != code:
            self._database.execute("DELETE FROM entries")
            self.put("code", code)
