"""The door in front of every request and websocket, Streamlit's own included.

The studio runs users' code, so a request gets in only if it names this server exactly, comes from
this server's own pages or from none, and carries the token. The token arrives once in the printed
address, and lives in a cookie from then on.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

_NO_TOKEN = (
    "This Stepgraph studio needs its token. Open the full address that `stepgraph` printed in the "
    "terminal; the token changes each time the studio starts."
)


class Gate(ABC):
    """Lets only the pages of these origins through to `intercept`.

    Forwarding headers are never believed. Behind a proxy, the origin is the proxy's.
    """

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._origins = {origin.partition("://")[2]: origin for origin in origins}

    @abstractmethod
    async def intercept(self, request: HTTPConnection) -> ASGIApp | None:
        """Our own answer to a request, or `None` to let it in."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        host = request.headers.get("host", "")
        origin = self._origins.get(host) or self._origins.get(host.removesuffix(":443"), "")
        answer = self._refusal(request, origin) or await self.intercept(request) or self._app
        if scope["type"] == "websocket":
            answer = WebSocketClose(1008) if isinstance(answer, Response) else answer
            return await answer(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
                if origin.startswith("https:"):
                    message["headers"] = [
                        (name, value + b"; Secure" if name == b"set-cookie" else value)
                        for name, value in message["headers"]
                    ]
            await send(message)

        await answer(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection, origin: str) -> Response | None:
        if not origin:
            places = " and ".join(self._origins.values())
            return PlainTextResponse(
                f"This server answers only at {places}. A proxy must pass on the Host header.", 403
            )
        if _is_foreign(request, origin):
            return PlainTextResponse("This server answers only its own pages.", 403)
        return None


class Guard(Gate):
    """The studio's gate, which one token opens."""

    def __init__(self, app: ASGIApp, *, port: int, token: str) -> None:
        super().__init__(app, local_origins(port))
        self._cookie, self._token = cookie_name(port), token

    async def intercept(self, request: HTTPConnection) -> Response | None:
        if self._is_token(request.query_params.get("token", "")):
            return keep_token(request, self._cookie)
        if not self._is_token(request.cookies.get(self._cookie, "")):
            return PlainTextResponse(_NO_TOKEN, 403)
        return None

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), self._token.encode())


def local_origins(port: int) -> list[str]:
    return [f"http://127.0.0.1:{port}", f"http://localhost:{port}"]


def cookie_name(port: int) -> str:
    return f"stepgraph-{port}"  # Browsers share a host's cookies among its ports.


def keep_token(request: HTTPConnection, cookie: str) -> Response:
    """Moves the token to a cookie, so that links copied from the address bar are safe."""
    rest = urlencode([item for item in request.query_params.multi_items() if item[0] != "token"])
    path = "/" + request.url.path.lstrip("/\\")  # Two slashes would name another host.
    response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
    # Lax, so that a link in a ticket or a chat opens. `_is_foreign` refuses all else.
    response.set_cookie(cookie, request.query_params["token"], httponly=True, samesite="lax")
    return response


def _is_foreign(request: HTTPConnection, origin: str) -> bool:
    """Whether another site's page, one on another local port too, does more than link to us."""
    headers = request.headers
    if request.scope["type"] == "websocket" or "origin" in headers:
        return headers.get("origin") != origin
    is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    return not is_own and headers.get("sec-fetch-dest") != "document"


_POLICY = (
    "default-src 'self'",
    "script-src 'self' blob: 'wasm-unsafe-eval'",  # Streamlit loads components from blobs.
    "style-src 'self' 'unsafe-inline'",
    "img-src 'self' data: blob:",
    "font-src 'self' data:",
    "worker-src 'self' blob:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
