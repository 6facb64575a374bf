"""Starting a graph file."""

import sys
from pathlib import Path
from typing import Annotated

import typer

lazy from stepgraph_studio.builder import files


def new(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The Python file to write.")],
    pattern: Annotated[
        str, typer.Option(help="blank, loop, fan-out, send, dispatch, approval or chat.")
    ] = "blank",
    runtime: Annotated[str, typer.Option(help="stepgraph or langgraph.")] = "stepgraph",
) -> None:
    """Start a graph file, blank or from a pattern."""
    written = files.new_file(file.expanduser(), pattern, runtime)
    print(written)
    if id := files.enlist(written.resolve()):
        print(f"Listed it in langgraph.json as {id!r}.", file=sys.stderr)
    print("Open it with `stepgraph FILE`, or run it with `python FILE`.", file=sys.stderr)
