"""The report and the served page as single documents, from the same template, styles and scripts."""

import base64
import re
import secrets
from collections.abc import Mapping
from pathlib import Path

import jinja2
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from t3a.base.names import NO_LABELS
from t3a.domain.reviews import DETAILS

ASSETS = Path(__file__).with_name("assets")
STYLES = {"report": ("report.css",), "served": ("report.css", "review.css", "served.css")}
SOURCES = {"report": "img-src data:", "served": "img-src 'self' data:; media-src 'self'; connect-src 'self'"}
IMPORT = re.compile(r'(?<=")\./(\w+\.js)(?=";$)', re.MULTILINE)


def as_json(value: object) -> Markup:
    """Return ASCII JSON, with nothing in it that could end a script element."""
    return htmlsafe_json_dumps(value, separators=(",", ":"))


def template_of(name: str, data: Mapping[str, object]) -> jinja2.Template:
    """Return the template "report" or "served", with the style, the scripts and their `data` filled in."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["thousands"] = "{:,}".format
    nonce = secrets.token_hex(16)
    parts = {
        "data": as_json(data),
        "style": Markup("\n".join((ASSETS / style).read_text(encoding="utf-8") for style in STYLES[name])),
        "main": f"{name}.js",
        "modules": as_json({"imports": _modules(f"{name}.js", {})}),
        "nonce": nonce,
        "policy": f"default-src 'none'; {SOURCES[name]}; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'",
    }
    return environment.get_template(f"{name}.html", globals=parts)


def review_page(title: str) -> str:
    """Return the page that `t3a serve` shows. It asks the server for all else."""
    return template_of("served", {"missing": sorted(NO_LABELS)}).render(title=title, details=DETAILS)


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """Map a module, and all that it imports, to addresses that hold them. From those, no relative one resolves."""
    if f"t3a/{name}" not in found:
        text = (ASSETS / name).read_text(encoding="utf-8")
        source = IMPORT.sub(r"t3a/\1", text) + f"//# sourceURL={name}"
        found[f"t3a/{name}"] = f"data:text/javascript;base64,{base64.b64encode(source.encode()).decode()}"
        for other in IMPORT.findall(text):
            _modules(other, found)
    return found
