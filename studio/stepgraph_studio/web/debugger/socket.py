"""The debugger's websocket. It sleeps until the page or the workspace has something to say."""

import asyncio
import json

import msgspec
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from stepgraph.errors import StepgraphError
from stepgraph_studio.web.debugger import actions, protocol
from stepgraph_studio.web.debugger.screen import Screen
from stepgraph_studio.web.debugger.session import Session
from stepgraph_studio.workspace import Workspace

PATH = "/stepgraph/debugger"


def route(workspace: Workspace) -> WebSocketRoute:
    async def endpoint(socket: WebSocket) -> None:
        await socket.accept()
        await _Connection(socket, workspace).run()

    return WebSocketRoute(PATH, endpoint)


class _Connection:
    def __init__(self, socket: WebSocket, workspace: Workspace) -> None:
        self._socket, self._workspace = socket, workspace
        self._session = Session(workspace)
        self._screen = Screen(self._session)
        self._turn = asyncio.Lock()

    async def run(self) -> None:
        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            loop.call_soon_threadsafe(changed.set)

        unsubscribe = self._workspace.subscribe(wake)
        try:
            await self._answer()  # The page says first what it wants to follow.
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._follow(changed))
                while True:
                    await self._answer()
        except* WebSocketDisconnect:
            pass
        finally:
            unsubscribe()

    async def _answer(self) -> None:
        # The standard library's JSON, as it takes the lone surrogates that text may hold.
        message = json.loads(await self._socket.receive_text())
        await self._reply(msgspec.convert(message, protocol.Request))

    async def _follow(self, changed: asyncio.Event) -> None:
        while await changed.wait():
            changed.clear()
            await self._reply(None)

    async def _reply(self, request: protocol.Request | None) -> None:
        async with self._turn:
            await self._socket.send_text(await asyncio.to_thread(self._handle, request))

    def _handle(self, request: protocol.Request | None) -> str:
        session = self._session
        if isinstance(request, protocol.Want):
            return json.dumps(msgspec.to_builtins(session.frames(request)))
        try:
            if isinstance(request, protocol.Open):
                session.open(request)
            elif isinstance(request, protocol.Act):
                actions.perform(session, request)
            session.refresh()
        except StepgraphError as error:  # A damaged thread must not take the page with it.
            session.switch_thread("")
            session.refresh()
            session.error = str(error)
        update = self._screen.update(acted=isinstance(request, protocol.Act))
        return json.dumps(msgspec.to_builtins(update))
