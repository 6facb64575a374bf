"""The templates, in which all text is escaped, and the filters that they use."""

import functools
import textwrap
from collections.abc import Callable
from typing import Any

import jinja2
from markupsafe import Markup
lazy from pygments import highlight
lazy from pygments.formatters import HtmlFormatter
lazy from pygments.lexers.python import PythonLexer

from stepgraph.record.models import EDIT, END, START
from stepgraph.record.shape import Source

_PLAIN_NAMES = {START: "start", END: "end", EDIT: "edit"}


def render(template: str, macro: str, *arguments: Any, **named: Any) -> str:
    """Calls a macro of a file in `templates/`."""
    module = _environment.get_template(f"{template}.html").module
    return str(getattr(module, macro)(*arguments, **named)).strip()


def add_filters(**filters: Callable[..., Any]) -> None:
    """For filters that only one feature's templates use."""
    _environment.filters.update(filters)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def node_name(key: str) -> str:
    return " › ".join(_PLAIN_NAMES.get(name, name) for name in key.split(":"))


def file_name(path: str) -> str:
    """A record may come from another system, so either separator counts."""
    return path.replace("\\", "/").rpartition("/")[2]


def code(source: Source) -> Markup:
    return _highlight(source.text, source.line)


@functools.lru_cache(maxsize=256)
def _highlight(text: str, first_line: int) -> Markup:
    formatter = HtmlFormatter(
        linenos="inline", linenostart=first_line, linespans="line", cssclass="code"
    )
    return Markup(highlight(textwrap.dedent(text), PythonLexer(), formatter))


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("stepgraph_studio.web"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
add_filters(duration=duration, count=count, node_name=node_name, file_name=file_name, code=code)
