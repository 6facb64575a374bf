"""A call's config: merging it with the graph's and with that of the code around it."""

import uuid
from collections.abc import Mapping
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.runtime.context import Config

RECURSION_LIMIT = 10007
_OWN = ("recursion_limit", "max_concurrency", "run_name", "run_id")
_PLACE = ("checkpoint_id", "checkpoint_ns", "checkpoint_map", "thread_id")


def merged(*configs: Mapping[str, Any] | None) -> Config:
    """Later ones win. A key that is not a config's own goes into `configurable`."""
    result: Config = {"configurable": {}, "metadata": {}}
    for config in configs:
        for key, value in config.items() if config else ():
            if value is None:
                continue
            if key in ("configurable", "metadata"):
                result[key].update(value)
            elif key == "tags":
                result[key] = list(dict.fromkeys((*result.get(key, ()), *value)))
            elif key == "callbacks":
                result[key] = _callbacks(result.get(key), value)
            elif key in _OWN:
                result[key] = value
            else:
                result["configurable"][key] = value
    return result


def _callbacks(old: Any, new: Any) -> Any:
    if not old or old is new:
        return new
    if isinstance(old, list) and isinstance(new, list):
        return old + [handler for handler in new if handler not in old]
    manager, others = (old, new) if isinstance(new, list) else (new, old)
    manager = manager.copy()
    for handler in others if isinstance(others, list) else others.inheritable_handlers:
        manager.add_handler(handler)
    return manager


def without_place(config: Mapping[str, Any]) -> Config:
    """What a graph on a thread of its own inherits from the node that calls it."""
    return {key: value for key, value in config.items() if key != "configurable"} | {
        "metadata": {k: v for k, v in config.get("metadata", {}).items() if k not in _PLACE}
    }


def finish(config: Config) -> tuple[str | None, uuid.UUID | None]:
    """Checks a merged config, and takes out the name and id that belong to this run alone."""
    for key in ("recursion_limit", "max_concurrency"):
        if key in config and not (isinstance(config[key], int | float) and config[key] >= 1):
            raise UsageError(f"{key} must be a number of at least 1, not {config[key]!r}.")
    config.setdefault("recursion_limit", RECURSION_LIMIT)
    for key in ("thread_id", "run_id", "assistant_id", "graph_id"):
        if key in config["configurable"]:
            config["metadata"].setdefault(key, config["configurable"][key])
    if ns := config["configurable"].get("checkpoint_ns"):
        config["metadata"].setdefault("checkpoint_ns", ns)
    return config.pop("run_name", None), config.pop("run_id", None)
