"""What a record holds beside its threads, and moves with them: the decision log and the store.

Reviewers' links stay behind, since importing a file must not let anyone in.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from stepgraph.record import codec
from stepgraph.record.decisions import Decision, Decisions, Errand
from stepgraph.record.store import Record

type _Item = tuple[str, str, int, int, int | None, int | None, bytes, bytes | None]
_PUT_ITEM = """insert into sg_items values (?, ?, ?, ?, ?, ?, ?, ?) on conflict (namespace, key)
do update set updated = excluded.updated, ttl = excluded.ttl, expires = excluded.expires,
value = excluded.value, vectors = excluded.vectors where excluded.updated > sg_items.updated"""


@dataclass(slots=True)
class Belongings:
    decisions: list[Decision]
    """Oldest first."""
    concluded: dict[int, float]
    errands: dict[int, Errand]
    """Both by the decision's number in the record that they were read from."""
    items: list[_Item]

    @staticmethod
    def read(record: Record) -> Belongings:
        log = Decisions(record.db)
        decisions = msgspec.convert(msgspec.to_builtins(list(log.every())), list[Decision])
        times = dict(record.db.rows("select decision, concluded from sg_outcomes"))
        errands = [each for thread in log.threads_with_errands() for each in log.errands(thread)]
        items = msgspec.convert(record.db.rows("select * from sg_items"), list[_Item])
        for item in items:
            codec.decode_inert(item[6])
        return Belongings(
            decisions[::-1],
            msgspec.convert(times, dict[int, float]),
            {errand.decision: errand for errand in errands},
            items,
        )

    def write(self, record: Record, names: Mapping[str, str]) -> None:
        """`names` gives each imported thread's id here. Of two items, the newer stays."""
        db, log = record.db, Decisions(record.db)
        with db:
            db.send(_PUT_ITEM, self.items)
            known = set(db.rows("select item, reviewer, decided from sg_decisions"))
            deciding = {item for (item,) in db.rows("select item from sg_errands")}
            for old in self.decisions:
                if (old.item, old.reviewer, old.decided) in known:
                    continue
                new = msgspec.structs.replace(old, thread=names.get(old.thread, old.thread))
                errand = self.errands.get(old.id)
                if errand and old.thread in names and old.item not in deciding:
                    moved = msgspec.structs.replace(errand, decision=log.add(new, errand.plan))
                    log.begin([moved], errand.begun)
                    continue
                if not new.outcome:
                    new.outcome, new.detail = "overtaken", "It was imported too late to act."
                log.add_concluded(new, self.concluded.get(old.id, time.time()))
