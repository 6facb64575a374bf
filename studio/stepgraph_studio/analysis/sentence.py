"""A step in one plain sentence: "score wrote 6; route chose revise; draft is next."."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from stepgraph.record.history import History
from stepgraph.record.models import END, ROOT_KEY, START, Ref
from stepgraph_studio.analysis.changes import KeyChange, StepChanges
from stepgraph_studio.analysis.standing import Pending
from stepgraph_studio.analysis.timeline import Step
from stepgraph_studio.analysis.values import as_message, fields_of, items_of, read, spell

_NAMED = 3
"""Of nodes or keys, how many are named before the rest are counted."""
_QUOTED = 40
_LAMBDA = "condition"
"""The name that both runtimes give a router that has none."""


def sentence(history: History, step: Step, changes: StepChanges, ahead: Sequence[Pending]) -> str:
    """`ahead` holds the tasks after the step."""
    clauses = [*_deeds(history, step, changes), *_choices(step), *_outlook(step, ahead)]
    return "; ".join(dict.fromkeys(clauses)) + "."


def _deeds(history: History, step: Step, changes: StepChanges) -> Iterator[str]:
    if step.kind == "replay":
        yield "A new branch starts here"
    elif step.kind == "input" and step.scope:
        yield f"The run entered {step.scope[-1]}"
    elif step.kind in ("input", "edit"):
        keys = changes.by_task[-1][1] if changes.by_task else []
        yield f"{'The input' if step.kind == 'input' else 'An edit'} {_wrote(history, '', keys)}"
    else:
        yield from _node_deeds(history, changes)


def _node_deeds(history: History, changes: StepChanges) -> Iterator[str]:
    by_node: dict[str, list[list[KeyChange]]] = defaultdict(list)
    for task, keys in changes.by_task:
        by_node[task.node].append(keys)
    if len(changes.by_task) == 1:
        task, keys = changes.by_task[0]
        yield f"{task.node} {_wrote(history, task.node, keys)}"
        return
    written = {change.key: None for _, keys in changes.by_task for change in keys}
    wrote = f"wrote {_listed(list(written)) or 'nothing'}"
    if len(by_node) == 1:
        yield f"{next(iter(by_node))} ran {len(changes.by_task)} times at once and {wrote}"
    else:
        yield f"{_listed(list(by_node))} ran together and {wrote}"


def _wrote(history: History, node: str, keys: Sequence[KeyChange]) -> str:
    changed = [key for key in keys if key.before != key.after]
    if not changed:
        return "changed nothing"
    if len(changed) > _NAMED:
        return f"wrote {_listed([change.key for change in changed])}"
    deeds: dict[str, list[str]] = defaultdict(list)
    for change in changed:
        verb, what = _deed(history, node, change)
        deeds[verb].append(what)
    phrases = [f"{verb} {_listed(objects)}" for verb, objects in deeds.items()]
    return (", and " if len(changed) > len(phrases) else " and ").join(phrases)


def _deed(history: History, node: str, change: KeyChange) -> tuple[str, str]:
    key = "the state" if change.key == ROOT_KEY else change.key
    if change.after is None:
        return "removed", key
    if change.in_place:
        return "changed", f"{key} in place"
    after = read(history, change.after)
    if brief := _brief(after):
        return ("wrote", brief) if key == node else ("set", f"{key} to {brief}")
    items = items_of(after)
    if items and change.before is not None and (added := _growth(history, change.before, items)):
        noun = "message" if as_message(items[-1]) else "item"
        where = "" if key == f"{noun}s" else f" to {key}"
        return "added", f"{added} {noun}{'s' * (added > 1)}{where}"
    return ("wrote" if change.before is None else "changed"), key


def _growth(history: History, before: Ref, after: Sequence[object]) -> int:
    """How many items a list gained, judged by its old last item still being in its place."""
    old = items_of(read(history, before))
    if old is None or len(old) >= len(after) or (old and old[-1] != after[len(old) - 1]):
        return 0
    return len(after) - len(old)


def _brief(value: object) -> str:
    """A value that is short enough to say, or else nothing."""
    if items_of(value) is not None or fields_of(value) is not None:
        return ""
    text = f"“{value}”" if isinstance(value, str) and value else spell(value)
    return text if len(text) <= _QUOTED and "\n" not in text else ""


def _choices(step: Step) -> Iterator[str]:
    checkpoint = step.checkpoint
    chosen: dict[str, list[str]] = defaultdict(list)
    sent: Counter[tuple[str, str]] = Counter()
    reasons = [(why, due.node, due.payload) for due in checkpoint.due for why in due.why]
    for why, target, payload in [*reasons, *((why, END, None) for why in checkpoint.ended)]:
        if why.kind not in ("route", "goto"):
            continue
        who = why.router if why.kind == "route" else why.source
        who = who if who.isidentifier() and who not in (START, _LAMBDA) else "the router"
        if payload is not None:
            sent[who, target] += 1
        else:
            label = why.label or target
            chosen[who].append("the end" if label == END else label)
    for who, labels in list(chosen.items())[:_NAMED]:
        yield f"{who} chose {_listed([f'“{x}”' if ' ' in x != 'the end' else x for x in labels])}"
    for (who, target), tasks in sent.most_common(_NAMED):
        yield f"{who} sent {tasks} task{'s' * (tasks > 1)} to {target}"


def _outlook(step: Step, ahead: Sequence[Pending]) -> Iterator[str]:
    def nodes(items: Iterator[Pending]) -> list[str]:
        return list(dict.fromkeys(item.due.node for item in items))

    if failed := nodes(item for item in ahead if item.status == "failed"):
        yield f"then {_listed(failed)} failed"
    elif asking := nodes(item for item in ahead if item.questions):
        yield f"{_listed(asking)} wait{'s' * (len(asking) == 1)} for an answer"
    elif due := nodes(iter(ahead)):
        yield f"{_listed(due)} {'is' if len(due) == 1 else 'are'} next"
    else:
        yield f"{step.scope[-1]} ends" if step.scope else "the run ends"


def _listed(words: Sequence[str]) -> str:
    if len(words) > _NAMED + 1:
        words = [*words[:_NAMED], f"{len(words) - _NAMED} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
