"""Renders the Jinja templates in this package. All values are HTML-escaped, and undefined variables are errors."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_environment = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined)


def render_page(template_name: str, /, **variables: Any) -> bytes:
    """Render a whole template as UTF-8."""
    return _environment.get_template(template_name).render(**variables).encode()


def render_macro(template_name: str, macro_name: str, /, **arguments: Any) -> str:
    """Call one macro of a template, and return its HTML."""
    macro = getattr(_environment.get_template(template_name).module, macro_name)
    return str(macro(**arguments))
