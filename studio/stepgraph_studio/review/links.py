"""Reviewers' personal links. A token is shown once; the record keeps only its digest."""

import hashlib
import secrets
import time

from stepgraph.errors import UsageError, suggest
from stepgraph.record.reviewers import Reviewers
from stepgraph.record.store import Record
from stepgraph_studio.review.accounts import as_listed


def address(origin: str, token: str) -> str:
    return f"{origin}/?token={token}"


def make_token(record: Record, name: str) -> str:
    """A new token for a reviewer. Any earlier one of theirs stops working."""
    if not name.strip() or not name.isprintable():
        raise UsageError("A reviewer needs a name, on one line.")
    token = secrets.token_urlsafe(24)
    Reviewers(record.db).admit(name.strip(), _digest(token), time.time())
    return token


def revoke(record: Record, name: str) -> None:
    """Ends a personal link, or takes an account off the list."""
    reviewers = Reviewers(record.db)
    if not any(reviewers.revoke(each, time.time()) for each in (name.strip(), as_listed(name))):
        known = [reviewer.name for reviewer in reviewers.all()]
        raise UsageError(f"There is no reviewer {name!r}. {suggest(name, known)}")


def holder(record: Record, token: str) -> str | None:
    """The name of the reviewer whose token this is, unless it has been revoked."""
    return Reviewers(record.db).holder(_digest(token))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
