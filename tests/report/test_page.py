"""The web page, in a real browser."""

import shutil
from contextlib import contextmanager
from dataclasses import replace

import pytest

from harness.report.contents import Contents
from harness.report.figures.charts import Chart
from harness.report.page import page_renderer
from harness.report.rows import read
from tests.report.made import HOSTILE, results, solve, verdict

playwright = pytest.importorskip("playwright.sync_api")

DESKTOP = {"width": 1280, "height": 800}
SWEPT = [f"separation={value}" for value in ("0.1", "0.4", "0.05", "1.25", "1", "10", "1e-06", "-2")]
ON_PAPER = """() => ({
  clipped: [...document.querySelectorAll("main td")]
    .filter((td) => td.getBoundingClientRect().right > document.body.getBoundingClientRect().right + 1)
    .map((td) => td.textContent),
  buttons: document.querySelectorAll("th button").length,  // they are blank where the heading repeats
  tables: Object.fromEntries([...document.querySelectorAll(".table")].map((table) => {
    const notice = table.querySelector(".cut");
    const rows = table.querySelectorAll("tbody tr").length;
    return [table.ariaLabel, [rows, notice.offsetHeight ? notice.textContent : ""]];
  })),
})"""
LINES_OF_A_NUMBER = """(caption) => {
  const texts = document.createTreeWalker(caption, NodeFilter.SHOW_TEXT), range = new Range();
  while (!texts.nextNode().data.includes("1e-6"));
  const start = texts.currentNode.data.indexOf("1e-6");
  range.setStart(texts.currentNode, start);
  range.setEnd(texts.currentNode, start + 4);
  return [...Array(400).keys()].map((more) => {
    caption.style.width = `${80 + more}px`;
    return range.getClientRects().length;
  });
}"""


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        pytest.skip("no Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, folder):
    """Open a report offline; afterwards, require that it raised no error and asked for nothing else."""
    context = browser.new_context(offline=True, viewport=DESKTOP)
    page = context.new_page()
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "report.html").as_uri())
    yield page
    context.close()
    assert errors == []
    assert all(url.startswith(("data:", folder.as_uri())) for url in requests)


@pytest.fixture(scope="module")
def large_page(browser, tmp_path_factory):
    """20,000 solves, with many measures. Its figures are beside the point."""
    errors = {7: 2e-3, 8: 9e-5, 9: None, 19_999: 1e-15}
    solves = [
        solve(f"run{index // 10}", f"s{index % 10}", error=errors.get(index, 3e-12))
        for index in range(20_000)
    ]
    solves[0] |= {f"a_long_measure_{number}": 7.55e25 for number in range(30)}
    solves[1] |= {"status": "suboptimal", "claimed": "", "message": "why"}
    verdicts = [verdict(name, lower=-7.5512345678e25, upper=-7.5512345677e25) for name in SWEPT]
    verdicts += [verdict(f"{'long-name-' * 6}{index}") for index in range(30)]
    document = Contents(read(results(verdicts, solves))).document()
    sections = {
        title: [block for block in blocks if not isinstance(block, Chart)]
        for title, blocks in document.sections.items()
    }
    folder = tmp_path_factory.mktemp("large")
    text = page_renderer()(replace(document, sections=sections), {}, {})
    (folder / "report.html").write_text(text, encoding="utf-8")
    (folder / "other.html").touch()
    with opened(browser, folder) as page:
        yield page


@pytest.fixture
def page(large_page):
    yield large_page
    large_page.set_viewport_size(DESKTOP)
    large_page.evaluate(
        "tables.forEach(table => table.box?.value && (table.box.value = '', table.change({query: ''})))"
    )


def table_of(page, title):
    return page.locator(f".table[aria-label='{title}']")


def column(table, title):
    index = table.locator("th").all_text_contents().index(title) + 1
    return table.locator(f"td:nth-child({index})").all_text_contents()


def sort(table, title):
    table.locator("th").get_by_text(title, exact=True).press("Enter")


