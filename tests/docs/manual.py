"""Reading the manual's pages."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_BLOCK = re.compile(r"^( *)(`{3,})(\w*)\n(.*?)^\1\2$", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return [textwrap.dedent(body) for *_, kind, body in _BLOCK.findall(text) if kind == language]


def prose(page):
    return _BLOCK.sub("", page.read_text(encoding="utf-8"))
