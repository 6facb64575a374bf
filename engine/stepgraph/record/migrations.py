"""The record's tables. Each entry of `MIGRATIONS` makes one format version from the one before."""

MAY_WAIT = """status = 'paused' and reason in ('question', 'before') or status = 'failed'
or branch <> 0 and status <> 'running'"""
"""The threads in which something may wait for a person, or lie displaced by a fork."""

NEAR = 16
FAR_TASK = f"id - opened not between 0 and {NEAR}"
"""The task rows that are indexed. The others lie just after their checkpoint, and are found by id.

A commit costs by the page, so the usual step is kept out of every index.
"""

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
        f"create index sg_threads_waiting on sg_threads (key) where {MAY_WAIT}",
        """create table sg_queue (
            item text primary key, thread text not null, graph text not null,
            checkpoint text not null, node text not null, since real not null, kind text not null,
            title text not null, gist text not null, approvable integer not null,
            words text not null)""",
        "create index sg_queue_by_age on sg_queue (since, item, kind, graph)",
        "create index sg_queue_by_thread on sg_queue (thread)",
        """create table sg_queue_marks (
            thread text primary key, thread_key integer not null, seen integer not null)""",
        """create table sg_decisions (
            id integer primary key autoincrement, decided real not null, reviewer text not null,
            graph text not null, thread text not null, checkpoint text not null,
            item text not null, title text not null, gist text not null, verdict text not null,
            reason text not null, shown text not null, changes text not null, sent text not null,
            words text not null)""",
        "create index sg_decisions_by_item on sg_decisions (item)",
        """create table sg_outcomes (
            decision integer primary key, concluded real not null, outcome text not null,
            detail text not null)""",
        *(
            f"""create trigger {table}_no_{verb} before {verb} on {table}
            begin select raise(abort, 'the decision log is only ever added to'); end"""
            for table in ("sg_decisions", "sg_outcomes")
            for verb in ("update", "delete")
        ),
        """create table sg_errands (
            decision integer primary key, thread text not null, item text not null unique,
            plan blob not null, begun integer not null)""",
        """create table sg_reviewers (
            name text primary key, digest text not null unique, created real not null,
            revoked real)""",
    ),
    (
        """create table sg_orders (
            id text primary key, thread text not null, graph text not null, body blob not null,
            steering text not null, worker text not null, begun integer, mishaps integer not null,
            progress blob not null, outcome blob, version integer not null,
            changed real not null)""",
        "create unique index sg_orders_open on sg_orders (thread) where outcome is null",
        "create table sg_workers (id text primary key, graphs text not null)",
        "drop index sg_threads_by_status",
        "drop index sg_checkpoints_by_ns",
        "drop index sg_tasks_by_step",
        "create index sg_checkpoints_inner on sg_checkpoints (ns, id) where ns <> ''",
        f"create index sg_tasks_far on sg_tasks (opened) where {FAR_TASK}",
    ),
)

THREAD_TABLES = ("sg_checkpoints", "sg_tasks", "sg_values", "sg_runs", "sg_branches", "sg_notes")
"""The tables whose rows belong to a thread, by the range of their ids."""
