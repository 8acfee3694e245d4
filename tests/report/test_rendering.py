import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from harness.report import latex
from harness.report.contents import Contents
from harness.report.document import Bullets, Document, Gate, GateResult, ReportTable
from harness.report.figures.charts import Axis, Chart, Mark, Plot, Series
from harness.report.figures.process import DrawingProcess
from harness.report.markdown import markdown
from harness.report.rows import read
from tests.report.made import HOSTILE, results, solve, verdict

PLAIN = [name for name in HOSTILE if name.isprintable()]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


def texts_of(source):
    """Return every piece of inline Markdown that is nothing but text."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    inline = [token.children for token in tokens if token.type == "inline"]
    return [
        "".join(part.content for part in parts)
        for parts in inline
        if all(part.type == "text" for part in parts)
    ]


def compiled(folder, name):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", name]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert ended.returncode == 0, ended.stdout
    return ended.stdout


def test_every_figure_is_a_picture_and_a_pdf_without_type_3_fonts(hostile_report):
    pictures = sorted((hostile_report / "figures").glob("*.png"))
    expected = ["a", "accuracy-against-time", "certified-gaps", "performance-profile", "time-against-size"]
    assert [path.stem for path in pictures] == expected
    for path in pictures:
        assert Image.open(path).convert("L").getextrema()[0] < 100
        pdf = path.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf


def test_names_stay_text_in_markdown(hostile_report):
    texts = texts_of((hostile_report / "report.md").read_text(encoding="utf-8"))
    assert all(texts.count(name) >= 5 for name in PLAIN)


def test_a_message_starts_no_list_link_or_heading():
    items = ["- a", "2024. b", "+ c", "# d", "> e", "---", "    code", "[a](b)", "~~f~~", "&amp;"]
    source = markdown(Document("t", Gate(GateResult.PASSED, "r"), "h", "o", {"s": [Bullets(items)]}), {})
    assert texts_of(source)[-len(items) :] == [item.strip() for item in items]


@needs_latex
def test_the_latex_compiles_and_a_table_needs_only_booktabs(hostile_report, tmp_path):
    copy = shutil.copytree(hostile_report, tmp_path / "copy")
    assert "Overfull" not in compiled(copy, "report.tex")
    every_letter = latex.escaped("".join(map(chr, range(0x500))))
    inputs = "".join(f"\\input{{tables/{path.stem}}}" for path in (copy / "tables").iterdir())
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + inputs + every_letter
    (copy / "paper.tex").write_text(paper + r"\end{document}", encoding="ascii")
    compiled(copy, "paper.tex")


@needs_latex
def test_no_number_of_a_wide_table_runs_off_the_page(tmp_path):
    header = ["Instance", *(f"Column {number}" for number in range(12))]
    wide = ReportTable("wide", "", "", header, [["enumeration/enumeration", *["-7.5512345678e25"] * 12]])
    document = Document("t", Gate(GateResult.PASSED, "r"), "h", "o", {"s": [wide]})
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/wide.tex").write_text(latex.latex_table(wide))
    (tmp_path / "report.tex").write_text(latex.latex_document(document, {}))
    assert "Overfull" not in compiled(tmp_path, "report.tex")


def test_latex_sets_special_characters_as_themselves():
    assert latex.escaped("50%_$x --é") == r"50\%\_\$x -{}-{}\'{e}"
    assert latex.escaped("1e-9 [a]") == "1e-9 {[}a{]}"


def test_markdown_of_a_large_run_fits_a_job_summary():
    names = [f"{'<' * 400}{index}" for index in range(1000)]
    verdicts = [verdict(name, case=name, verdict="undecided", message=name) for name in names]
    contents = Contents(
        read(results(verdicts, [solve(name, status="failed", message=name) for name in names]))
    )
    text = markdown(contents.document(), dict.fromkeys(contents.charts, "figure"))
    assert len(text.encode()) < 2**20
    assert "first 100 of 1,000 rows" in text


def test_a_figure_that_cannot_be_drawn_is_an_error():
    broken = Chart("a", "", "", [Plot("", Axis(), Axis(), [Series(Mark.POINTS, [1, 2], [1, 2, 3])])])
    with DrawingProcess() as drawing, pytest.raises(ChildProcessError, match="ValueError"):
        drawing.draw([broken]).result()


def test_backquotes_mark_code_in_a_message_and_are_letters_in_a_name():
    row = verdict("`a`", verdict="undecided", message="raise `<b>_x`, or `seconds`")
    contents = Contents(read(results([row])))
    document, paths = contents.document(), dict.fromkeys(contents.charts, "figure")
    page = MarkdownIt("commonmark").enable("table").render(markdown(document, paths))
    assert page.count("raise <code>&lt;b&gt;_x</code>, or <code>seconds</code>") == 2 and "`a`" in page
    source = latex.latex_document(document, paths)
    assert r"raise \texttt{\textless{}b\textgreater{}\_x}, or \texttt{seconds}" in source
    assert "{`}a{`}" in source
