"""The console's HTML, styles and script."""

from stepgraph_studio.web import assets
from stepgraph_studio.web.console import screen


def html() -> str:
    return screen.frame()


def css() -> str:
    return assets.read("base.css", "graph.css", "review.css")


def js() -> str:
    """Exports the function that mounts the console, as a Streamlit component's script does."""
    return assets.read("dom.js", "line.js", "mount.js", "review.js")
