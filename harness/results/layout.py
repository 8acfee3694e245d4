"""The names of a run's files, and how to recognise them in a folder that has no manifest."""

import posixpath
import re
from fnmatch import fnmatchcase
from pathlib import Path

VERDICTS, SOLVES, INFO, EXHIBITS = "verdicts.csv", "solves.csv", "run.json", "exhibits.json"
CERTIFICATES, SOLUTION, UNPROVED = "certificates", "solution", "unproved"
RESOLVED, COUNTEREXAMPLE = "suite.resolved.yaml", "counterexample.yaml"
LEDGERS = (".report-files", f"{CERTIFICATES}/.written", f"{SOLUTION}/.written")  # from release 0.1.0

# Groups of outputs, by the start of their names. Whole names can be checked before any work is done.
ROWS = (VERDICTS, SOLVES, INFO, EXHIBITS, f"{CERTIFICATES}/", f"{UNPROVED}/")
REPORT = (
    "report.html", "report.md", "report.tex", "tables/", "figures/",
    "tables/verdicts.tex", "tables/cases.tex", "tables/brackets.tex", "tables/solvers.tex",
    "tables/accuracy.tex", "tables/measures.tex", "tables/environment.tex",
    "figures/certified-gaps.png", "figures/certified-gaps.pdf", LEDGERS[0],
)  # fmt: skip
RUN = (*ROWS, *REPORT, RESOLVED, f"{SOLUTION}/")  # a counterexample is a suite, and no run outdates it

# What the text of each kind of file matches, as the harness writes it.
SIGNATURES = {
    **dict.fromkeys((VERDICTS, SOLVES), r"instance,case,problem,relaxation,repeat,"),
    f"{SOLUTION}/*.csv": r"[^\n]*,",
    "tables/*.csv": r"[A-Z][\w ()]*,",
    "*.json": r'\{\s*"format": ?"tightness-(run|certificate)"',
    RESOLVED: r"name: ",
    COUNTEREXAMPLE: r"# Written by `tightness search`",
    "report.html": r"<!DOCTYPE html>.*: tightness report</title>.*</html>\s*\Z",
    "report.md": r"# .*\n### Machine and software\n(\n|[|[-][^\n]*\n)*\Z",
    "report.tex": r"\\documentclass.*\\input\{tables/environment\}.*\\end\{document\}\s*\Z",
    "tables/*.tex": r"\\begin\{table\}\[htbp\].*\\label\{tab:[a-z-]+\}.*\\end\{table\}\s*\Z",
}
WRITING_SECONDS = 60  # a file changed this long after the last run or report has been edited


def recognised(folder: Path) -> set[str]:
    """Return the harness's files in a folder of release 0.1.0, or in a copy that lost its manifest.

    Such a file is named by a ledger or by another of them, looks as it should, and was not changed later.
    """

    def text(name: str) -> str:
        path = folder / name
        return path.read_text("utf-8", "replace") if path.is_file() else ""

    def is_signed(name: str) -> bool:
        signatures = (signature for kind, signature in SIGNATURES.items() if fnmatchcase(name, kind))
        return all(re.match(signature, text(name), re.DOTALL) for signature in signatures)

    names = {"report.html", "report.md", "report.tex", COUNTEREXAMPLE, *LEDGERS}
    for ledger in LEDGERS:
        names |= {posixpath.join(posixpath.dirname(ledger), line) for line in text(ledger).splitlines()}
    if is_signed("report.md"):
        figures = re.findall(r"\]\((figures/[a-z0-9-]+)\.png\)", text("report.md"))
        names |= {figure + suffix for figure in figures for suffix in (".png", ".pdf")}
    if is_signed("report.tex"):
        tables = re.findall(r"\\input\{(tables/[a-z-]+)\}", text("report.tex"))
        names |= {table + suffix for table in tables for suffix in (".tex", ".csv")}
    if is_signed(INFO):
        names |= {VERDICTS, SOLVES, INFO, EXHIBITS, RESOLVED}
        for name in re.findall(r"[A-Za-z0-9-]+-[0-9a-f]{12}\.json", text(VERDICTS)):
            certificate = text(f"{CERTIFICATES}/{name}")
            names |= {f"{SOLUTION}/{table}" for table in re.findall(r'"(\w+\.csv)": ?"', certificate)}
            arrays = re.findall(r'"sha256": ?"([0-9a-f]{64})"', certificate)
            names |= {f"{CERTIFICATES}/{name}", *(f"{CERTIFICATES}/arrays/{array}.npy" for array in arrays)}
    times = {name: (folder / name).stat().st_mtime for name in names if (folder / name).is_file()}
    written = max(times.get(name, 0) for name in (INFO, *LEDGERS))
    return {name for name, time in times.items() if time <= written + WRITING_SECONDS and is_signed(name)}
