"""Reviewers' personal links. A token is shown once; the record keeps only its digest."""

import hashlib
import secrets
import time

from stepgraph.errors import UsageError, suggest
from stepgraph.record.reviewers import Reviewers
from stepgraph.record.store import Record

PORT = 8660
"""Always the same unless told otherwise, since links are kept as bookmarks."""


def address(port: int, token: str) -> str:
    return f"http://127.0.0.1:{port}/?token={token}"


def make_token(record: Record, name: str) -> str:
    """A new token for a reviewer. Any earlier one of theirs stops working."""
    if not name.strip() or not name.isprintable():
        raise UsageError("A reviewer needs a name, on one line.")
    token = secrets.token_urlsafe(24)
    Reviewers(record.db).admit(name.strip(), _digest(token), time.time())
    return token


def revoke(record: Record, name: str) -> None:
    reviewers = Reviewers(record.db)
    if not reviewers.revoke(name.strip(), time.time()):
        known = [reviewer.name for reviewer in reviewers.all()]
        raise UsageError(f"There is no reviewer {name!r}. {suggest(name, known)}")


def holder(record: Record, token: str) -> str | None:
    """The name of the reviewer whose token this is, unless it has been revoked."""
    return Reviewers(record.db).holder(_digest(token))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
