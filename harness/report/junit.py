"""A run as JUnit XML. It holds a failure exactly when the run, or its comparison, exits 1."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.proof.evidence import Status
from harness.report.comparison import Comparison
from harness.report.document import printable
from harness.report.findings import gap_of, misses_expectation
from harness.report.rows import Row, is_number, read, solve_name, verdict_name
from harness.results import Results
from harness.results.folder import replace_file, require_replaceable

OPENING = re.compile(  # of the files written here, and of no other tool's
    rb'<\?xml [^>]*>\s*<testsuites name="[^>]*>\s*<testsuite name="(verdicts|baseline)" tests="\d+" failures='
)


def require_junit_path(path: Path) -> None:
    require_replaceable(path, OPENING)


def write_junit(results: Results, path: Path, comparison: Comparison | None = None) -> None:
    """Write a test for each verdict, each solve and each regression, and one for the run as a whole."""
    run = read(results)
    suites = [
        _suite("verdicts", map(_verdict_test, run.verdicts)),
        _suite("solves", (_solve_test(row, run.info.fail_on) for row in run.solves)),
        _suite("run", [_test("run", "every check holds", "failure", *run.info.failures)]),
    ]
    _write(path, run.info.name, suites if comparison is None else [*suites, _baseline_suite(comparison)])


def write_comparison_junit(comparison: Comparison, path: Path) -> None:
    _write(path, "comparison", [_baseline_suite(comparison)])


def _baseline_suite(comparison: Comparison) -> Element:
    tests = [_test("baseline", change.subject, "failure", change.text) for change in comparison.regressions]
    return _suite("baseline", tests or [_test("baseline", "no regression")])


def _write(path: Path, name: str, suites: list[Element]) -> None:
    root = _counted("testsuites", name, [test for suite in suites for test in suite])
    root.extend(suites)
    indent(root)
    text = tostring(root, encoding="unicode")
    replace_file(path, f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n', OPENING)


def _verdict_test(row: Row) -> Element:
    found = f"verdict {row['verdict']}, expected {row['expect']}"
    if gap := gap_of(row):
        found += f"; gap at most {gap}"
    reasons = filter(None, (found, row["message"])) if misses_expectation(row) else ()
    return _test(f"verdicts.{row['problem']}", verdict_name(row), "failure", *reasons)


def _solve_test(row: Row, fail_on: Collection[str]) -> Element:
    status = row["status"]
    reason = f"{status}: {row['message']}"
    outcome = "failure" if status in fail_on else "skipped" if status == Status.SKIPPED else ""
    test = _test(f"solves.{row['problem']}", solve_name(row), outcome, *([reason] if outcome else []))
    if not outcome and status != Status.SOLVED:
        SubElement(test, "system-out").text = printable(reason)
    if is_number(row["seconds"]):
        test.set("time", f"{row['seconds']:.6f}")
    return test


def _test(group: str, name: str, outcome: str = "", *reasons: str) -> Element:
    """The test passes unless there are reasons for the `outcome`."""
    test = Element("testcase", classname=printable(group), name=printable(name))
    if reasons:
        SubElement(test, outcome, message=printable(reasons[0])).text = "\n".join(map(printable, reasons))
    return test


def _suite(name: str, tests: Iterable[Element]) -> Element:
    listed = list(tests)
    suite = _counted("testsuite", name, listed)
    suite.extend(listed)
    return suite


def _counted(tag: str, name: str, tests: list[Element]) -> Element:
    failures, skipped = (
        str(sum(test.find(kind) is not None for test in tests)) for kind in ("failure", "skipped")
    )
    seconds = f"{sum(float(test.get('time', 0)) for test in tests):.6f}"
    counts = {"tests": str(len(tests)), "failures": failures, "errors": "0", "skipped": skipped}
    return Element(tag, {"name": printable(name), **counts, "time": seconds})
