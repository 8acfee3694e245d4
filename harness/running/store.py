"""What a run resumes from: bytes by key in SQLite, each committed as soon as it is known."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path

from harness.errors import InputError
from harness.results.folder import DATABASE, LAST_MANIFEST, Folder, require_version

VERSION = 1
CHUNK_BYTES = 1 << 26  # SQLite refuses a value of a gigabyte
HASH_BYTES = 32  # each chunk starts with the hash of the whole value


class Store:
    """Each entry is stored with its hash, and one that is damaged counts as missing.

    The key `owner/name` belongs to the entry `owner`, as a solve does to its data, and is dropped with it.
    """

    def __init__(self, path: Path, code: str) -> None:
        self._path = path
        self._prefix = sha256(code.encode()).hexdigest()[:16]  # entries of other code are never served
        self._used: set[str] = set()
        self._depth = 0
        self._database = _connect(path)

    def get(self, key: str) -> bytes | None:
        query = "SELECT CAST(bytes AS BLOB) FROM entries WHERE key = ? ORDER BY chunk"
        chunks = [
            memoryview(chunk or b"") for (chunk,) in self._database.execute(query, (self._prefix + key,))
        ]
        value = b"".join(chunk[HASH_BYTES:] for chunk in chunks)
        if not chunks or chunks[0][:HASH_BYTES] != sha256(value).digest():
            return None
        self._used.add(self._prefix + key)
        return value

    def __getitem__(self, key: str) -> bytes:
        if (value := self.get(key)) is None:
            raise sqlite3.DatabaseError(f"the entry {key} is missing")
        return value

    def __contains__(self, key: str) -> bool:
        return self._prefix + key in self._used or self.get(key) is not None

    def put(self, key: str, value: bytes) -> None:
        key, whole, digest = self._prefix + key, memoryview(value), sha256(value).digest()
        starts = range(0, len(value), CHUNK_BYTES)
        rows = ((key, start, digest + whole[start : start + CHUNK_BYTES]) for start in starts)
        with self.transaction():
            self._database.execute("DELETE FROM entries WHERE key = ?", (key,))
            self._database.executemany("INSERT INTO entries VALUES (?, ?, ?)", rows)
        self._used.add(key)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit the block's entries together, even if it fails: one that is cut short lacks its hash."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not self._depth:
                self._database.commit()

    def move(self, folder: Folder) -> None:
        """Take the place of the folder's store, unless this is that store."""
        if self._path != (path := folder.path / DATABASE):
            self.close()
            remove_store(folder)
            self._path = self._path.rename(path)
            self._database = _connect(path)

    def drop_unused(self) -> None:
        """Erase every entry whose owner was neither read nor written since the store was opened."""
        keys = self._database.execute("SELECT DISTINCT CAST(key AS BLOB) FROM entries").fetchall()
        used = {key.encode() for key in self._used}
        unused = [(key,) for (key,) in keys if key.partition(b"/")[0] not in used]
        with self._database:
            self._database.executemany("DELETE FROM entries WHERE key = CAST(? AS TEXT)", unused)
        if self._database.execute("PRAGMA freelist_count").fetchone() != (0,):  # made without auto_vacuum
            self._database.executescript("PRAGMA auto_vacuum = FULL; VACUUM")

    def close(self) -> None:
        self._database.close()


@contextmanager
def open_store(folder: Folder, code: str, *, fresh: bool = False) -> Iterator[Store]:
    """A new store starts in the staging directory, so a run that is refused before `move` loses nothing."""
    path = folder.path / DATABASE
    start = folder.staging / path.name if fresh or not path.exists() else path
    try:
        with closing(Store(start, code)) as store:
            yield store
    except sqlite3.OperationalError as error:
        raise OSError(f"{DATABASE}: {error}") from error
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: damaged ({error}); start anew with --fresh") from error


def remove_store(folder: Folder) -> None:
    for name in (DATABASE, f"{DATABASE}-wal", f"{DATABASE}-journal", LAST_MANIFEST):
        (folder.path / name).unlink(missing_ok=True)


def _connect(path: Path) -> sqlite3.Connection:
    """With an exclusive lock the write-ahead log needs no shared memory, so network disks serve too."""
    database = sqlite3.connect(path)
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = database.execute("PRAGMA user_version").fetchone()
        require_version(path, found or VERSION, VERSION)
        database.executescript(f"""
            PRAGMA auto_vacuum = FULL;
            PRAGMA secure_delete = ON;
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            PRAGMA user_version = {VERSION};
            CREATE TABLE IF NOT EXISTS entries
                (key TEXT, chunk INTEGER, bytes BLOB, PRIMARY KEY (key, chunk));
        """)
    except BaseException:
        database.close()
        raise
    return database
