"""A TLS proxy on loopback, with a certificate of its own. It passes bytes on unchanged."""

import asyncio
import contextlib
import ssl
import threading

import trustme


class TlsProxy:
    """`with TlsProxy() as proxy:`. Set `target` to the port of the test's own server."""

    def __enter__(self):
        self.target, self.authority, ready = None, trustme.CA(), threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(ready),), daemon=True)
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _serve(self, ready):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self.authority.issue_cert("localhost").configure_cert(context)
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._relay, "127.0.0.1", 0, ssl=context)
        self.url = f"https://localhost:{server.sockets[0].getsockname()[1]}"
        ready.set()
        await self._closing.wait()
        server.close()

    async def _relay(self, reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            replies, requests = await asyncio.open_connection("127.0.0.1", self.target)
            await asyncio.gather(_copy(reader, requests), _copy(replies, writer))


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
