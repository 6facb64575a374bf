"""Keeping secrets out of what we store on our own account: settings, output and errors."""

import functools
import re
from collections import deque
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from stepgraph.errors import CodecError
from stepgraph.record import codec

_SECRET_NAME = re.compile(
    r"(?:^|_)(?:(?:api|access|auth|client|private|secret)?(?:key|token|secret)|password|passwd"
    r"|pwd|passphrase|credential|auth|authorization|bearer|jwt|cookie|dsn)s?(?:_|$)"
)
_URL_PASSWORD = re.compile(r"""(?<=://)([^\s/:"']*):[^\s/"]+@""")
_SHORTEST = 8
_known: list[str] = []


def register(values: Iterable[str]) -> None:
    """Names values, such as those of a `.env` file, that this process must never store.

    Short ones are passed over: `true` or `1` would blank out ordinary text.
    """
    _known[:] = sorted({*_known, *(v for v in values if len(v) >= _SHORTEST)}, key=len)[::-1]


def scrub(text: str) -> str:
    """Text that is safe to store: valid Unicode, without known secrets or passwords in URLs."""
    for secret in _known:
        text = text.replace(secret, "[secret]")
    return _URL_PASSWORD.sub(r"\1:[secret]@", text).encode(errors="replace").decode()


def safe_length(text: str) -> int:
    """How much of a scrubbed text is sure to be no secret's start, whatever follows it."""
    starts = (
        start
        for secret in _known
        if text[-1:] in secret
        for start in range(max(0, len(text) - len(secret) + 1), len(text))
        if text[start] == secret[0] and secret.startswith(text[start:])
    )
    return min(starts, default=len(text))


@functools.lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|[\W\d]", "_", name).lower()
    return _SECRET_NAME.search(words) is not None


def storable(settings: Mapping[str, Any], prefix: str, omitted: list[str]) -> dict[str, Any]:
    """The entries that are neither secret nor beyond the codec. Adds the rest to `omitted`."""
    kept = {}
    for name, value in settings.items():
        try:
            plain = value if type(value) in codec.ATOMS else codec.decode_inert(codec.encode(value))
            if not _holds_secret(name, plain):
                kept[name] = value
                continue
        except CodecError:
            pass
        omitted.append(f"{prefix}.{name}")
    return kept


def _holds_secret(name: Any, value: Any) -> bool:
    if isinstance(value, codec.Foreign):
        return value.name in ("SecretStr", "SecretBytes") or _holds_secret(name, value.parts)
    if isinstance(value, str | bytes | bytearray):
        text = value if isinstance(value, str) else value.decode(errors="replace")
        return bool(text and is_secret_name(str(name))) or scrub(text) != text
    inherited = is_secret_name(str(name))
    if isinstance(value, dict | frozendict | SimpleNamespace):
        entries = vars(value) if isinstance(value, SimpleNamespace) else value
        return any(
            _holds_secret(name if inherited else key, item) or _holds_secret("", key)
            for key, item in entries.items()
        )
    if isinstance(value, tuple) and len(value) == 2 and _holds_secret(*value):  # A header.
        return True
    if isinstance(value, list | tuple | set | frozenset | deque):
        return any(_holds_secret(name, item) for item in value)
    return False
