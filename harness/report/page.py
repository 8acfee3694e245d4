"""The report as one web page that needs no other file and no network."""

import base64
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from harness.report.charts import Chart
from harness.report.document import Document

PAGE_ROWS = 25  # longer tables travel as JSON, and show so many rows at a time


def page_template() -> Template:
    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["kind"] = lambda block: type(block).__name__
    for name in ("report.css", "report.js"):
        environment.get_template(name)  # compiled now, while the figures are drawn
    return environment.get_template("report.html")


def web_page(template: Template, document: Document, images: Mapping[Chart, bytes]) -> str:
    encoded = {chart: base64.b64encode(image).decode("ascii") for chart, image in images.items()}
    return template.render(document=document, images=encoded, page_rows=PAGE_ROWS)
