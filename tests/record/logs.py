"""Writing rows by hand, as a runtime would."""

from stepgraph.record import codec
from stepgraph.record.decisions import Decision, Decisions, Plan
from stepgraph.record.models import Checkpoint, Due, Task


def checkpoint(journal, values=None, due=(), ns="", **more):
    refs = {key: journal.put(codec.encode(value)).ref for key, value in (values or {}).items()}
    state = journal.put_state(refs).ref
    dues = [Due(name, name, []) for name in due]
    return journal.add(Checkpoint(0, 0, ns, None, 0, 0, "loop", 0, 0.0, state, dues, **more))


def task(journal, after, name, status="done", **more):
    return journal.add(Task(0, 0, after.opened, name, name, status, 0.0, 0.0, **more))


def thread(record, name="t", **values):
    journal = record.journal(name, "stepgraph")
    checkpoint(journal, values)
    journal.flush()
    return journal


def decision(record, thread, item="item"):
    """An approval that has yet to be carried out."""
    fields = ("tester", "shop", thread, "", item, "Send?", "", "approved", "", "{}", "[]", "")
    return Decisions(record.db).add(Decision(0, 1e9 + 0.25, *fields), Plan("salt", 1, ["send"]))
