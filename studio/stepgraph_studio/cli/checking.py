"""Checking a graph."""

import contextlib
import json
import tempfile
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from stepgraph.errors import UsageError
from stepgraph_studio.cli.options import Db, Target, main_graph
from stepgraph_studio.workspace import Workspace, find_target
from stepgraph_studio.workspace.project import open_record
lazy from stepgraph_studio.analysis import checks
lazy from stepgraph_studio.analysis.checks import Access, Finding

_RECENT = 20


def check(
    target: Target,
    thread: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The thread to learn from. By default, the latest 20."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    table: Annotated[
        bool, typer.Option("--table", help="Print what each node reads and writes instead.")
    ] = False,
    db: Db = None,
) -> None:
    """Look for faults in a graph, its source and its recorded runs."""
    project = find_target(target)
    path = Path(db).expanduser() if db else project.default_db
    if (db or thread is not None) and "://" not in (db or "") and not path.exists():
        raise UsageError(f"There is no record at {path}. Name one with --db.")
    with (
        tempfile.TemporaryDirectory() as scratch,  # Checking leaves no record in the project.
        Workspace(project, f"{scratch}/runs.db", watch=False) as workspace,
    ):
        info = main_graph(workspace)
    assert info.shape is not None
    evidence = None
    if db or path.exists():
        with contextlib.closing(open_record(project, db)) as record:
            recent = [found.id for found in record.threads(graphs=[info.id], limit=_RECENT)]
            evidence = checks.gather(info.shape, record, recent if thread is None else [thread])
        if thread is not None and not evidence:
            typer.echo(f"Thread {thread!r} has no steps of the graph as it is now.", err=True)
    if table:
        _print_table(checks.access_table(info.shape, evidence), as_json)
    elif findings := checks.check(info.shape, evidence):
        _print_findings(findings, as_json)
        raise typer.Exit(1)
    else:
        print("[]" if as_json else "No findings.")


def _print_findings(findings: list[Finding], as_json: bool) -> None:
    if as_json:
        fields = ("code", "node", "message", "key", "example", "file", "line")
        entries = [{name: getattr(finding, name) for name in fields} for finding in findings]
        print(json.dumps(entries, ensure_ascii=False))
        return
    for finding in findings:
        place = f"  ({finding.file}:{finding.line})" if finding.file else ""
        print(f"{finding.code}: {finding.node}{place}")
        print(textwrap.indent(textwrap.fill(finding.message, 96), "    "))
        print(textwrap.indent(finding.example, "        "), end="\n\n")


def _print_table(rows: list[Access], as_json: bool) -> None:
    if as_json:
        fields = ("router", "reads", "writes", "in_place", "reads_more", "writes_more")
        entries = [
            {"node": "/".join(row.path)} | {name: getattr(row, name) for name in fields}
            for row in rows
        ]
        print(json.dumps(entries, ensure_ascii=False))
        return
    cells = [("Node", "Reads", "Writes")]
    for row in rows:
        name = "/".join(row.path) + (f" (router {row.router})" if row.router else "")
        writes = [*row.writes, *(f"{key} (in place)" for key in row.in_place)]
        reads = [*row.reads, *["..."] * row.reads_more]
        cells.append((name, ", ".join(reads), ", ".join([*writes, *["..."] * row.writes_more])))
    first, second = (max(len(cell[column]) for cell in cells) for column in (0, 1))
    for name, read, written in cells:
        print(f"{name:{first}}  {read:{second}}  {written}".rstrip())