def test_failure_comes_first_names_stay_text_and_the_page_fits_a_phone(browser, hostile_report):
    with opened(browser, hostile_report) as page:
        assert page.locator(".gate").bounding_box()["y"] < 150
        assert page.locator(".gate").text_content().startswith("Failed")
        assert page.locator("h2").all_text_contents()[:3] == ["What failed", "Verdicts", "Proofs"]
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("h1").text_content() == "<b>50%_$x|"
        shown = column(table_of(page, "Every solve"), "Instance")
        assert {name for name in HOSTILE if name.isprintable()} <= set(shown)
        page.set_viewport_size({"width": 360, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        table_of(page, "Every verdict").get_by_text("</script><i>").click()
        playwright.expect(page.locator("dialog h2")).to_have_text("</script><i>")
        assert page.locator("dialog dt:text('What is missing') + dd").text_content() == "</script><i>"
        assert page.locator("b, i").count() == 0


def test_a_name_opens_its_view_and_back_or_escape_closes_it(page):
    assert page.locator("tr").count() < 200
    table = table_of(page, "Every solve")
    table.locator("input").fill("run1234")
    for close in (page.go_back, lambda: page.keyboard.press("Escape")):
        table.locator("td a").first.click()
        playwright.expect(page.locator("dialog h2")).to_have_text("run1234")
        assert sorted(column(page.locator("dialog table").first, "Solve")) == [f"sdp/s{n}" for n in range(10)]
        close()
        playwright.expect(page.locator("dialog")).to_be_hidden()
        page.wait_for_function("!location.hash")


def test_numbers_sort_by_value_inside_names_too_and_blanks_come_last(page):
    verdicts, solves = table_of(page, "Every verdict"), table_of(page, "Every solve")
    verdicts.locator("input").fill("separation")
    sort(verdicts, "Instance")
    assert column(verdicts, "Instance") == sorted(SWEPT, key=lambda name: float(name.split("=")[1]))
    for first in (["1e-15", "3e-12"], ["0.002", "9e-5"]):
        sort(solves, "Error")
        assert column(solves, "Error")[:2] == first
    for _ in range(2):
        sort(solves, "Reason")
        assert column(solves, "Reason")[0] == "why"


def test_the_filter_takes_whole_words_and_numbers_and_survives_back(page):
    verdicts, solves = table_of(page, "Every verdict"), table_of(page, "Every solve")
    for words, count in (("OPTIMAL", "19,999"), ("subopt", "1"), ("run12 s3", "1")):
        solves.locator("input").fill(words)
        assert solves.locator("output").text_content().endswith(f" of {count}")
    verdicts.locator("input").fill("separation=1")
    assert column(verdicts, "Instance") == ["separation=1"]
    page.goto(page.url.replace("report.html", "other.html"))
    page.go_back()
    assert verdicts.locator("input").input_value() == "separation=1"
    assert column(verdicts, "Instance") == ["separation=1"]


def test_a_copied_row_is_one_line(page):
    copied = (
        table_of(page, "Every verdict")
        .locator("table")
        .evaluate("table => { getSelection().selectAllChildren(table); return getSelection().toString() }")
    )
    lines = [line.split("\t") for line in copied.strip().splitlines()]
    assert lines[0][:2] == ["Instance", "Verdict"] and [len(line) for line in lines] == [len(lines[0])] * 26


def test_next_stays_in_its_place_and_keeps_the_focus(page):
    table = table_of(page, "Every verdict")
    button = table.locator("button", has_text="Next")
    button.focus()
    place = button.bounding_box()
    for _ in range(2):
        page.keyboard.press("Enter")
        assert table.locator("output").text_content() == "26 to 38 of 38"
        assert button.bounding_box() == place and button.evaluate("one => one === document.activeElement")


def test_a_phone_shows_each_verdict_and_the_name_never_scrolls_away(page):
    page.set_viewport_size({"width": 390, "height": 800})
    edges = page.evaluate(
        "[...document.querySelectorAll('main td.judgement')].map(td => td.getBoundingClientRect().right)"
    )
    assert edges and max(edges) <= 390
    table = table_of(page, "Every solve")
    assert (
        table.locator(".scroll").evaluate("holder => { holder.scrollLeft = 3000; return holder.scrollLeft }")
        == 3000
    )
    assert 0 <= table.locator("td").first.bounding_box()["x"] < 30
    table.locator(".scroll").evaluate("holder => holder.scrollLeft = 0")


def test_paper_clips_no_cell_and_says_which_rows_it_lacks(page):
    table_of(page, "Every solve").locator("input").fill("run0")
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = ({ON_PAPER})(), {{once: true}})")
    page.pdf(format="A4", page_ranges="1")
    printed = page.evaluate("printed")
    assert printed["clipped"] == [] and printed["buttons"] == 0
    assert printed["tables"]["Every verdict"] == [38, ""]
    assert printed["tables"]["Every instance"] == [
        25,
        "Rows 1 to 25 of 2,038. All are in tables/instances.csv.",
    ]
    assert printed["tables"]["Every solve"] == [10, "Rows 1 to 10 of 10 that match “run0”, of 20,000 in all."]


def test_code_is_set_as_code_and_no_line_ends_inside_a_number(browser, gated_report):
    with opened(browser, gated_report) as page:
        assert table_of(page, "Regressions").locator("code").text_content() == "optimal_inaccurate"
        assert "`" not in page.locator("main").inner_text()
        lines = table_of(page, "Verdicts by problem").locator(".caption").evaluate(LINES_OF_A_NUMBER)
        assert set(lines) == {1}
