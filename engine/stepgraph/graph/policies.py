"""How a node is retried, timed out and cached."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, NamedTuple
lazy import random

from stepgraph.errors import CodecError, InvalidGraphError

_BUGS = (
    ArithmeticError,
    CodecError,
    ImportError,
    LookupError,
    NameError,
    OSError,
    ReferenceError,
    RuntimeError,
    StopAsyncIteration,
    StopIteration,
    SyntaxError,
    TypeError,
    ValueError,
)
_HTTP_ERRORS = {"httpx": "HTTPStatusError", "httpx2": "HTTPStatusError", "requests": "HTTPError"}


def is_transient(error: Exception) -> bool:
    """Connection errors and HTTP 5xx are worth another try; what looks like a bug is not."""
    for module, name in _HTTP_ERRORS.items():
        if isinstance(error, getattr(sys.modules.get(module), name, ())):
            response = getattr(error, "response", None)
            return response is None or 500 <= response.status_code < 600
    return isinstance(error, ConnectionError) or not isinstance(error, _BUGS)


class RetryPolicy(NamedTuple):
    initial_interval: float = 0.5
    backoff_factor: float = 2.0
    max_interval: float = 128.0
    max_attempts: int = 3
    jitter: bool = True
    retry_on: type[Exception] | Sequence[type[Exception]] | Callable[[Exception], bool] = (
        is_transient
    )

    def covers(self, error: Exception) -> bool:
        if isinstance(self.retry_on, type):
            return isinstance(error, self.retry_on)
        if isinstance(self.retry_on, Sequence):
            return isinstance(error, tuple(self.retry_on))
        return bool(self.retry_on(error))

    def delay(self, failures: int) -> float:
        wait = min(self.max_interval, self.initial_interval * self.backoff_factor ** (failures - 1))
        return wait + random.random() if self.jitter else wait


@dataclass(frozen=True, slots=True, kw_only=True)
class TimeoutPolicy:
    """Limits on one attempt of an async node: its whole time, and its time without progress."""

    run_timeout: float | timedelta | None = None
    idle_timeout: float | timedelta | None = None
    refresh_on: Literal["auto", "heartbeat"] = "auto"

    @classmethod
    def coerce(cls, value: float | timedelta | TimeoutPolicy | None) -> TimeoutPolicy | None:
        policy = value if isinstance(value, TimeoutPolicy) else cls(run_timeout=value)
        if policy.refresh_on not in ("auto", "heartbeat"):
            raise InvalidGraphError("A timeout's refresh_on must be 'auto' or 'heartbeat'.")
        run, idle = seconds(policy.run_timeout), seconds(policy.idle_timeout)
        if run is None and idle is None:
            return None
        return cls(run_timeout=run, idle_timeout=idle, refresh_on=policy.refresh_on)


def seconds(span: float | timedelta | None) -> float | None:
    if span is None:
        return None
    length = span.total_seconds() if isinstance(span, timedelta) else float(span)
    if length <= 0:
        raise InvalidGraphError(f"A timeout must be greater than 0, not {span!r}.")
    return length


@dataclass(frozen=True, slots=True, kw_only=True)
class CachePolicy:
    """Reuses a node's result for the same input, or for the same `key_func(input)`."""

    key_func: Callable[[Any], str | bytes] | None = None
    ttl: float | None = None
