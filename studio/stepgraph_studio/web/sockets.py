"""A page's websocket. It sleeps until the page or the workspace has something to say."""

import asyncio
import json
from collections.abc import Callable
from typing import Any, Protocol

import msgspec
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from stepgraph.errors import DisconnectedError
from stepgraph_studio.workspace import Workspace

type Handler = Callable[[Any], msgspec.Struct]
"""Replies to a request or, given `None`, to a change in the workspace. Called one at a time."""


def route(
    path: str, workspace: Workspace, requests: Any, new_handler: Callable[[], Handler]
) -> WebSocketRoute:
    """`requests` is the type of the page's messages. Each connection gets its own handler."""

    async def endpoint(socket: WebSocket) -> None:
        await converse(socket, workspace, requests, new_handler())

    return WebSocketRoute(path, endpoint)


class Changing(Protocol):
    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]: ...


async def converse(socket: WebSocket, source: Changing, requests: Any, handler: Handler) -> None:
    await socket.accept()
    await _Connection(socket, source, requests, handler).run()


class _Connection:
    def __init__(
        self, socket: WebSocket, source: Changing, requests: Any, handler: Handler
    ) -> None:
        self._socket, self._source = socket, source
        self._requests, self._handler = requests, handler
        self._turn = asyncio.Lock()

    async def run(self) -> None:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(changed.set)

        unsubscribe = self._source.subscribe(wake)
        try:
            await self._answer()  # The page says first what it wants to follow.
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow(changed))
                while True:
                    await self._answer()
        except* WebSocketDisconnect:
            pass
        except* json.JSONDecodeError, msgspec.ValidationError:
            await self._socket.close(1008)  # None of our pages would send that.
        except* DisconnectedError:
            await self._socket.close(1013)  # "Try again later", which the page does.
        finally:
            unsubscribe()

    async def _answer(self) -> None:
        # The standard library's JSON, as it takes the lone surrogates that text may hold.
        message = json.loads(await self._socket.receive_text())
        await self._reply(msgspec.convert(message, self._requests))

    async def _follow(self, changed: asyncio.Event) -> None:
        while await changed.wait():
            changed.clear()
            await self._reply(None)

    async def _reply(self, request: Any) -> None:
        async with self._turn:
            await self._socket.send_text(await asyncio.to_thread(self._handle, request))

    def _handle(self, request: Any) -> str:
        return json.dumps(msgspec.to_builtins(self._handler(request)))
