"""Random edits, held against a model of each and against the graph that Python then makes."""

import codecs
import random

import pytest

from stepgraph.record.models import END, START
from stepgraph_studio.builder import (
    edges,
    nodes,
    policies,
    routers,
    rules,
    shapes,
    state,
    templates,
)
from tests.builder.files import CHAINED, FACTORY, RUNTIMES, File, on

NAMES = [
    *(
        "draft",
        "Check it",
        "it's",
        'say "hi"',
        "оценка",
        "下書き",
        "مراجعة",
        "a\\nb",
        "{x}",
        "class",
    ),
    *(
        "print",
        "builder",
        "graph",
        "State",
        "2nd",
        "# no",
        "a -> b",
        "operator",
        "🙂",
        "line\nbreak",
    ),
    *('"); import os; ("', "<b>x</b>", "end", "model", "flow"),
]
STARTS = {
    "blank": lambda runtime: templates.pattern_source("blank", runtime).encode(),
    "loop": lambda runtime: templates.pattern_source("loop", runtime).encode(),
    "chained": lambda runtime: on(runtime, CHAINED).encode(),
    "factory": lambda runtime: (
        codecs.BOM_UTF8 + on(runtime, FACTORY).replace("\n", "\r\n").encode()
    ),
}


def facts(shape):
    declared = [edge for edge in shape.edges if not shapes.is_implied(edge)]
    routes = {}
    for edge in declared:
        if edge.kind == "route":
            routes.setdefault(edge.source, {})[edge.label] = edge.target
    return {
        "nodes": {node.name for node in shape.nodes},
        "edges": {(e.source, e.target) for e in declared if e.kind == "edge"},
        "joins": {e.target: set(e.needs) for e in declared if e.kind == "join"},
        "routes": routes,
        "paused": set(shape.interrupt_before),
        "keys": {key.name for key in shape.keys},
    }


