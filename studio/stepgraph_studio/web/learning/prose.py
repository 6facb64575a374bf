"""A lesson's Markdown as HTML: with no raw HTML, and no image but those in the lesson's folder."""

import base64
import contextlib
import functools
import mimetypes
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
lazy from pygments import highlight
lazy from pygments.formatters import HtmlFormatter
lazy from pygments.lexers.python import PythonLexer


@functools.lru_cache(maxsize=256)
def prose(text: str, folder: Path) -> Markup:
    return Markup(_markdown.render(text, {"folder": folder}))


@functools.lru_cache(maxsize=256)
def phrase(text: str) -> Markup:
    return Markup(_markdown.renderInline(text))


def _highlight(code: str, language: str, _: str) -> str:
    if language not in ("python", "py"):
        return ""
    return f'<pre class="code">{highlight(code, PythonLexer(), HtmlFormatter(nowrap=True))}</pre>'


def _image(_: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    """Any other image is shown as its description."""
    token, folder = tokens[index], env.get("folder")
    name = unquote(str(token.attrs["src"]))
    kind = mimetypes.guess_type(name)[0] or ""
    if folder and kind.startswith("image/") and not name.startswith(("/", "\\")):
        with contextlib.suppress(OSError, ValueError):
            if (file := (folder / name).resolve()).is_relative_to(folder.resolve()):
                data = base64.b64encode(file.read_bytes()).decode()
                return f'<img src="data:{kind};base64,{data}" alt="{escape(token.content)}">'
    return str(escape(token.content))


def _link(_: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    return f'<a href="{escape(tokens[index].attrs["href"])}" target="_blank" rel="noreferrer">'


_markdown = MarkdownIt("commonmark", {"html": False, "highlight": _highlight}).enable("table")
_markdown.add_render_rule("image", _image)
_markdown.add_render_rule("link_open", _link)
