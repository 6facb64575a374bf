"""What a running node can ask for: its config, its runtime, the store and the stream writer."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from stepgraph.errors import UsageError

if TYPE_CHECKING:
    from stepgraph.record.longterm import BaseStore
    from stepgraph.runtime.job import Job

type Config = dict[str, Any]
type StreamWriter = Callable[[Any], None]

JOB_KEY = "__stepgraph_job"
"""Carries the task in a config, into threads that did not inherit its context."""
running: ContextVar[Job | None] = ContextVar("stepgraph_job", default=None)


def ignore(*_: Any) -> None:
    """The writer and heartbeat of a run that nobody listens to."""


@dataclass(frozen=True, slots=True)
class ExecutionInfo:
    checkpoint_id: str
    checkpoint_ns: str
    task_id: str
    thread_id: str | None = None
    run_id: str | None = None
    node_attempt: int = 1
    node_first_attempt_time: float | None = None


@dataclass(frozen=True, kw_only=True)
class Runtime[ContextT]:
    """The run's context and services, as a node's `runtime` parameter receives them."""

    context: ContextT = None  # type: ignore[assignment]
    store: BaseStore | None = None
    stream_writer: StreamWriter = ignore
    heartbeat: Callable[[], None] = ignore
    previous: Any = None
    execution_info: ExecutionInfo | None = None

    def override(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def merge(self, other: Runtime[ContextT]) -> Self:
        """This runtime, with whatever `other` has set."""
        given = vars(other).items()
        return self.override(**{k: v for k, v in given if v is not None and v is not ignore})


def langchain_config() -> ContextVar[Any] | None:
    """Where LangChain keeps the config of the runnable in progress, if LangChain is loaded."""
    module = sys.modules.get("langchain_core.runnables.config")
    return getattr(module, "var_child_runnable_config", None)


class ConfigOf(Mapping[str, Any]):
    """A job's config in LangChain's variable. Most nodes never read it, so it is built late."""

    __slots__ = ("job",)

    def __init__(self, job: Job) -> None:
        self.job = job

    def __getitem__(self, key: str) -> Any:
        return self.job.config[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.job.config)

    def __len__(self) -> int:
        return len(self.job.config)

    def copy(self) -> Config:
        return self.job.config.copy()


def current_job(asker: str) -> Job:
    job = running.get()
    if job is None:
        raise UsageError(
            f"{asker}() works only inside a running node. In a thread of your own, run the code "
            "with contextvars.copy_context().run."
        )
    return job


def get_config() -> Config:
    job = current_job("get_config")
    inner: Config | None = (variable := langchain_config()) and variable.get()
    is_nested = isinstance(inner, dict) and inner.get("configurable", {}).get(JOB_KEY) is job
    return inner if inner and is_nested else job.config


def get_runtime[ContextT](context_schema: type[ContextT] | None = None) -> Runtime[ContextT]:
    return current_job("get_runtime").runtime


def get_store() -> BaseStore | None:
    return current_job("get_store").run.store


def get_stream_writer() -> StreamWriter:
    return current_job("get_stream_writer").write
