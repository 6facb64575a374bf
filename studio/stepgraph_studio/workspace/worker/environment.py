"""A project's environment variables. Only the worker reads them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

lazy import dotenv

from stepgraph.errors import UsageError
from stepgraph.record import secrets
from stepgraph_studio.workspace.project import Project, read_config


def apply(project: Project, reading: Callable[[str], None]) -> list[str]:
    """Sets what `env` names, or else `.env`, over the shell's values. Returns notices."""
    try:
        values = _values(project, reading)
        os.environ.update(values)
    except (UsageError, OSError, ValueError) as error:
        return [f"The project's environment variables were not set: {error}"]
    secrets.register(values.values())
    secrets.register(value for name, value in os.environ.items() if _is_credential(name))
    return []


def _values(project: Project, reading: Callable[[str], None]) -> dict[str, str]:
    declared: object = None
    if project.config:
        reading(project.config)
        declared = read_config(Path(project.config)).get("env")
    if isinstance(declared, Mapping):
        return {name: str(value) for name, value in declared.items() if value is not None}
    file = Path(project.root, declared if isinstance(declared, str) else ".env")
    reading(str(file))
    if not file.is_file():  # As on a fresh clone. A graph that needs a key says so itself.
        return {}
    found = dotenv.dotenv_values(file, encoding="utf-8-sig")
    return {name: value for name, value in found.items() if value is not None}


def _is_credential(name: str) -> bool:
    return name.upper().endswith(("_KEY", "_TOKEN", "_SECRET", "_PASSWORD"))
