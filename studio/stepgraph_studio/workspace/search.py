"""Telling from source alone which files and functions build graphs."""

import ast
import os
import re
import warnings
from pathlib import Path

_MAKERS = frozenset(
    {
        "StateGraph",
        "MessageGraph",
        "entrypoint",
        "create_agent",
        "create_react_agent",
        "create_deep_agent",
        "create_supervisor",
        "create_swarm",
    }
)
_MENTION = re.compile("|".join(sorted(_MAKERS)).encode())
_IMPORT = re.compile(rb"(?:from|import)\s+(?:stepgraph|langgraph|langchain|deepagents)")
_SKIPPED = frozenset({"node_modules", "site-packages", "__pycache__", "build", "dist", "tests"})


def graph_files(folder: Path) -> list[Path]:
    """The files that build a graph, leaving out tests, environments and hidden folders."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if _is_searched(Path(parent, name)))
        for name in sorted(files):
            is_test = name.startswith(("test_", "conftest.")) or name.endswith("_test.py")
            if name.endswith(".py") and not is_test and _builds_graph(Path(parent, name)):
                found.append(Path(parent, name))
    return found


def factory_names(source: bytes) -> list[str]:
    """A module's functions that build a graph and return something, in the order written."""
    return [
        function.name
        for function in _parse(source).body
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        and _calls_maker(function)
        and _returns(function)
    ]


def is_environment(folder: Path) -> bool:
    """Whether packages are installed there: by venv, by conda, or by `pip install --target`."""
    marked = any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return marked or any(folder.glob("*.dist-info"))


def _is_searched(folder: Path) -> bool:
    return not (folder.name.startswith(".") or folder.name in _SKIPPED or is_environment(folder))


def _builds_graph(file: Path) -> bool:
    try:
        source = file.read_bytes()
        return bool(
            _MENTION.search(source) and _IMPORT.search(source) and _calls_maker(_parse(source))
        )
    except OSError:
        return False
    except SyntaxError, ValueError:
        return True  # Listed, so that its error is shown.


def _parse(source: bytes) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def _calls_maker(tree: ast.AST) -> bool:
    called = (node.func for node in ast.walk(tree) if isinstance(node, ast.Call))
    plain = (func.value if isinstance(func, ast.Subscript) else func for func in called)
    return any(getattr(func, "id", getattr(func, "attr", "")) in _MAKERS for func in plain)


def _returns(tree: ast.AST) -> bool:
    return any(
        child.value is not None if isinstance(child, ast.Return | ast.Yield) else _returns(child)
        for child in ast.iter_child_nodes(tree)
        if not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    )
