"""A throw-away OIDC provider on loopback, which checks the client's secret and the nonce."""

import contextlib
import json
import operator
import os
import re
import threading
from unittest import mock

import oidc_provider_mock
from authlib.oauth2 import OAuth2Request
from werkzeug.serving import WSGIRequestHandler, make_server


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class Provider:
    """`with Provider() as provider:`, then `settings` for the console and `add_user`."""

    def __enter__(self):
        app = oidc_provider_mock.app(require_client_registration=True, require_nonce=True)
        app.after_request(_without_outside_styles)
        self._client, self._server = (
            app.test_client(),
            make_server("127.0.0.1", 0, app, threaded=True, request_handler=_Quiet),
        )
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.metadata_url = f"{self.url}/.well-known/openid-configuration"
        self._cleanup = contextlib.ExitStack()
        self._cleanup.enter_context(mock.patch.dict(os.environ, AUTHLIB_INSECURE_TRANSPORT="1"))
        for name in ("data", "redirect_uri"):  # The mock reads them where they once were.
            moved = property(operator.attrgetter(f"payload.{name}"))
            self._cleanup.enter_context(mock.patch.object(OAuth2Request, name, moved, create=True))
        self._cleanup.callback(self._server.server_close)
        self._cleanup.callback(self._server.shutdown)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def register(self, public_url):
        """The `[auth]` values of a new client."""
        wanted = {"redirect_uris": [f"{public_url}/oauth2callback"]}
        client = self._client.post("/oauth2/clients", json=wanted).json
        own = {name: client[name] for name in ("client_id", "client_secret")}
        return own | {"server_metadata_url": self.metadata_url}

    def add_user(self, account, email, verified=True):
        claims = {"email": email} | ({} if verified is None else {"email_verified": verified})
        assert self._client.put(f"/users/{account}", json=claims).status_code == 204


def write_settings(path, values):
    lines = (f"{name} = {json.dumps(value)}" for name, value in values.items())
    path.write_text("\n".join(["[auth]", *lines]))
    return path


def sign_in(page, account):
    """From any of the console's pages that offer it, in Playwright."""
    page.locator("a[href='/sign-in']").click()
    page.get_by_placeholder("sub").fill(account)
    page.get_by_role("button", name="Authorize", exact=True).click()


def _without_outside_styles(response):
    if response.mimetype == "text/html":
        response.set_data(re.sub(rb"<link\s[^>]*>", b"", response.get_data()))
    return response
