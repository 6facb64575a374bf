"""Where the console listens, and where reviewers' browsers find it."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from stepgraph.errors import UsageError
from stepgraph.record.reviewers import Reviewers
from stepgraph.record.store import Record

LOOPBACK = "127.0.0.1"
PORT = 8660
"""Always the same unless told otherwise, since links are kept as bookmarks."""


@dataclass(frozen=True, slots=True)
class Site:
    host: str = LOOPBACK
    public_url: str | None = None

    @property
    def is_shared(self) -> bool:
        """Whether other machines may reach it, directly or through a proxy."""
        return not _is_loopback(self.host) or self.public_url is not None

    def origin(self, port: int) -> str:
        if self.public_url is not None:
            return _origin(self.public_url)
        host = f"[{self.host}]" if ":" in self.host else self.host
        return _origin(f"http://{host}:{port}")

    def check(self, record: Record, *, has_sign_in: bool) -> None:
        """Refuses a console that others could reach with no identity, or in clear text."""
        if self.is_shared and not has_sign_in and not Reviewers(record.db).has_links():
            raise UsageError(
                "Other machines could reach this console, so each reviewer needs an identity. "
                "Give --sign-in FILE, or first make links with: stepgraph reviewers --add NAME"
            )
        if self.public_url is not None:
            _origin(self.public_url)
        elif self.is_shared:
            raise UsageError(
                f"Listening on {self.host!r} needs --public-url: the https:// address of the "
                "proxy in front of the console."
            )


def is_protected(url: str) -> bool:
    """Whether what is sent there is encrypted, or stays on this machine."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    host = parts.hostname or ""
    return bool(host) and parts.scheme in (("https", "http") if _is_loopback(host) else ("https",))


def _origin(url: str) -> str:
    """As a browser writes it: in lower case and ASCII, without the scheme's usual port."""
    if not is_protected(url):
        raise UsageError(
            "The public URL must start with https://, or reviewers' cookies would cross the "
            "network in clear text. Put a TLS proxy in front of the console."
        )
    parts = urlsplit(url)
    try:
        port, host = parts.port, (parts.hostname or "").encode("idna").decode()
    except ValueError:
        raise UsageError("The public URL has an invalid host or port.") from None
    if parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc:
        raise UsageError(
            "The public URL is a host and nothing more, such as https://review.example.com. "
            "The console cannot be served under a path."
        )
    is_usual = port in (None, 443 if parts.scheme == "https" else 80)
    host = f"[{host}]" if ":" in host else host
    return f"{parts.scheme}://{host}" + ("" if is_usual else f":{port}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
