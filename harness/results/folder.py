"""The one writer of a run's folder.

A manifest lists our files with their hashes. Any other file, or one whose hash has changed, is the user's,
and is never replaced or deleted.

New outputs are written to a staging directory, and renaming that directory commits them all at once. Then
the old files are removed, verdicts.csv first, and the new ones moved in, verdicts.csv last. So old and new
never lie side by side, and if the process dies in between, the next reader or writer completes the move.
"""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.results.layout import VERDICTS, recognised

FORMAT, VERSION = "tightness-run", 1
MANIFEST = ".tightness-files.json"
PRIVATE = ".store"
LOCK, STAGED, COMMITTED = f"{PRIVATE}/lock", f"{PRIVATE}/staged", f"{PRIVATE}/committed"
DATABASE = f"{PRIVATE}/results.sqlite"
LAST_MANIFEST = f"{PRIVATE}/{MANIFEST}"  # `git checkout` changes the manifest, but not the files it ignores
OUTGOING = ".outgoing.json"  # in a commit: the old files that are still to be removed
MOST_NAMED = 12  # files of one directory, in a refusal
SETTLE_SECONDS = 60  # how long a reader waits for a commit that is under way

Hashes = Mapping[str, str]  # by a file's name within the folder


class Folder:
    """A folder held by `claimed`. Whatever is put in `staging` appears in it at `commit`, or never."""

    def __init__(self, path: Path) -> None:
        self.path, self.staging = path, path / STAGED
        self.ours: Hashes = {}
        self._kept: dict[str, str] = {}
        self._hashes: dict[object, str] = {}

    def write(self, files: Mapping[str, str | bytes]) -> None:
        for name, content in files.items():
            write_file(self.staging / name, content)

    def staged(self, names: Iterable[str]) -> Hashes:
        return {name: self._hash(f"{STAGED}/{name}") for name in names}

    def keep(self, files: Hashes) -> bool:
        """Carry these files over the next commit, if all of them are still there, unchanged."""
        if intact := all(self.ours.get(name) == files[name] and self._is_ours(name) for name in files):
            self._kept.update(files)
        return intact

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse to go on if any of these files is the user's. Name them all, so that one cure is enough."""
        present = sorted(name for name in names if os.path.lexists(f"{self.path}/{name}"))
        if not (theirs := [name for name in present if not self._is_ours(name)]):
            return
        cause = "has been edited" if theirs[0] in self.ours else "is not the harness's own"
        others = f", and likewise {_listed(theirs[1:])}" if theirs[1:] else ""
        cure = f"move or delete it{others}, or choose another --out"
        raise InputError(f"{self.path / theirs[0]} would be overwritten, but it {cause}; {cure}")

    def commit(self, outdated: tuple[str, ...]) -> None:
        """Publish the staged files, and remove those of ours whose names start with one of `outdated`.

        This is the last thing to do with a claim.
        """
        staged = self.staged(_files_below(self.staging))
        staying = {name: old for name, old in self.ours.items() if not name.startswith(outdated)} | self._kept
        outgoing = {name: old for name, old in self.ours.items() if name in staged or name not in staying}
        self._make_room(staged, outgoing)
        manifest = document({"files": dict(sorted({**staying, **staged}.items()))}, indent=1)
        self.write({OUTGOING: document({"files": outgoing}), MANIFEST: manifest})
        if (self.path / DATABASE).exists():  # a folder without a store is left without PRIVATE
            self.write({LAST_MANIFEST: manifest})
        self.staging.rename(self.path / COMMITTED)
        self._recover()

    def _open(self, outputs: tuple[str, ...]) -> None:
        self._recover()
        if os.path.lexists(self.path / MANIFEST):
            listed = _read_hashes(self.path / MANIFEST)
        else:
            listed = {name: self._hash(name) for name in recognised(self.path)}
        last = _read_hashes(self.path / LAST_MANIFEST) if (self.path / LAST_MANIFEST).exists() else {}
        unchanged = {name: old for name, old in last.items() if listed.get(name) != old == self._hash(name)}
        self.ours = {name: old for name, old in {**listed, **unchanged}.items() if ".." not in name}
        names = {name for name in (*outputs, *self.ours) if name.startswith(outputs)}
        directories = {name for name in names if name.endswith("/") and (self.path / name).is_dir()}
        self.require_free(name.rstrip("/") for name in names - directories)
        self.staging.mkdir()

    def _recover(self) -> None:
        """Discard what is only staged, and carry out what is committed. This may be cut short and redone."""
        shutil.rmtree(self.staging, ignore_errors=True)
        if not (committed := self.path / COMMITTED).exists():
            return
        self.ours = outgoing = _read_hashes(committed / OUTGOING) if (committed / OUTGOING).exists() else {}
        incoming = _files_below(committed) - {OUTGOING}
        self._make_room(incoming - {MANIFEST, LAST_MANIFEST}, outgoing)
        for name in sorted(outgoing, key=lambda name: name != VERDICTS):
            if self._is_ours(name):
                os.unlink(f"{self.path}/{name}")
        (committed / OUTGOING).unlink(missing_ok=True)
        for name in sorted(incoming, key=lambda name: name == VERDICTS):
            os.replace(f"{committed}/{name}", f"{self.path}/{name}")
        _remove_if_empty(*self._parents(outgoing))
        shutil.rmtree(committed)

    def _make_room(self, incoming: Collection[str], outgoing: Hashes) -> None:
        """Raise whatever would stop the files from being moved, or lead outside the folder."""
        self.require_free(incoming)
        for parent in self._parents([*incoming, *outgoing]):
            if not parent.resolve().is_relative_to(self.path.resolve()):
                raise InputError(f"{parent} leads out of the folder; choose another --out")
            parent.mkdir(parents=True, exist_ok=True)
            if not os.access(parent, os.W_OK):
                raise PermissionError(f"{parent} is read-only")
            if parent.stat().st_dev != (self.path / PRIVATE).stat().st_dev:
                raise InputError(f"{parent} and {self.path / PRIVATE} must be on one disk; move one of them")

    def _parents(self, names: Iterable[str]) -> list[Path]:
        """Return the directories that hold these files, the inner ones first."""
        return [self.path / parent for parent in sorted(set(map(os.path.dirname, names)), reverse=True)]

    def _is_ours(self, name: str) -> bool:
        return "" != self._hash(name) == self.ours.get(name)

    def _hash(self, name: str) -> str:
        """Return "" for anything but a regular file. Line ends do not count, since git may convert them."""
        path = f"{self.path}/{name}"
        if (stamp := _stamp(path)) is None:
            return ""
        if (name, stamp) not in self._hashes:
            with open(path, "rb", buffering=0) as file:
                if name.endswith(".npy"):  # may be large
                    state = hashlib.file_digest(file, "sha256")
                else:
                    state = hashlib.sha256(file.read().replace(b"\r\n", b"\n"))
            self._hashes[name, stamp] = state.hexdigest()
        return self._hashes[name, stamp]


