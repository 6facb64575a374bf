"""The `stepgraph` command. Each module holds commands, and imports heavy things only when run."""

import io
import sys
from collections.abc import Callable
lazy from importlib import metadata

import typer

from stepgraph.errors import StepgraphError
from stepgraph_studio.cli import (
    building,
    checking,
    drawing,
    exchange,
    pruning,
    records,
    reviewing,
    running,
    studio,
    working,
)

app = typer.Typer(
    help="A local studio for state graphs. `stepgraph [PATH]` means `stepgraph open [PATH]`.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "open": studio.open_studio,
    "new": building.new,
    "run": running.run,
    "resume": running.resume,
    "worker": working.worker,
    "history": records.history,
    "draw": drawing.draw,
    "check": checking.check,
    "export": exchange.export,
    "import": exchange.import_threads,
    "prune": pruning.prune,
    "inbox": reviewing.inbox,
    "review": reviewing.review,
    "reviewers": reviewing.reviewers,
    "decisions": reviewing.decisions,
}
for _name, _command in COMMANDS.items():
    app.command(_name)(_command)

_FRAMES = 10_000
"""Enough to walk any value that a record can hold, which is nested at most 1,024 deep."""


def main() -> None:
    sys.setrecursionlimit(_FRAMES)
    arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if arguments == ["--version"]:
        print(f"stepgraph {metadata.version('stepgraph')}")
        return
    if not arguments or arguments[0] not in (*COMMANDS, "-h", "--help"):
        arguments.insert(0, "open")
    try:
        app(arguments, prog_name="stepgraph")
    except StepgraphError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