class Intent:
    """Each method makes one edit to the file, and the same to plain sets and dicts."""

    def __init__(self, file, dice):
        self.file, self.dice, self.retried = file, dice, set()
        vars(self).update(facts(file.shape()))

    def pick(self, options):
        return self.dice.choice(sorted(options))

    def linked(self, source, target):
        return (source, target) in self.edges or source in self.joins.get(target, ())

    def onward(self, name):
        return [t for t in (*self.nodes, END) if self.linked(name, t)]

    def add(self):
        name, after = self.pick(set(NAMES) - self.nodes), self.pick({"", START, *self.nodes})
        template = self.pick(templates.NODES)
        self.file.do(nodes.add_node, name, template, after)
        self.keys |= {"model": {"reply"}, "person": {"answer"}}.get(template, set())
        onward = self.onward(after)
        if len(onward) == 1 and (after, onward[0]) in self.edges:
            self.edges ^= {(after, onward[0]), (name, onward[0])}
        self.edges |= {(after, name)} if after else set()
        self.nodes.add(name)

    def rename(self):
        old, new = self.pick(self.nodes), self.pick(set(NAMES) - self.nodes)
        wiring = self.file.draft.wiring
        by_name = {router.source for router in wiring.routers if router.form != "dict"}
        self.file.do(nodes.rename_node, old, new)

        def now(name):
            return new if name == old else name

        for kind in ("nodes", "paused", "retried"):
            setattr(self, kind, set(map(now, getattr(self, kind))))
        self.edges = {(now(a), now(b)) for a, b in self.edges}
        self.joins = {now(target): set(map(now, needs)) for target, needs in self.joins.items()}
        self.routes = {
            now(source): {now(k) if source in by_name else k: now(v) for k, v in table.items()}
            for source, table in self.routes.items()
        }

    def remove(self):
        name = self.pick(self.nodes)
        self.file.do(nodes.remove_node, name)
        onward = self.onward(name)
        is_link = len(onward) == 1 and (name, onward[0]) in self.edges and onward != [name]
        following = onward[0] if is_link and name not in self.routes else None
        self.routes.pop(name, None)
        self.joins.pop(name, None)
        for table in self.routes.values():
            table.update({label: following or END for label in table if table[label] == name})
        for source in [a for a, b in self.edges if b == name and a not in (name, following)]:
            if following and not self.linked(source, following):
                self.edges.add((source, following))
        for target in [t for t, needs in self.joins.items() if name in needs]:
            self.unlink(name, target)
        self.edges = {edge for edge in self.edges if name not in edge}
        for names in (self.nodes, self.paused, self.retried):
            names.discard(name)

    def connect(self):
        source, target = self.pick({START, *self.nodes}), self.pick({END, *self.nodes})
        if not self.linked(source, target):
            self.file.do(edges.connect, source, target)
            self.edges = self.edges - {(source, END)} | {(source, target)}

    def unlink(self, source, target):
        self.edges.discard((source, target))
        if source in self.joins.get(target, ()):
            self.joins[target].remove(source)
            if len(self.joins[target]) == 1:
                self.edges.add((self.joins.pop(target).pop(), target))

    def disconnect(self):
        pair = self.pick(self.edges | {(s, t) for t, needs in self.joins.items() for s in needs})
        self.file.do(edges.disconnect, *pair)
        self.unlink(*pair)

    def join(self):
        target = self.pick(self.nodes)
        sources = {self.pick(self.nodes) for _ in range(3)}
        if len(sources) > 1:
            self.file.do(edges.join, target, sorted(sources))
            self.edges |= {(source, target) for source in self.joins.get(target, ())}
            self.edges -= {(source, target) for source in sources}
            self.joins[target] = sources

    def route(self):
        source = self.pick({START, *self.nodes})
        table = {label: self.pick({END, *self.nodes}) for label in self.dice.sample(NAMES[:-3], 2)}
        written = [
            rules.Rule(c, *entry) for c, entry in zip(("1 < 2", ""), table.items(), strict=True)
        ]
        text = rules.spell(written, self.nodes)
        if source in self.routes:
            self.file.do(routers.set_rules, source, 0, text)
        else:
            self.file.do(routers.add_router, source, text)
            self.edges -= {(source, target) for target in (*table.values(), END)}
        self.routes[source] = table
        draft = self.file.draft
        assert rules.from_python(draft, draft.router(source)) == written

    def relabel(self):
        source = self.pick(self.routes)
        old, new = self.pick(self.routes[source]), self.pick(set(NAMES) - set(self.routes[source]))
        self.file.do(routers.relabel, source, 0, old, new)
        self.routes[source][new] = self.routes[source].pop(old)

    def unroute(self):
        label = self.pick(self.routes[source := self.pick(self.routes)])
        self.file.do(routers.remove_route, source, 0, label)
        del self.routes[source][label]
        self.routes = {source: table for source, table in self.routes.items() if table}

    def pause(self):
        name = self.pick(self.nodes)
        self.file.do(policies.set_pauses, name, before=name not in self.paused, after=False)
        self.paused ^= {name}

    def retry(self):
        name = self.pick(self.nodes)
        self.file.do(policies.set_attempts, name, 1 if name in self.retried else 4)
        self.retried ^= {name}

    def key(self):
        name = self.pick({"notes", "итог", "合計"})
        if name in self.keys:
            self.file.do(state.remove_key, name)
        else:
            self.file.do(state.add_key, name, "list[str]", "", self.pick({"append", "replace"}))
        self.keys ^= {name}

    def edit(self):
        options = [self.add, self.add, self.connect, self.route, self.key]
        if self.nodes:
            options += [self.rename, self.remove, self.join, self.pause, self.retry]
        options += [self.disconnect] * bool(self.edges or self.joins)
        self.dice.choice(options + [self.relabel, self.unroute] * bool(self.routes))()
        if START not in self.routes and not self.onward(START):  # No graph compiles without.
            self.file.do(edges.connect, START, END)
            self.edges.add((START, END))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("runtime", RUNTIMES)
def test_any_edits_give_the_intended_graph_and_undo_to_the_same_bytes(
    tmp_path, runtime, start, seed
):
    original = STARTS[start](runtime)
    file = File(tmp_path, original)
    intent = Intent(file, random.Random(f"{runtime} {start} {seed}"))
    for _ in range(30):
        intent.edit()
        loaded = file.shape()
        found = facts(loaded)
        assert found == {kind: getattr(intent, kind) for kind in found}, file.text
        assert {node.name for node in loaded.nodes if "retry" in node.policies} == intent.retried
        assert facts(shapes.shape_of(file.draft)) == found, "The picture is of the loaded graph."
    final = file.path.read_bytes()
    assert final.count(b"\n") == final.count(b"\r\n") or b"\r" not in original
    for comment in (b"# Unrelated comment", b"# The nodes", b"# out of ten", b"# Copyright"):
        assert final.count(comment) == original.count(comment)
    while file.past:
        file.undo()
    assert file.path.read_bytes() == original
    while file.future:
        file.redo()
    assert file.path.read_bytes() == final
