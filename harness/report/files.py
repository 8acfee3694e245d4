"""The list of a report's files, by which the next report removes them and spares those of the user."""

import re
from collections.abc import Iterable
from pathlib import Path

LISTING = ".report-files"
OWN_NAME = re.compile(r"report\.(html|md|tex)|tables/[a-z0-9-]+\.tex|figures/[a-z0-9-]+\.(png|pdf)")
LONGEST_STEM = 60


def record(folder: Path, names: Iterable[str]) -> None:
    (folder / LISTING).write_text("".join(f"{name}\n" for name in names), encoding="utf-8")


def remove_report(folder: Path) -> None:
    """Delete what an earlier report wrote in `folder`, and nothing else."""
    listing = folder / LISTING
    if not listing.is_file():
        return
    for name in listing.read_text(encoding="utf-8", errors="replace").splitlines():
        if OWN_NAME.fullmatch(name):
            (folder / name).unlink(missing_ok=True)
    listing.unlink()


def stem(name: str, taken: set[str]) -> str:
    """Return a file name that suits every file system and LaTeX, and add it to those `taken`."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower())[:LONGEST_STEM].strip("-") or "figure"
    chosen, number = plain, 1
    while chosen in taken:
        number += 1
        chosen = f"{plain}-{number}"
    taken.add(chosen)
    return chosen
