"""The web page, in a real browser."""

import shutil

import pytest

from harness.report import write_report
from tests.report.made import HOSTILE, results, solve, verdict

playwright = pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("no Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser):
    """Open a report offline; afterwards, require that it raised no error and asked for nothing else."""
    context = browser.new_context(offline=True)
    page = context.new_page()
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    def open_report(folder, width=1280):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto((folder / "report.html").as_uri())
        return page

    yield open_report
    context.close()
    assert errors == []
    assert all(url.startswith("data:") or url.endswith("/report.html") for url in requests)


def column(table, title):
    index = table.locator("th").all_text_contents().index(title) + 1
    return table.locator(f"td:nth-child({index})").all_text_contents()


@pytest.mark.parametrize("width", [1280, 360])
def test_the_verdict_comes_first_and_the_page_fits_the_window(opened, hostile_report, width):
    page = opened(hostile_report, width)
    assert page.locator(".headline").bounding_box()["y"] < 150
    assert page.locator("h2").all_text_contents()[:3] == ["Verdict", "What failed", "Solvers"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5


def test_names_stay_text(opened, hostile_report):
    page = opened(hostile_report)
    assert page.locator("b, i").count() == 0
    assert page.locator("h1").text_content() == "<b>50%_$x|"
    shown = column(page.get_by_role("group", name="Every solve"), "Instance")
    assert {name for name in HOSTILE if name.isprintable()} <= set(shown)


def test_20000_solves_can_be_sorted_filtered_and_paged(opened, tmp_path):
    errors = {7: 2e-3, 8: 9e-5, 9: None, 19_999: 1e-15}
    solves = [solve(f"run{index}", error=errors.get(index, 3e-12)) for index in range(20_000)]
    write_report(results([verdict("run0")], solves), tmp_path)
    page = opened(tmp_path)
    table = page.get_by_role("group", name="Every solve")
    assert page.locator("tr").count() < 100
    table.get_by_role("button", name="Error", exact=True).click()
    assert column(table, "Instance")[0] == "run19999"
    table.get_by_role("button", name="Error", exact=True).click()
    assert column(table, "Error")[:3] == ["0.002", "9e-5", "3e-12"]
    table.get_by_role("button", name="Next").click()
    assert table.locator("output").text_content() == "26 to 50 of 20,000"
    table.get_by_role("searchbox").fill("SCS run12345")
    assert column(table, "Instance") == ["run12345"]
