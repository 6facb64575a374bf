"""What to load: a path or a TARGET turned into a list of sources. Nothing here imports them."""

import os
import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
lazy import platformdirs

from stepgraph.errors import RecordError, UsageError, suggest
from stepgraph.record.sources import is_server
from stepgraph.record.store import Record
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace.search import graph_files

CONFIG = "langgraph.json"
_OTHER_LANGUAGE = re.compile(r"\.[cm]?[jt]sx?$")


class Source(Struct, frozen=True):
    """A file or a module that holds graphs."""

    id: str
    """The id of the graph that `name` names, or else of the file's main graph."""
    file: str = ""
    module: str = ""
    name: str = ""
    """A variable or a factory. Without it, all the graphs in the file are opened."""
    description: str = ""
    problem: str = ""
    """Why it cannot be loaded, where that is known without trying."""


class Project(Struct, frozen=True):
    root: str
    """The worker's current folder."""
    sources: tuple[Source, ...] = ()
    paths: tuple[str, ...] = ()
    """Folders for `sys.path`."""
    config: str = ""
    """Its langgraph.json, if it has one."""
    opened: str = ""
    """The path that `find_project` was given, to look at again when files change."""
    samples: bool = False
    """Whether these are the packaged samples, whose folder is not ours to write in."""

    @property
    def default_db(self) -> Path:
        if self.samples:
            return platformdirs.user_data_path("stepgraph", appauthor=False) / "samples.db"
        return Path(self.root, ".stepgraph", "runs.db")


def find_project(path: str | os.PathLike[str] | None = None) -> Project:
    """The project at a file or folder; by default the current folder's, or else the samples."""
    if path is None:
        path = Path.cwd() if Path(CONFIG).is_file() else samples_folder()
    place, name = _split(str(path))
    given = Path(place).expanduser().resolve()
    if given.is_dir():
        project = _from_config(given / CONFIG) if (given / CONFIG).is_file() else _search(given)
    elif given.suffix == ".json" and given.is_file():
        project = _from_config(given)
    else:
        project = _from_file(given, name)
    return msgspec.structs.replace(project, opened=f"{given}:{name}" if name else str(given))


def find_target(target: str) -> Project:
    """The project for `file.py`, `file.py:name`, `package.module:name` or a graph's id."""
    place, name = _split(target)
    here = _from_config(Path(CONFIG).resolve()) if Path(CONFIG).is_file() else None
    named = {source.id: source for source in here.sources} if here else {}
    if here and target in named:
        return msgspec.structs.replace(here, sources=(named[target],))
    if place.endswith(".py"):
        return _from_file(Path(place).expanduser().resolve(), name)
    if name:
        source = Source(f"{place}:{name}", module=place, name=name)
        return _narrowed(here or Project(os.getcwd(), paths=(os.getcwd(),)), source)
    hint = suggest(target, named) if here else f"There is no {CONFIG} in this folder."
    raise UsageError(
        f"There is no graph {target!r}. {hint} Name a graph by its id in {CONFIG}, or as file.py, "
        "file.py:name or package.module:name."
    )


def with_files(project: Project, files: list[Path]) -> Project:
    """The project with those of `files` that it lacks, under their listed ids if they have any."""
    sources = list(project.sources)
    for file in files:
        if file.is_file() and all(source.file != str(file) for source in sources):
            source = _from_file(file, "").sources[0]
            is_taken = any(source.id == other.id for other in sources)
            sources.append(
                msgspec.structs.replace(source, id=f"{source.id}.py") if is_taken else source
            )
    return msgspec.structs.replace(project, sources=tuple(sources))


def folder_project(folder: Path) -> Project:
    """The project that a folder lies in, with no code to load: enough to find its record."""
    root = next((f for f in _enclosing(folder) if (f / CONFIG).is_file()), folder)
    return Project(str(root), samples=root == samples_folder())


def samples_folder() -> Path:
    package = Path(__file__).resolve().parents[1]
    packaged = package / "sample_graphs"
    return packaged if packaged.is_dir() else package.parents[1] / "sample_graphs"


