"""The report as a web page, which needs no other file and no network."""

import base64
from collections.abc import Callable, Iterable, Mapping

from harness.report.document import Block, Document, Facts, View, figure_links
from harness.report.figures.charts import Chart
from harness.report.text import Link, Message

PAGE_ROWS = 25  # longer tables travel as JSON, and show so many rows at a time

Page = Callable[[Document, Mapping[Chart, str], Mapping[Chart, bytes]], str]


def page_renderer() -> Page:
    """Return what makes the page of a document, its charts' paths without a suffix, and their PNG files."""
    import jinja2  # it loads, and compiles the templates, while the figures are drawn

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("harness.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters |= {"kind": _kind, "cells": _rows, "views": _views, "links": figure_links}
    environment.tests["link"] = lambda cell: isinstance(cell, Link)
    template = environment.get_template("report.html")

    def page(document: Document, paths: Mapping[Chart, str], pictures: Mapping[Chart, bytes]) -> str:
        images = {chart: base64.b64encode(png).decode("ascii") for chart, png in pictures.items()}
        return template.render(document=document, paths=paths, images=images, page_rows=PAGE_ROWS)

    return page


def _kind(block: Block) -> str:
    return type(block).__name__


def _cell(text: str) -> str | list[str]:
    """For the script, a link is a list of its text and its address, and a message a list of its text."""
    if isinstance(text, Link):
        return [text, text.url]
    return [text] if isinstance(text, Message) and text else text


def _rows(rows: Iterable[Iterable[str]]) -> list[object]:
    return [list(map(_cell, row)) for row in rows]


def _views(views: Iterable[View]) -> dict[str, object]:
    def lines(facts: Facts) -> list[object]:
        return [(label, list(map(_cell, own))) for label, own in facts.lines.items()]

    return {view.anchor: (view.name, [(facts.title, lines(facts)) for facts in view.facts]) for view in views}
