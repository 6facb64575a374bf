"""Who may review: holders of personal tokens, of which only digests are kept, and accounts."""

from msgspec import Struct

from stepgraph.record.database import Database

_ACCOUNT = "account "
"""With the name, it stands in for the digest of a reviewer who signs in. No token hashes to it."""


class Reviewer(Struct):
    name: str
    created: float
    revoked: float | None
    signs_in: bool


class Reviewers:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Reviewer]:
        sql = "select name, created, revoked, digest from sg_reviewers order by name"
        return [
            Reviewer(name, created, revoked, digest.startswith(_ACCOUNT))
            for name, created, revoked, digest in self._db.rows(sql)
        ]

    def has_links(self) -> bool:
        return any(not (one.signs_in or one.revoked) for one in self.all())

    def allow(self, account: str, now: float) -> None:
        self.admit(account, _ACCOUNT + account, now)

    def is_allowed(self, account: str) -> bool:
        return self.holder(_ACCOUNT + account) is not None

    def admit(self, name: str, digest: str, now: float) -> None:
        """Gives a reviewer a token, in place of any that they had."""
        sql = """insert into sg_reviewers values (?, ?, ?, null) on conflict (name)
        do update set digest = excluded.digest, created = excluded.created, revoked = null"""
        with self._db:
            self._db.change(sql, [(name, digest, now)])

    def revoke(self, name: str, now: float) -> bool:
        sql = "update sg_reviewers set revoked = coalesce(revoked, ?) where name = ?"
        with self._db:
            return bool(self._db.change(sql, [(now, name)]))

    def holder(self, digest: str) -> str | None:
        sql = "select name from sg_reviewers where digest = ? and revoked is null"
        return next((name for (name,) in self._db.rows(sql, digest)), None)
