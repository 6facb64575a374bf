"""A throw-away Redis server. tests/conftest.py offers it as fixtures."""

import contextlib
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tests.services.postgres import free_port, go_without

PASSWORD = "sea-holly-17"


def require():
    if shutil.which("redis-server") is None:
        go_without("Redis's server is not installed: apt-get install redis-server")


class Redis:
    """`with Redis() as server:`. It keeps nothing on disk, so a restart loses every message."""

    def __init__(self, *options):
        self.port, self._options, self._process = free_port(), options, None
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="redis-")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._folder.cleanup()

    def client(self):
        import redis

        return redis.Redis.from_url(self.url, decode_responses=True)

    def start(self):
        """Returns once it takes connections. The port stays the same."""
        import redis

        if self._process is not None:
            return
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        command += ["--requirepass", PASSWORD, "--logfile", "log", *map(str, self._options)]
        self._process = subprocess.Popen(command, cwd=self._folder.name)
        while self._process.poll() is None:
            with contextlib.suppress(redis.ConnectionError), self.client() as client:
                client.ping()
                return
            time.sleep(0.02)
        raise RuntimeError(f"Redis did not start:\n{Path(self._folder.name, 'log').read_text()}")

    def stop(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None

    @contextlib.contextmanager
    def database(self):
        """The URL of an empty database. Afterwards the server runs, if a test stopped it."""
        with self.client() as client:
            client.flushall()
        try:
            yield self.url
        finally:
            self.start()
