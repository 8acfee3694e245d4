import html
import re

from click.testing import CliRunner
from markdown_it import MarkdownIt

from harness.cli import tightness
from harness.errors import printable
from harness.report.comment import comment
from harness.report.comparison import compare
from harness.report.rows import read
from harness.results import save
from tests.report.made import HOSTILE, results, solve, verdict


def text_of(old, new):
    return comment(read(old), read(new), compare(old, new))


def test_the_comment_gives_regressions_and_each_solver_before_and_after(tmp_path):
    verdicts, file = [verdict("a"), verdict("b")], tmp_path / "comment.md"
    save(results(verdicts, [solve("a"), solve("b"), solve("dropped", seconds=50.0)]), tmp_path / "old")
    save(results(verdicts, [solve("a", seconds=60.0), solve("b", status="wrong")]), tmp_path / "new")

    def exit_code(*folders):
        arguments = ["compare", *(str(tmp_path / name) for name in folders), "--markdown", str(file)]
        return CliRunner().invoke(tightness, arguments).exit_code

    assert exit_code("old", "old") == 0 and "No regression" in file.read_text()
    assert exit_code("old", "new") == 1 and "2 regressions" in file.read_text()
    assert "<code>scs</code> | 2 | 2 → 1 | 3e-12 | 0.1 → 60 |" in file.read_text()
    file.write_text("mine")
    assert exit_code("old", "old") != 0 and file.read_text() == "mine"


def test_names_and_messages_stay_text():
    names = [*HOSTILE, "@everyone #1", "![x](https://a.org/b.png)", "</code><img>", "a\\|b", ":smile:"]
    old, new = (
        results([], [solve(name, name, status=status, message=name) for name in names], name=names[1])
        for status in ("solved", "failed")
    )
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text_of(old, new))
    tags = {"h3", "p", "ul", "li", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) == tags
    literals = [html.unescape(text) for text in re.findall(r"<code>(.*?)</code>", page)]
    assert set(map(printable, names)) <= set(literals)
    assert "@" not in re.sub(r"<code>.*?</code>", "", page)


def test_a_comment_on_any_run_fits_githubs_limit():
    names = [f"{number}{'<' * 200}" for number in range(300)]
    old, new = (
        results([], [solve(name, name, status=status, message=name) for name in names])
        for status in ("solved", "failed")
    )
    text = text_of(old, new)
    assert len(text.encode()) < 65_536 and "300 regressions" in text and "more" in text
