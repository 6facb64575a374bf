"""Signing in through Streamlit's OIDC login.

These are the routes that `st.login` and `st.logout` lead to, and the cookie that `st.user` reads.
The rest of Streamlit's server is not started, so strangers cannot open its sessions or upload to
it, and it never checks an origin, which is when it would look up this machine's external address.
"""

import hashlib
import json
import time
from typing import Any

from starlette.requests import HTTPConnection, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from streamlit import auth_util
from streamlit.errors import StreamlitAuthError
from streamlit.runtime.secrets import secrets_singleton
from streamlit.user_info import generate_login_redirect_url
from streamlit.web import bootstrap
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_auth_routes import create_auth_routes
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from stepgraph.errors import UsageError
from stepgraph.record.store import Record
from stepgraph_studio.review import accounts
from stepgraph_studio.review.provider import CALLBACK, Provider
from stepgraph_studio.web.console.entrance import notice

SESSION_SECONDS = 12 * 3600
"""Streamlit's cookie lasts a month, for which an account closed at the provider would work on."""
_PROVIDER = "default"
_OPTIONS = {"logger.level": "warning", "secrets.files": [], "server.baseUrlPath": ""}


class SignIn:
    def __init__(self, record: Record, provider: Provider, origin: str) -> None:
        self._record = record
        self._ended: set[str] = set()
        """The nonces of those who signed out, whose other tabs' websockets still hold a cookie."""
        # Another app's cookie, or one from an earlier provider, must not pass for ours.
        bound = (provider.cookie_secret, provider.server_metadata_url, provider.client_id, origin)
        self.secret = hashlib.sha256(json.dumps(bound).encode()).hexdigest()
        _configure(provider, origin, self.secret)
        self._streamlit = {route.path: route.endpoint for route in create_auth_routes("")}

    def routes(self) -> list[Route]:
        return [
            Route("/sign-in", lambda _: RedirectResponse(generate_login_redirect_url(_PROVIDER))),
            Route("/auth/login", self._start),
            Route(CALLBACK, self._finish),
            Route("/sign-out", self._sign_out),
        ]

    def identify(self, request: HTTPConnection) -> str | None:
        claims = self._claims(request)
        return accounts.holder(self._record, claims) if claims else None

    def intercept(self, request: HTTPConnection) -> Response | None:
        if not (claims := self._claims(request)):
            return notice("failed" if "failed" in request.query_params else "sign_in", 403)
        if accounts.holder(self._record, claims):
            return None
        if address := accounts.verified_address(claims):
            return notice("unlisted", 403, address)
        return notice("unverified", 403, accounts.subject(claims))

    def _claims(self, request: HTTPConnection) -> dict[str, Any]:
        """What the provider said of the visitor, or nothing if they are not signed in."""

        def read(name: str) -> bytes | None:
            return decode_signed_value(self.secret, name, request.cookies.get(name, "").encode())

        claims: dict[str, Any] = json.loads(
            auth_util.get_cookie_with_chunks(read, USER_COOKIE_NAME) or "{}"
        )
        is_fresh = time.time() < claims.get("iat", 0) + SESSION_SECONDS
        return claims if is_fresh and claims.get("nonce") not in self._ended else {}

    async def _start(self, request: Request) -> Response:
        response: Response = await self._streamlit["/auth/login"](request)
        return notice("no_provider", 502) if response.status_code >= 400 else response

    async def _finish(self, request: Request) -> Response:
        if not request.query_params:  # The provider also comes here after a sign-out.
            return RedirectResponse("/")
        response: Response = await self._streamlit[CALLBACK](request)
        cookies = response.headers.getlist("set-cookie")
        if not any(c.startswith(f"{USER_COOKIE_NAME}=") and "Max-Age=0" not in c for c in cookies):
            response.headers["location"] = "/?failed"
        return response

    async def _sign_out(self, request: Request) -> Response:
        if nonce := self._claims(request).get("nonce"):
            self._ended.add(nonce)
        response: Response = await self._streamlit["/auth/logout"](request)
        return response


def _configure(provider: Provider, origin: str, cookie_secret: str) -> None:
    """Streamlit gets its settings from us alone, and reads no secrets file of some other app."""
    if not auth_util.is_authlib_installed():
        raise UsageError('Sign-in needs Authlib: pip install "stepgraph[oidc]"')
    bootstrap.load_config_options(_OPTIONS)
    auth = provider.settings() | {"redirect_uri": origin + CALLBACK, "cookie_secret": cookie_secret}
    secrets_singleton.merge_programmatic_secrets({"auth": auth})
    try:
        auth_util.validate_auth_credentials(_PROVIDER)
    except StreamlitAuthError as error:
        raise UsageError(f"The sign-in settings are wrong. {error}") from None
