"""The worker's answers to the studio's queries. One that cannot be answered raises."""

from typing import assert_never

from stepgraph.errors import CodecError, UsageError
from stepgraph.record import codec
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace import protocol, recorded
from stepgraph_studio.workspace.worker import running, stacks, trials, typed, watching
from stepgraph_studio.workspace.worker.loading import Loader
from stepgraph_studio.workspace.worker.output import Capture


def answer(loader: Loader, capture: Capture, query: protocol.Query) -> object:
    match query:
        case protocol.Edit():
            return _edit(loader, query)
        case protocol.PutItem():
            return _put_item(loader, query)
        case protocol.Evaluate():
            history, wanted = loader.record.history(query.thread), set(query.checkpoints)
            rows = history.checkpoints(min(wanted, default=1) - 1, max(wanted, default=0))
            return watching.read(history, query.expression, [c for c in rows if c.n in wanted])
        case protocol.Try():
            return trials.try_node(loader, capture, query)
        case protocol.Stacks():
            return stacks.stacks_of(loader.graphs[query.graph].shape, query.node)
    assert_never(query)


def _edit(loader: Loader, edit: protocol.Edit) -> protocol.Edited:
    history = loader.record.history(edit.place.thread)
    checkpoint = recorded.checkpoint_at(history, edit.place.checkpoint)
    refs = history.refs(checkpoint)
    with running.opened(loader, edit.place) as (runner, request):
        given = {
            key: plain.parse(text, f"The value of {key!r}") for key, text in edit.texts.items()
        }
        before = {key: history.stored(refs[key]).data for key in given if key in refs}
        old = {}
        for key, data in before.items():
            try:
                old[key] = codec.decode(data)
            except CodecError:
                continue  # Its class has gone, and replacing the value is how to mend that.
        values = typed.fit_state(given, old, runner.state_types(checkpoint.ns))
        after = {key: codec.encode(value) for key, value in values.items()}
        changed = {key: value for key, value in values.items() if after[key] != before.get(key)}
        next_before = recorded.next_nodes(history, checkpoint)
        edited = runner.edit(request, changed, preview=edit.preview)
    return protocol.Edited(
        edited.checkpoint or 0,
        {key: before[key] for key in changed if key in before},
        {key: after[key] for key in changed},
        tuple(next_before),
        tuple(edited.next),
        tuple(edited.notes),
    )


def _put_item(loader: Loader, put: protocol.PutItem) -> bool:
    if not put.key:
        raise UsageError("An item needs a key.")
    old = loader.store.get(put.namespace, put.key, refresh_ttl=False)
    value = typed.fit(plain.parse(put.text, "The item"), old.value if old else {}, path=put.key)
    loader.store.put(put.namespace, put.key, value)
    return True
