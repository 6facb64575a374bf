"""Naming a class in a record, and finding it again among those that the program has loaded."""

import builtins
import importlib
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

Test = Callable[[type], bool]

_names: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()
_local: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_moved: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_namesakes: Counter[str] = Counter()
_naming = threading.Lock()


def name_of(cls: type) -> str:
    """`module:qualified name`, and `#serial` where an earlier class has taken that."""
    name = f"{cls.__module__}:{cls.__qualname__}"
    holder = _in_module(cls.__module__, cls.__qualname__)
    if holder is cls:
        return name
    with _naming:
        if cls not in _names:
            _namesakes[name] += 1
            if holder is not None or _namesakes[name] > 1:
                name = f"{name}#{_namesakes[name]}"
            _names[cls], _local[name] = name, cls
        return _names[cls]


def find(name: str, fits: Test) -> type | None:
    """The loaded class that a recorded name stands for."""
    module, _, qualname = name.partition("#")[0].partition(":")
    cls = ("#" in name and _local.get(name)) or _in_module(module, qualname) or _local.get(name)
    if cls is None and module.startswith("langchain_core."):
        # These are ours to import: `add_messages` loads them only when it is first used.
        importlib.import_module("langchain_core.messages.utils")
        importlib.import_module("langchain_core.documents.base")
        cls = _in_module(module, qualname)
    cls = cls or _among_loaded(module, qualname, fits)
    return cls if isinstance(cls, type) and fits(cls) else None


def _in_module(module: str, qualname: str) -> Any:
    found: Any = sys.modules.get(module)
    for part in qualname.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def _among_loaded(module: str, qualname: str, fits: Test) -> type | None:
    """Finds classes made in functions, and those of a script that is now imported, or moved."""
    known = _moved.get(f"{module}:{qualname}")  # Walking all classes takes milliseconds.
    if known is not None and _in_module(known.__module__, qualname) is known:
        return known
    named = [cls for cls in _loaded() if cls.__qualname__ == qualname and fits(cls)]
    if same_module := [cls for cls in named if cls.__module__ == module]:
        return same_module[-1]
    file = module.rpartition(".")[2]
    moved = [
        cls
        for cls in named
        if "__main__" in (module, cls.__module__) or cls.__module__.rpartition(".")[2] == file
    ]
    moved = [cls for cls in moved if _in_module(cls.__module__, qualname) is cls] or moved
    if len(moved) == 1:
        _moved[f"{module}:{qualname}"] = moved[0]
        return moved[0]
    return _parametrised(module, qualname, fits) if qualname.endswith("]") else None


def _parametrised(module: str, qualname: str, fits: Test) -> type | None:
    """A generic model, such as `Page[int]`, that this process has not spelled out yet."""
    origin_name, _, arguments = qualname[:-1].partition("[")
    origin: Any = find(f"{module}:{origin_name}", fits)
    if not hasattr(origin, "__pydantic_generic_metadata__"):
        return None
    types = [_in_module(module, a) or vars(builtins).get(a) for a in arguments.split(", ")]
    found: type = origin[tuple(types)] if all(isinstance(t, type) for t in types) else origin
    return found


def _loaded() -> Iterator[type]:
    seen: set[int] = set()
    stack: list[type] = [object]
    while stack:
        subclasses: list[type] = type.__subclasses__(stack.pop())
        for cls in subclasses:
            if id(cls) not in seen:
                seen.add(id(cls))
                stack.append(cls)
                yield cls
