"""Reading a server's address, without ever repeating its password."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from stepgraph.errors import UsageError


def parse(source: str) -> dict[str, Any]:
    """libpq's complaints quote the URL, and it takes parts of an unescaped password for names."""
    try:
        parts: dict[str, Any] | None = conninfo_to_dict(source)
    except psycopg.Error, UnicodeError:
        parts = None
    if (
        parts is None
        or "@" in f"{parts.get('host')}{parts.get('dbname')}"
        or not re.fullmatch(r"[\d,]*", parts.get("port", ""))
    ):
        raise UsageError(
            "The PostgreSQL URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE"
            ", with any @, /, % or space in the password as %40, %2F, %25 or %20."
        )
    return parts


def public_name(parts: dict[str, Any]) -> str:
    user = f"{parts['user']}@" if "user" in parts else ""
    port = f":{parts['port']}" if "port" in parts else ""
    host = parts.get("host", "").replace("/", "%2F")
    return f"postgresql://{user}{host}{port}/{parts.get('dbname', '')}"


def address_of(conn: Any) -> str:
    if hasattr(conn, "pgconn"):
        parts = conn.info.get_parameters() | {"password": conn.info.password or None}
    else:
        known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
        parts = parse(conn.conninfo) | {k: v for k, v in (conn.kwargs or {}).items() if k in known}
    return make_conninfo(user=parts.pop("user", ""), **parts)
