"""Jinja, set up so that whatever a page is given stays text and can be seen."""

from datetime import UTC, datetime
from typing import Any

import jinja2
from markupsafe import Markup

from exitgate.evidence import wording


def environment(*packages: str) -> jinja2.Environment:
    """Templates come from these packages, then from this one."""
    loaders = [jinja2.PackageLoader(name) for name in (*packages, "exitgate.evidence")]
    pages = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    pages.filters.update(
        size=wording.size,
        plural=wording.plural,
        why=wording.reason,
        duration=wording.duration,
        exit=wording.exit_name,
        number="{:,}".format,
        when=when,
    )
    return pages


def _printable(value: Any) -> Any:
    """A name with a right-to-left override, say, must not rearrange the page around it."""
    if isinstance(value, Markup) or not isinstance(value, str) or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in value)


def when(time: str | float) -> str:
    at = (
        datetime.fromisoformat(time) if isinstance(time, str) else datetime.fromtimestamp(time, UTC)
    )
    return f"{at:%Y-%m-%d %H:%M} UTC"
