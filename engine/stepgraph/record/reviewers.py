"""Who may review. Only a digest of each personal token is kept."""

from msgspec import Struct

from stepgraph.record.database import Database


class Reviewer(Struct):
    name: str
    created: float
    revoked: float | None


class Reviewers:
    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[Reviewer]:
        sql = "select name, created, revoked from sg_reviewers order by name"
        return [Reviewer(*row) for row in self._db.rows(sql)]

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
