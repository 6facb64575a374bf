"""A thread as a reader sees it, without ids, times or a runtime's private parts."""

from stepgraph.record.models import node_path


def state(record, thread="t", ns=""):
    history = record.history(thread)
    return history.values(history.latest(ns, history.line()))


def status(record, thread="t"):
    found = record.thread(thread)
    return found.status, found.reason


def questions(record, thread="t"):
    history = record.history(thread)
    return {q.id: history.value(q.value) for _, q in history.moment().questions()}


def before(record, node, thread="t"):
    """The first checkpoint at which a node is due."""
    checkpoints = record.history(thread).checkpoints()
    return next(c for c in checkpoints if any(due.node == node for due in c.due))


def outline(record, thread="t"):
    history = record.history(thread)
    checkpoints = history.checkpoints()
    place = {c.n: index for index, c in enumerate(checkpoints)}
    branch = {b.n: index for index, b in enumerate(history.branches(), 1)}

    def value(ref):
        return "open" if ref is None else history.value(ref)

    def task(row):
        writes = [
            (w.key, value(w.value), w.overwrite and not row.node.startswith("__"))
            for w in row.writes
        ]
        asked = [(value(q.value), value(q.answer)) for q in row.questions if not q.inner]
        return row.node, row.status, writes, asked, row.error and row.error.type

    return [
        {
            "place": (node_path(c.ns), c.source, c.step, branch.get(c.branch, 0)),
            "links": (place.get(c.parent), place[c.opened], place.get(c.outer)),
            "state": history.values(c),
            "ran": [task(history.task(n)) for n in c.ran],
            "due": [(d.node, d.why, d.payload and value(d.payload)) for d in c.due],
            "ended": c.ended,
            "waiting": [(w.node, sorted(w.needs), sorted(w.seen)) for w in c.waiting],
        }
        for c in checkpoints
    ]
