"""A run as JUnit XML. It holds a failure exactly when the run, or its comparison, exits 1."""

import re
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from harness.errors import printable
from harness.proof.evidence import Status
from harness.report.comparison import Comparison
from harness.report.findings import misses_expectation
from harness.report.numbers import gap_of
from harness.report.rows import Row, is_number, read, solve_name, verdict_name
from harness.report.standalone import require_replaceable, write_standalone
from harness.results import Results

OPENING = re.compile(  # of the files written here, and of no other tool's
    rb'<\?xml [^>]*>\s*<testsuites name="[^>]*>\s*<testsuite name="(verdicts|baseline)" tests="\d+" failures='
)


def require_junit_path(path: Path) -> None:
    require_replaceable(path, OPENING)


def write_junit(results: Results | None, path: Path, comparison: Comparison | None = None) -> None:
    """Write a test for each verdict, each solve and each regression, and one for the run as a whole."""
    name, suites = "comparison", {}
    if results is not None:
        run = read(results)
        name = run.info.name
        suites["verdicts"] = [_verdict_test(row) for row in run.verdicts]
        suites["solves"] = [_solve_test(row, run.info.fail_on) for row in run.solves]
        suites["run"] = [_test("run", "every check holds", "failure", *run.info.failures)]
    if comparison is not None:
        tests = [_test("baseline", each.subject, "failure", each.text) for each in comparison.regressions]
        suites["baseline"] = tests or [_test("baseline", "no regression")]
    root = _counted("testsuites", name, [_counted("testsuite", *suite) for suite in suites.items()])
    indent(root)
    write_standalone(path, tostring(root, "UTF-8", xml_declaration=True), OPENING)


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


def _counted(tag: str, name: str, children: list[Element]) -> Element:
    group = Element(tag, name=printable(name))
    group.extend(children)
    for count, kind in {
        "tests": "testcase",
        "failures": "failure",
        "errors": "error",
        "skipped": "skipped",
    }.items():
        group.set(count, str(len(group.findall(f".//{kind}"))))
    group.set("time", f"{sum(float(child.get('time', 0)) for child in children):.6f}")
    return group
