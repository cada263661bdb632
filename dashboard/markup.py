"""HTML from the templates, in which every value is escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("dashboard"), autoescape=True, undefined=StrictUndefined, auto_reload=False
)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
