"""Celery on Redis. A message holds one order's id, so losing or repeating one does no harm."""

import contextlib
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote, urlsplit

lazy from celery.worker import state

from stepgraph.errors import StepgraphError, UsageError
from stepgraph.record import secrets

_TASK = "stepgraph.order"
_SECONDS = 5
"""How long Redis may take to answer."""
_PROBES = {"TCP_KEEPIDLE": 5, "TCP_KEEPALIVE": 5, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
_KEEPALIVE = {
    "socket_keepalive": True,
    "socket_keepalive_options": {
        getattr(socket, name): value for name, value in _PROBES.items() if hasattr(socket, name)
    },
}
"""Without it, a worker would listen for hours to a server that has vanished without a word."""
_TLS_FILES = {"ssl_ca_certs", "ssl_certfile", "ssl_keyfile"}


class BrokerError(StepgraphError):
    """Work cannot be handed to a worker at present."""


class Broker:
    def __init__(self, url: str) -> None:
        address, self.name, tls = _parse(url)
        try:
            import celery
            import kombu.exceptions
            import redis
        except ImportError as error:
            raise UsageError('A broker needs Celery: pip install "stepgraph[celery]"') from error
        self._faults = (redis.RedisError, kombu.exceptions.OperationalError, OSError)
        waits: dict[str, Any] = {"socket_timeout": _SECONDS, "socket_connect_timeout": _SECONDS}
        self._redis = redis.Redis.from_url(address, **waits, **tls)
        self._app = celery.Celery("stepgraph", set_as_current=False, fixups=[])
        self._app.conf.update(
            broker_read_url=address,
            broker_write_url=address,
            broker_use_ssl=tls or None,
            broker_transport_options=waits | _KEEPALIVE,
            broker_connection_max_retries=None,
            broker_connection_retry_on_startup=True,
            accept_content=["json"],
            task_serializer="json",
            task_ignore_result=True,
            task_acks_late=True,
            # A worker takes messages while it has free slots. A limit on unacknowledged ones would
            # do the same, but each acknowledgement lost in an outage would cost a slot for good.
            worker_disable_prefetch=True,
            worker_prefetch_multiplier=0,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_prefetch_count_reduction=False,
            worker_enable_remote_control=False,
        )
        # Celery's pooled connections would wait for ever for Redis to return.
        self._link = self._app.connection_for_write(transport_options={"max_retries": 0})
        self.check()

    def close(self) -> None:
        self._redis.close()
        self._link.release()
        self._app.close()

    def check(self) -> None:
        with self._explained():
            self._redis.ping()

    def send(self, graph: str, orders: Iterable[str]) -> None:
        """For one thread at a time."""
        options = {"queue": _queue(graph), "retry": False, "ignore_result": True}
        with self._explained():
            for order in orders:
                self._app.send_task(_TASK, [order], connection=self._link, **options)

    def waiting(self, graph: str) -> int:
        """How many messages no worker has taken yet."""
        with self._explained():
            count: Any = self._redis.llen(_queue(graph))
            return int(count)

    @contextlib.contextmanager
    def consuming(
        self, graphs: list[str], at_once: int, take: Callable[[str], None]
    ) -> Iterator[threading.Thread]:
        """Calls `take` with each order's id, from threads of Celery's, through any outage."""
        self._app.task(name=_TASK, shared=False)(take)
        self._app.set_default()  # It is where the pool's threads look for the task.
        controller = self._app.WorkController(
            pool_cls="threads",
            concurrency=at_once,
            queues=[_queue(graph) for graph in graphs],
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        consumer = threading.Thread(target=controller.start, name="stepgraph-celery", daemon=True)
        consumer.start()
        try:
            yield consumer
        finally:
            state.should_stop = 0
            consumer.join(_SECONDS)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except self._faults as error:
            cause = secrets.scrub(str(error)).rstrip(".")
            raise BrokerError(f"Cannot use the broker at {self.name}: {cause}.") from None


def _queue(graph: str) -> str:
    return f"stepgraph.{quote(graph, safe='')}"


def _parse(url: str) -> tuple[str, str, dict[str, Any]]:
    """The URL for the clients, its name without the password, and the settings for TLS."""
    try:
        parts = urlsplit(url)
        pairs = (pair.partition("=") for pair in parts.query.split("&") if pair)
        files = {name: unquote(value) for name, _, value in pairs}
        number = int(parts.path.removeprefix("/") or 0)
        place = f"{parts.netloc.rpartition('@')[2]}/{number}"
        allowed = {"redis": set(), "rediss": _TLS_FILES}[parts.scheme]
        if not parts.hostname or parts.port == 0 or parts.fragment or files.keys() - allowed:
            raise ValueError
    except KeyError, ValueError:
        raise UsageError(
            "The broker's URL cannot be read. Write redis://:PASSWORD@HOST:PORT/NUMBER, or "
            "rediss:// for TLS, with any @, /, ?, # or % in the password as %40, %2F, %3F, %23 "
            "or %25."
        ) from None
    secrets.register([parts.password or "", unquote(parts.password or "")])
    checks = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
    tls = checks | files if parts.scheme == "rediss" else {}
    return f"{parts.scheme}://{parts.netloc}/{number}", f"{parts.scheme}://{place}", tls
