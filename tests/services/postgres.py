"""A throw-away PostgreSQL server. tests/conftest.py offers it as fixtures."""

import contextlib
import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

PASSWORD = "tiger-lily-42"
_LOCALE = ["--locale-provider=icu", "--icu-locale=en-US"]
"""Like most real servers' locales, it does not sort text by its bytes."""


def programs():
    """The folder of the server's programs, which Debian keeps off PATH."""
    on_path = shutil.which("initdb")
    found = [on_path] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return Path(found[-1]).resolve().parent if found else None


def require():
    if programs() is None:
        go_without("PostgreSQL's server is not installed: apt-get install postgresql")


def go_without(reason):
    """Skips the test on a machine that lacks something, or in CI fails it."""
    import pytest

    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    """`with Postgres() as server:`. Unless `durable`, commits do not wait for the disk."""

    def __init__(self, *, durable=False):
        self.port, self._durable = free_port(), durable
        self._process, self._numbers = None, itertools.count()
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # The server refuses root.
        self._user = {"user": "nobody", "extra_groups": []} if is_root else {}

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pg-")))
            (self._folder / "password").write_text(PASSWORD)
            if self._user:
                shutil.chown(self._folder, "nobody")
            command = [programs() / "initdb", "-Ddata", "-Utester", "--pwfile=password"]
            command += ["--auth=password", "--no-sync", "-EUTF8", "--locale=C", *_LOCALE]
            subprocess.run(
                command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL, **self._user
            )
            stack.callback(self.stop, crash=True)
            self.start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def start(self):
        """Returns once it takes connections. The port and the data stay the same."""
        import psycopg

        if self._process is not None:
            return
        command = [programs() / "postgres", "-Ddata", f"-p{self.port}", "-h127.0.0.1", "-k", ""]
        command += [] if self._durable else ["-F", "-cshared_buffers=32MB"]
        with (self._folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                command, cwd=self._folder, stdout=log, stderr=log, **self._user
            )
        while self._process.poll() is None:
            with contextlib.suppress(psycopg.OperationalError):
                self.sql("select 1")
                return
            time.sleep(0.02)
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")

    def stop(self, *, crash=False):
        """Drops every connection. After a `crash`, the next start has to recover."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
            self._process = None

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()

    def log(self):
        return (self._folder / "log").read_text()

    def url(self, name="postgres"):
        return f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    @contextlib.contextmanager
    def database(self):
        """The URL of a new, empty database. Afterwards the server runs, if a test stopped it."""
        name = f"test_{next(self._numbers)}"
        self.sql(f"create database {name}")
        try:
            yield self.url(name)
        finally:
            self.start()
            self.sql(f"drop database {name} with (force)")