def open_record(project: Project, db: str | None = None) -> Record:
    """Opens `db`, or the project's own record in a folder that git and other users do not see."""
    if db is not None:
        return Record(db if is_server(db) else Path(db).expanduser().resolve())
    folder = project.default_db.parent
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise RecordError(
            f"Cannot write in {folder}: {error.strerror}. Choose another place with --db."
        ) from None
    return Record(project.default_db)


def open_existing(project: Project, db: str | None = None) -> Record:
    """For commands that have no reason to make a new file."""
    if db is None or not is_server(db):
        path = project.default_db if db is None else Path(db).expanduser()
        if not path.exists():
            raise UsageError(f"There is no record at {path}. Name one with --db.")
    return open_record(project, db)


def read_config(file: Path) -> dict[str, Any]:
    try:
        return plain.parse_object(file.read_text(encoding="utf-8-sig"), str(file))
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"Cannot read {file}: {error}.") from None


def _split(target: str) -> tuple[str, str]:
    """Takes `:name` off the end, and leaves a drive letter alone."""
    place, colon, name = target.rpartition(":")
    return (place, name) if colon and name.isidentifier() else (target, "")


def _from_config(file: Path) -> Project:
    config, root = read_config(file), file.parent
    graphs, needs = config.get("graphs"), config.get("dependencies")
    if not isinstance(graphs, dict) or not graphs:
        raise UsageError(f'{file} lists no graphs. Add "graphs": {{"agent": "./agent.py:graph"}}.')
    local = [root / need for need in needs or () if isinstance(need, str)]
    folders = [path.resolve() for folder in (root, *local) for path in (folder, folder / "src")]
    return Project(
        str(root),
        tuple(_entry(root, id, entry) for id, entry in graphs.items()),
        tuple(dict.fromkeys(str(folder) for folder in folders if os.path.isdir(folder))),
        config=str(file),
        samples=root == samples_folder(),
    )


def _entry(root: Path, id: str, entry: Any) -> Source:
    target = entry.get("path") if isinstance(entry, dict) else entry
    if not isinstance(target, str) or not target:
        return Source(id, problem=f'In {CONFIG}, {id!r} must be a path like "./agent.py:graph".')
    description = str(entry.get("description") or "") if isinstance(entry, dict) else ""
    place, name = _split(target)
    if _OTHER_LANGUAGE.search(place):
        problem = f"{place} is JavaScript or TypeScript, and Stepgraph runs only Python graphs."
        return Source(id, description=description, problem=problem)
    if place.endswith(".py") or "/" in place:
        return Source(id, file=str((root / place).resolve()), name=name, description=description)
    return Source(id, module=place, name=name, description=description)


def _search(folder: Path) -> Project:
    sources = tuple(Source(_file_id(file, folder), file=str(file)) for file in graph_files(folder))
    if not sources:
        raise UsageError(
            f"There is no {CONFIG} in {folder}, and none of its Python files builds a graph. "
            "Name the file: stepgraph path/to/graph.py"
        )
    return Project(str(folder), sources, (str(folder),))


def _from_file(file: Path, name: str) -> Project:
    if not file.is_file():
        raise UsageError(f"There is no file or folder {file}.")
    if file.suffix != ".py":
        raise UsageError(f"{file} is not a Python file or a {CONFIG}. Open a record with --db.")
    root = Path(folder_project(file.parent).root)
    if (root / CONFIG).is_file():
        project = _from_config(root / CONFIG)
    else:
        root = Path.cwd() if file.is_relative_to(Path.cwd()) else root
        project = Project(str(root), paths=(str(root),))
    id = _file_id(file, root)
    return _narrowed(project, Source(f"{id}:{name}" if name else id, file=str(file), name=name))


def _narrowed(project: Project, wanted: Source) -> Project:
    """The project with only one source, under its listed id if it has one."""
    listed = tuple(
        source
        for source in project.sources
        if (source.file, source.module) == (wanted.file, wanted.module)
        and wanted.name in ("", source.name)
    )
    return msgspec.structs.replace(project, sources=listed or (wanted,))


def _enclosing(folder: Path) -> list[Path]:
    """A folder and those above it, as far as its repository's top."""
    folders = [folder, *folder.parents]
    top = next((i for i, above in enumerate(folders) if (above / ".git").exists()), len(folders))
    return folders[: top + 1]


def _file_id(file: Path, root: Path) -> str:
    return file.relative_to(root).with_suffix("").as_posix()