@contextmanager
def claimed(path: Path, outputs: tuple[str, ...] = ()) -> Iterator[Folder]:
    """Hold a folder against other writers. Refuse at once if a file of the user's is among the `outputs`."""
    with _locked(path, seconds=0):
        folder = Folder(path)
        try:
            folder._open(outputs)
            yield folder
        finally:
            folder._recover()


def settle(path: Path) -> None:
    """Wait for a commit that is under way in a folder, or complete one that was interrupted."""
    if os.path.exists(path / COMMITTED):
        with _locked(path, SETTLE_SECONDS):
            Folder(path)._recover()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Make sure that all that the block reads from a folder belongs to one run."""
    settle(path)
    before = _stamp(path / VERDICTS)
    try:
        yield
    finally:
        if _stamp(path / VERDICTS) != before:
            raise InputError(f"{path}: another run replaced it while it was being read; try again")


@contextmanager
def _locked(path: Path, seconds: float) -> Iterator[None]:
    """Turn trouble with the disk into a message, and leave no trace in a folder that got no output."""
    from filelock import FileLock, Timeout

    if os.path.isfile(path):
        raise InputError(f"{path}: this is a file, but results need a folder; choose another --out", "out")
    created = [each for each in (path, *path.parents) if not os.path.exists(each)]
    try:
        with ExitStack() as stack:
            stack.callback(_remove_if_empty, path / PRIVATE, *created)
            (path / PRIVATE).mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path / LOCK, timeout=seconds))
            if os.name == "posix":  # Windows cannot remove an open file, and there the lock removes its own
                stack.callback((path / LOCK).unlink, missing_ok=True)
            yield
    except Timeout:
        raise InputError(f"{path}: another run is using this folder; wait, or choose another --out") from None
    except OSError as error:
        cure = "once that is mended, the same command finishes what is missing"
        raise InputError(f"{path}: cannot go on: {error}; {cure}") from error


def write_file(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


def document(content: Mapping[str, Any], indent: int | None = None) -> str:
    """Return the text of one of a run's JSON files. Arrays become lists."""
    whole = {"format": FORMAT, "version": VERSION, **content}
    return json.dumps(whole, indent=indent, default=lambda array: array.tolist()) + "\n"


def read_document(path: Path) -> dict[str, Any]:
    """Undo `document`, once the file's format and version are known to suit."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as JSON: {error}; restore it, or delete it") from error
    if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
        raise InputError(f"{path}: not written by tightness-harness; its `format` is not `{FORMAT}`")
    require_version(path, content.pop("version", None), VERSION)
    return content


def require_version(path: Path, found: object, known: int) -> None:
    if found != known:
        cause = f"format version {found}, but this release reads version {known}"
        raise InputError(f"{path}: {cause}; upgrade tightness-harness")


def _listed(names: Iterable[str]) -> str:
    """Where a directory holds many of them, count them."""
    words = []
    for top, group in groupby(names, key=lambda name: name.partition("/")[0]):
        inside = list(group)
        words += inside if len(inside) <= MOST_NAMED else [f"{len(inside):,} more files in {top}/"]
    return ", ".join(words)


def _read_hashes(path: Path) -> Hashes:
    if not isinstance(files := read_document(path).get("files"), dict):
        raise InputError(f"{path}: it has no list of `files`; restore it, or delete it")
    return files


def _stamp(path: str | Path) -> object:
    """Return what changes whenever a regular file does, or None if there is no such file."""
    try:
        status = os.lstat(path)
    except (OSError, ValueError):
        return None
    is_regular = stat.S_ISREG(status.st_mode)
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_regular else None


def _files_below(folder: Path) -> set[str]:
    start = len(str(folder)) + 1
    paths = (f"{parent}/{name}" for parent, _, names in os.walk(folder) for name in names)
    return {path[start:].replace(os.sep, "/") for path in paths}


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
