"""The network between a client and the tests' own PostgreSQL server, which a test may break."""

import contextlib
import socket
import threading

_SYNC = b"S\0\0\0\4"
"""The message that ends all that a client sends before it waits."""


class Relay:
    """`fate` is asked about each round trip, and may say how it goes wrong.

    "request": it never arrives. "reply": the server acts, but its answer is lost.
    "stall": it never arrives, and only the client sees the connection end.
    """

    def __init__(self, server, url):
        self.trips, self.fate = 0, lambda: None
        self._port, self._sockets, self._threads = server.port, [], []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._address, self._closing = self._listener.getsockname(), False
        self.url = url.replace(f":{server.port}/", f":{self._address[1]}/") + "?sslmode=disable"
        self._accepting = self._spawn(self._accept)

    def fail(self, how, after=0):
        """Breaks one round trip, once `after` others have passed."""
        doomed = self.trips + after + 1
        self.fate = lambda: how if self.trips == doomed else None

    def close(self):
        self._closing = True
        socket.create_connection(self._address).close()
        self._accepting.join()
        _cut(*self._sockets)
        for thread in self._threads:
            thread.join()
        for each in (self._listener, *self._sockets):
            each.close()

    def _spawn(self, work, *arguments):
        self._threads.append(thread := threading.Thread(target=work, args=arguments, daemon=True))
        thread.start()
        return thread

    def _accept(self):
        while not self._closing:
            self._sockets.append(client := self._listener.accept()[0])
            self._sockets.append(server := socket.create_connection(("127.0.0.1", self._port)))
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            deaf = threading.Event()
            self._spawn(self._requests, client, server, deaf)
            self._spawn(self._replies, client, server, deaf)

    def _requests(self, client, server, deaf):
        with contextlib.suppress(OSError):
            while data := client.recv(1 << 16):
                self.trips += data.endswith(_SYNC)
                fate = self.fate() if data.endswith(_SYNC) else None
                if fate == "stall":
                    return _cut(client)
                if fate == "request":
                    break
                if fate == "reply":
                    deaf.set()
                server.sendall(data)
        _cut(client, server)

    def _replies(self, client, server, deaf):
        with contextlib.suppress(OSError):
            while (data := server.recv(1 << 16)) and not deaf.is_set():
                client.sendall(data)
        _cut(client, server)


def _cut(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
