"""Drawing a graph to a file."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from stepgraph.errors import UsageError
from stepgraph_studio.cli.options import Target, main_graph
from stepgraph_studio.workspace import Workspace, find_target
lazy from stepgraph.graph.picture import mermaid
lazy from stepgraph_studio.analysis import drawing


def draw(
    target: Target,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="A .svg, .png, .dot or .mmd file."),
    ],
) -> None:
    """Draw a graph."""
    format: Any = output.suffix.lower()[1:]
    if format not in ("svg", "png", "dot", "mmd"):
        raise UsageError(f"Cannot draw to {output}: its name must end in .svg, .png, .dot or .mmd.")
    project = find_target(target)
    with (
        tempfile.TemporaryDirectory() as scratch,  # Drawing leaves no record in the project.
        Workspace(project, f"{scratch}/runs.db", watch=False) as workspace,
    ):
        shape = main_graph(workspace).shape
    assert shape is not None
    picture = mermaid(shape).encode() if format == "mmd" else drawing.draw(shape, format)
    try:
        output.write_bytes(picture)
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}.") from None
