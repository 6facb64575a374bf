"""New graph files, and listing them in a project's langgraph.json."""

import itertools
import json
import re
import sys
from pathlib import Path

from stepgraph.errors import UsageError
from stepgraph_studio.builder import templates
from stepgraph_studio.builder.document import replace_file
from stepgraph_studio.workspace.project import CONFIG, folder_project, read_config

_TAKEN = ("stepgraph", "langgraph", "langchain", "langchain_core", "pydantic")
_GRAPHS = re.compile(r'"graphs"\s*:\s*(?=\{)')


def new_file(path: Path, pattern: str, runtime: str) -> Path:
    """Writes a pattern to a file that does not exist yet. `.py` is added to a name without it."""
    path = path if path.suffix == ".py" else path.with_name(f"{path.name}.py")
    if path.stem in (*sys.stdlib_module_names, *_TAKEN):
        raise UsageError(
            f"A file named {path.name} would hide the module {path.stem}. Choose another."
        )
    _create(path, templates.pattern_source(pattern, runtime).encode())
    return path


def copy_sample(sample: Path, folder: Path) -> Path:
    ends = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
    copies = (folder / f"my_{sample.stem}{end}.py" for end in ends)
    copy = next(path for path in copies if not path.exists())
    _create(copy, sample.read_bytes())
    return copy


def enlist(file: Path) -> str:
    """Adds a file's graph to its project's langgraph.json, if any, and returns its id there."""
    root = Path(folder_project(file.parent).root)
    if not (config := root / CONFIG).is_file() or folder_project(file.parent).samples:
        return ""
    listed = read_config(config).get("graphs")
    text = config.read_bytes().decode()
    for found in _GRAPHS.finditer(text):
        graphs, end = json.JSONDecoder().raw_decode(text, found.end())
        if graphs == listed:
            ids = itertools.chain([file.stem], (f"{file.stem}_{n}" for n in itertools.count(2)))
            id = next(id for id in ids if id not in graphs)
            target = f"./{file.relative_to(root).as_posix()}:graph"
            entry = json.dumps({id: target}, ensure_ascii=False)[1:-1]
            inner = text[found.end() + 1 : end - 1]
            gap = inner[: len(inner) - len(inner.lstrip())] or " "
            at = found.end() + 1 + len(inner.rstrip())
            entry = f",{gap}{entry}" if graphs else entry
            replace_file(config.resolve(), (text[:at] + entry + text[at:]).encode())
            return id
    return ""


def _create(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        raise UsageError(f"{path} already exists. Choose another name.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot write {path}: {getattr(error, 'strerror', error)}.") from None
