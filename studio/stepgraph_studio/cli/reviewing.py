"""Commands for reviewing: the console, the queue, who may review and the decision log."""

import contextlib
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from stepgraph.errors import UsageError
from stepgraph.record.decisions import Decisions
from stepgraph.record.queue import Entry, Filter
from stepgraph.record.reviewers import Reviewers
from stepgraph.record.store import Record
from stepgraph_studio.analysis import plain
from stepgraph_studio.cli.options import Broker, Db
from stepgraph_studio.review import accounts, exports, links, provider
from stepgraph_studio.review.site import LOOPBACK, PORT, Site
from stepgraph_studio.workspace import Project, Workspace, find_project
from stepgraph_studio.workspace.project import CONFIG, folder_project, open_existing, open_record
lazy from stepgraph_studio.review.inbox import Inbox
lazy from stepgraph_studio.web.console.server import serve

ProjectPath = Annotated[
    str | None, typer.Argument(help="A file or folder. By default, this project or the samples.")
]
Port = Annotated[int, typer.Option(help="The console's port. 0 is any free one.")]
PublicUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="STEPGRAPH_PUBLIC_URL",
        help="The https:// address of the proxy in front of the console.",
    ),
]
Search = Annotated[str, typer.Option(metavar="WORDS", help="Only those with all these words.")]


def review(
    path: ProjectPath = None,
    db: Db = None,
    broker: Broker = None,
    port: Port = PORT,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = LOOPBACK,
    public_url: PublicUrl = None,
    sign_in: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Sign in with OIDC, by this TOML file's [auth] table."),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
) -> None:
    """Serve the reviewer console alone, and print its address."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    oidc = provider.read(sign_in) if sign_in else None
    site = Site(host, oidc.public_url(public_url) if oidc else public_url)
    with Workspace(find_project(path or _own_folder()), db, broker=broker) as workspace:
        site.check(workspace.record, has_sign_in=oidc is not None)
        how = "--allow ADDRESS" if oidc else "--add NAME"
        print(f"Let each reviewer in with: stepgraph reviewers {how}", file=sys.stderr)
        serve(workspace, site, oidc, port=port, open_browser=not no_browser)


def inbox(
    path: ProjectPath = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    search: Search = "",
    restore: Annotated[
        str | None,
        typer.Option(metavar="THREAD", help="First bring back what a debugging fork set aside."),
    ] = None,
    db: Db = None,
) -> None:
    """List what waits for a person, oldest first."""
    with _existing(path, db) as record:
        box = Inbox(record)
        if restore is not None:
            box.restore(restore)
        while box.catch_up():
            pass
        entries = box.queue.entries(Filter(search), sys.maxsize)
        aside = {entry.thread for entry in box.queue.entries(Filter(kind="aside"), sys.maxsize)}
    if as_json:
        print(plain.to_text(list(map(_listed, entries)), indent=2 if sys.stdout.isatty() else None))
    for entry in () if as_json else entries:
        print(
            _line(exports.moment(entry.since), entry.graph, entry.thread, entry.title, entry.gist)
        )
    if not entries and not as_json:
        print("Nothing is waiting.", file=sys.stderr)
    for thread in sorted(aside):
        print(
            f"A debugging fork has set thread {thread!r} aside. Bring it back with --restore.",
            file=sys.stderr,
        )


def reviewers(
    path: ProjectPath = None,
    add: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print a new link, in place of any old one.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="Let an e-mail address, or sub:ID, sign in."),
    ] = None,
    revoke: Annotated[
        str | None, typer.Option(metavar="NAME", help="End a link or an account's access at once.")
    ] = None,
    port: Annotated[int, typer.Option(help="The port that the console is served on.")] = PORT,
    public_url: PublicUrl = None,
    db: Db = None,
) -> None:
    """List who may review, or add or remove someone."""
    origin = Site(public_url=public_url).origin(port)
    is_adding = add is not None or bool(allow)
    opener = open_record if is_adding else open_existing
    with contextlib.closing(opener(_holder(path), db)) as record:
        if revoke is not None:
            links.revoke(record, revoke)
            print(f"{revoke} can no longer review.", file=sys.stderr)
        for who in allow or ():
            print(f"{accounts.allow(record, who)} may sign in and review.", file=sys.stderr)
        if add is not None:
            print(links.address(origin, links.make_token(record, add)))
        for one in () if is_adding or revoke is not None else Reviewers(record.db).all():
            state = "revoked" if one.revoked else "active since"
            way = "signs in" if one.signs_in else "personal link"
            print(_line(one.name, f"{state} {exports.moment(one.revoked or one.created)}", way))


def decisions(
    path: ProjectPath = None,
    search: Search = "",
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Export to a .csv or .json file.")
    ] = None,
    db: Db = None,
) -> None:
    """List or export the decision log, newest first."""
    kind = output.suffix.lower()[1:] if output else "json"
    if kind not in exports.FORMATS:
        raise UsageError(f"Cannot export to {output}: the name must end in .csv or .json.")
    with _existing(path, db) as record:
        found = Decisions(record.db).every(search)
        if output is not None:
            try:
                with output.open("w", encoding="utf-8", newline="") as file:
                    file.writelines(exports.FORMATS[kind](found))
            except OSError as error:
                raise UsageError(f"Cannot write {output}: {error.strerror}.") from None
        elif as_json:
            sys.stdout.writelines(exports.as_json(found))
        else:
            for d in found:
                when, outcome = exports.moment(d.decided), d.outcome or "pending"
                print(_line(when, d.reviewer, d.verdict, d.title, d.thread, outcome, d.reason))


def _existing(path: str | None, db: str | None) -> contextlib.closing[Record]:
    return contextlib.closing(open_existing(_holder(path), db))


def _own_folder() -> str | None:
    """The project that the current folder lies in, if there is one or something has run in it."""
    here = folder_project(Path.cwd())
    return here.root if here.default_db.exists() or Path(here.root, CONFIG).is_file() else None


def _holder(path: str | None) -> Project:
    """Whose record is meant. Its code need not be there."""
    return folder_project(Path.cwd()) if path is None and _own_folder() else find_project(path)


def _listed(entry: Entry) -> dict[str, Any]:
    names = ("thread", "graph", "checkpoint", "node", "kind", "title")
    own = {name: getattr(entry, name) for name in names}
    return {"id": entry.item, **own, "summary": entry.gist, "since": exports.moment(entry.since)}


def _line(*cells: str) -> str:
    """Without control characters, which a terminal would obey."""
    return "".join(c if c.isprintable() else " " for c in "  ".join(cells)).rstrip()
