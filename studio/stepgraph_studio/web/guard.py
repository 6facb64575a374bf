"""The door in front of every request and websocket, Streamlit's own included.

The studio runs users' code, so a request gets in only if it names this server exactly, comes from
this server's own pages or from none, and carries the token. The token arrives once in the printed
address, and lives in a cookie from then on.
"""

import secrets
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


class Guard:
    no_token = _NO_TOKEN

    def __init__(self, app: ASGIApp, *, port: int, token: str) -> None:
        self._app, self._token = app, token
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}
        self._cookie = f"stepgraph-{port}"  # Browsers share a host's cookies among its ports.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        answer = self._intercept(request)
        if scope["type"] == "websocket":
            return await (WebSocketClose(1008) if answer else self._app)(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (answer or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: HTTPConnection) -> Response | None:
        """Our own answer to a request, or `None` to let it in."""
        host = request.headers.get("host", "")
        if host not in self._hosts:
            return PlainTextResponse("This studio answers only at 127.0.0.1 and localhost.", 403)
        if _is_foreign(request, host):
            return PlainTextResponse("This studio answers only its own pages.", 403)
        if self._is_token(request.query_params.get("token", "")):
            return self._admit(request)
        if not self._is_token(request.cookies.get(self._cookie, "")):
            return PlainTextResponse(self.no_token, 403)
        return None

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), self._token.encode())

    def _admit(self, request: HTTPConnection) -> Response:
        """Moves the token to a cookie, so that links copied from the address bar are safe."""
        token = request.query_params["token"]
        rest = urlencode(
            [item for item in request.query_params.multi_items() if item[0] != "token"]
        )
        path = "/" + request.url.path.lstrip("/\\")  # Two slashes would name another host.
        response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
        # Lax, so that a link in a ticket or a chat opens. `_is_foreign` refuses all else.
        response.set_cookie(self._cookie, token, httponly=True, samesite="lax")
        return response


def _is_foreign(request: HTTPConnection, host: str) -> bool:
    """Whether another site's page, one on another local port too, does more than link to us."""
    headers = request.headers
    if request.scope["type"] == "websocket" or "origin" in headers:
        return headers.get("origin") != f"http://{host}"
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
