"""Writing a report's files."""

from pathlib import Path

from harness.report.contents import analyse, compose
from harness.report.document import Table
from harness.report.files import record, remove_report, stem
from harness.report.latex import latex_document, latex_table
from harness.report.markdown import markdown
from harness.report.painter import Painter
from harness.report.rows import read
from harness.results import Results, replace_text


def publish(results: Results, folder: Path, painter: Painter) -> None:
    analysis = analyse(read(results))
    taken: set[str] = set()
    figures = {chart: f"figures/{stem(chart.name, taken)}" for chart in analysis.charts}
    pictures = [f"{path}.{suffix}" for path in figures.values() for suffix in ("png", "pdf")]
    remove_report(folder)
    for name in ("figures", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    drawn = painter.draw({folder.absolute() / path: chart for chart, path in figures.items()})

    from harness.report.page import page_template, web_page  # jinja2 loads while the figures are drawn

    document = compose(analysis)
    tables = [block for block in document.blocks if isinstance(block, Table) and block.name]
    texts = {f"tables/{table.name}.tex": latex_table(table) for table in tables}
    texts["report.md"] = markdown(document, figures)
    texts["report.tex"] = latex_document(document, figures)
    record(folder, ["report.html", *texts, *pictures])
    for name, text in texts.items():
        replace_text(folder / name, text)
    template = page_template()
    drawn.result()
    images = {chart: (folder / f"{path}.png").read_bytes() for chart, path in figures.items()}
    replace_text(folder / "report.html", web_page(template, document, images))
