"""The list of who may review after signing in: by verified e-mail address, or by account id."""

import re
import time
from collections.abc import Mapping
from typing import Any

from stepgraph.errors import UsageError
from stepgraph.record.reviewers import Reviewers
from stepgraph.record.store import Record

_SUBJECT = "sub:"
_ADDRESS = re.compile(r"[^@\s,;<>*]+@[^@\s,;<>*]+")


def allow(record: Record, who: str) -> str:
    """Returns the name that the log will show."""
    name = as_listed(who)
    is_subject = name.startswith(_SUBJECT) and name != _SUBJECT
    if not name.isprintable() or not (is_subject or _ADDRESS.fullmatch(name)):
        raise UsageError(f"{who!r} is neither one e-mail address nor an account id, as sub:ID.")
    Reviewers(record.db).allow(name, time.time())
    return name


def as_listed(who: str) -> str:
    who = who.strip()
    return who if who.startswith(_SUBJECT) else _lower(who)


def holder(record: Record, claims: Mapping[str, Any]) -> str | None:
    """The listed name of whom an ID token's claims describe."""
    names = filter(None, (verified_address(claims), subject(claims)))
    return next(filter(Reviewers(record.db).is_allowed, filter(str.isprintable, names)), None)


def verified_address(claims: Mapping[str, Any]) -> str | None:
    """Many providers let a user type in any address, so only one that they vouch for counts."""
    address, verified = claims.get("email"), claims.get("email_verified")
    if not isinstance(address, str) or not (verified is True or verified == "true"):
        return None
    address = _lower(address)
    return None if address.startswith(_SUBJECT) else address


def subject(claims: Mapping[str, Any]) -> str:
    return f"{_SUBJECT}{claims['sub']}"


def _lower(address: str) -> str:
    """ASCII only: `str.lower` would turn an address with a Kelvin sign into someone else's."""
    return re.sub("[A-Z]+", lambda found: found[0].lower(), address)
