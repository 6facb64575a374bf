"""The settings of an OIDC provider: the `[auth]` table of a Streamlit secrets file.

They are read from a file so that the client secret is in no process's arguments or environment.
No error quotes a value.
"""

import secrets
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from stepgraph.errors import UsageError
from stepgraph_studio.review.site import is_protected

CALLBACK = "/oauth2callback"
_SHORTEST_SECRET = 32


class Provider(msgspec.Struct, forbid_unknown_fields=True):
    client_id: str
    client_secret: str
    server_metadata_url: str
    redirect_uri: str = ""
    cookie_secret: str = msgspec.field(default_factory=lambda: secrets.token_urlsafe(32))
    client_kwargs: dict[str, Any] = {}
    logout_params: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"Provider({self.client_id!r})"

    def settings(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)

    def public_url(self, stated: str | None) -> str | None:
        """The console's URL, which `redirect_uri` may give as well."""
        own = self.redirect_uri.removesuffix(CALLBACK)
        if stated and own and own != stated.rstrip("/"):
            raise UsageError(
                f"The sign-in file's redirect_uri does not match --public-url. Leave it out, or "
                f"make it {stated.rstrip('/')}{CALLBACK}."
            )
        return stated or own or None


class _File(msgspec.Struct):
    auth: Provider


def read(path: Path) -> Provider:
    try:
        provider = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _File).auth
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.") from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except msgspec.ValidationError as error:
        raise UsageError(
            f"{path} needs an [auth] table with client_id, client_secret and "
            f"server_metadata_url. {error}."
        ) from None
    if fault := _fault(provider):
        raise UsageError(f"In {path}, {fault}.")
    return provider


def _fault(provider: Provider) -> str | None:
    if not (provider.client_id and provider.client_secret):
        return "client_id and client_secret must not be empty"
    if not is_protected(provider.server_metadata_url):
        return "server_metadata_url must start with https://"
    if provider.redirect_uri and not provider.redirect_uri.endswith(CALLBACK):
        return f"redirect_uri must end in {CALLBACK}"
    if len(provider.cookie_secret) < _SHORTEST_SECRET:
        return (
            f"cookie_secret needs at least {_SHORTEST_SECRET} random characters, since whoever "
            "guesses it can sign in as anyone"
        )
    return None
