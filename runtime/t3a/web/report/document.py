"""The report and the served page as single documents, from the same template, styles and scripts."""

import base64
import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from t3a.base.names import NO_LABELS
from t3a.web.report.packing import as_json

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("basics.js", "charts.js", "cameras.js")
REVIEW = ("stage.js", "picker.js", "review.js", "panel.js")


class Document(NamedTuple):
    template: str
    styles: tuple[str, ...]
    scripts: tuple[str, ...]
    sources: str  # all that it may load


REPORT = Document("report.html", ("report.css",), (*SCRIPTS, "galleries.js", "views.js"), "img-src data:")
SERVED = Document(
    "served.html",
    ("report.css", "review.css", "served.css"),
    (*SCRIPTS, *REVIEW, "outbox.js", "visits.js", "grid.js", "tables.js", "served.js"),
    "img-src 'self' data:; media-src 'self'; connect-src 'self'",
)


def template_of(document: Document, data: Mapping[str, object]) -> jinja2.Template:
    """Return its template, with the style, the script and the script's `data` filled in."""
    style, script = (
        "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in names)
        for names in (document.styles, document.scripts)
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["thousands"] = "{:,}".format
    parts = {
        "data": as_json({**data, "missing": sorted(NO_LABELS)}),
        "style": Markup(style),
        "script": Markup(script),
        "policy": f"default-src 'none'; {document.sources}; style-src {_digest(style)}; script-src {_digest(script)}",
    }
    return environment.get_template(document.template, globals=parts)


def review_page(title: str) -> str:
    """Return the page that `t3a serve` shows. It asks the server for all else."""
    return template_of(SERVED, {}).render(title=title)


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
