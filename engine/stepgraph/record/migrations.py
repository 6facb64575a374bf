"""The record's tables. Each entry of `MIGRATIONS` makes one format version from the one before."""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """create table sg_threads (
            key integer primary key autoincrement, id text not null unique, salt text not null,
            runtime text not null, graph text not null, title text not null, status text not null,
            reason text not null, branch integer not null, last integer not null,
            created real not null, updated real not null)""",
        "create index sg_threads_by_status on sg_threads (status)",
        """create table sg_checkpoints (
            id integer primary key, branch integer not null, ns text not null, alias text,
            body blob not null)""",
        "create index sg_checkpoints_by_ns on sg_checkpoints (ns, id)",
        "create index sg_checkpoints_by_alias on sg_checkpoints (alias) where alias is not null",
        """create table sg_tasks (
            id integer primary key, opened integer not null, body blob not null)""",
        "create index sg_tasks_by_step on sg_tasks (opened)",
        """create table sg_values (
            id integer primary key, base integer, cost integer not null, data blob not null)""",
        "create table sg_runs (id integer primary key, body blob not null)",
        "create table sg_branches (id integer primary key, body blob not null)",
        "create table sg_notes (id integer primary key, text text not null, updated real not null)",
        "create table sg_shapes (digest text primary key, body blob not null)",
        """create table sg_items (
            namespace text not null, key text not null, created bigint not null,
            updated bigint not null, ttl bigint, expires bigint, value blob not null, vectors blob,
            primary key (namespace, key))""",
        "create index sg_items_by_expiry on sg_items (expires) where expires is not null",
    ),
)

THREAD_TABLES = ("sg_checkpoints", "sg_tasks", "sg_values", "sg_runs", "sg_branches", "sg_notes")
"""The tables whose rows belong to a thread, by the range of their ids."""
