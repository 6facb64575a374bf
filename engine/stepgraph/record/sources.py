"""Telling what kind of database a user has named, and opening it."""

import os
import re
import sqlite3
from typing import Any

from stepgraph.errors import RecordError, UsageError
from stepgraph.record.database import Database
from stepgraph.record.sqlite import SqliteDatabase
lazy from stepgraph.record.postgres.address import address_of

type Source = str | os.PathLike[str] | sqlite3.Connection

_POSTGRES = re.compile(r"postgres(ql)?://|(host|hostaddr|port|dbname|user|password|service) *=")
# `Path` makes one slash of a URL's two.
_URL = re.compile(r"\s*([\w+.-]{2,})://|(postgres(?:ql)?):[/\\]")


def is_server(source: str) -> bool:
    """Whether it is meant for a server rather than a file. Such text must never be shown."""
    return bool(_POSTGRES.match(source) or _URL.match(source))


def open_database(source: Source) -> Database:
    if isinstance(source, sqlite3.Connection) or not is_server(text := str(source)):
        return SqliteDatabase(source)
    if not _POSTGRES.match(text):
        raise UsageError("A record is a file's path, or text that starts with postgresql://.")
    try:
        from stepgraph.record.postgres.database import PostgresDatabase
    except ImportError as error:
        raise RecordError('PostgreSQL needs psycopg: pip install "stepgraph[postgres]"') from error
    return PostgresDatabase(text)


def postgres_source(conn: Any) -> str:
    """A URL as it is, or the address of psycopg's connection or pool, which stays the caller's."""
    if isinstance(conn, str) and _POSTGRES.match(conn):
        return conn
    if hasattr(conn, "pgconn") or hasattr(conn, "conninfo"):
        return address_of(conn)
    raise UsageError("Give a URL that starts with postgresql://, or a psycopg connection or pool.")
