"""Deciding whether a job needs to hear from LangChain, without importing it."""

import os

from stepgraph.runtime.context import Config, langchain_config
from stepgraph.runtime.job import Job
lazy from stepgraph.runtime.callbacks import Tap, tap_for

_TRACING = ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2")


def is_traced(config: Config) -> bool:
    """Whether the caller has callbacks, or has turned LangSmith on for the LangChain in use."""
    if config.get("callbacks"):
        return True
    return langchain_config() is not None and "true" in map(os.environ.get, _TRACING)


def attach(job: Job) -> Tap | None:
    run = job.run
    listens = run.keeper is not None or job.timeout is not None
    if run.trace or run.hears_messages or (listens and langchain_config() is not None):
        job.tap = tap_for(job)
    return job.tap
