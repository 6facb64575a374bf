"""Reading what a run asks, in each form that it may take, and wording the answer it expects.

A request has one part for each thing to decide. Only a form that we recognise can be approved or
rejected. Any other is simply answered, since nobody can tell what its "no" would look like.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from stepgraph.record.models import ROOT_KEY
from stepgraph.record.secrets import is_secret_name
from stepgraph_studio.analysis.values import as_message, fields_of, items_of
from stepgraph_studio.review.wording import label, step_name, storable

type Verb = Literal["approve", "edit", "reply", "reject", "ignore", "answer"]
type Schema = Mapping[str, Any]

_MIDDLEWARE: dict[str, Verb] = {
    "approve": "approve",
    "edit": "edit",
    "respond": "reply",
    "reject": "reject",
}
_INBOX: dict[str, Verb] = {
    "allow_accept": "approve",
    "allow_edit": "edit",
    "allow_respond": "reply",
    "allow_ignore": "ignore",
}
_STOCK_DESCRIPTION = "Tool execution requires approval\n\nTool: "
"""How the middleware's own description begins. The rest repeats the arguments, as Python."""
_PROMPT_KEYS = ("question", "prompt", "title", "message", "task", "instruction")
_TITLE = 160


@dataclass(slots=True, frozen=True)
class Part:
    title: str
    verbs: tuple[Verb, ...]
    facts: Any = None
    """What to read, as inert data."""
    description: str = ""
    name: str = ""
    """The tool's name."""
    editable: Any = None
    schema: Schema = field(default_factory=dict)
    """Of an edit or an answer, as far as it is known."""


@dataclass(slots=True, frozen=True)
class Choice:
    verb: Verb
    value: Any = None
    """What an edit or an answer gives."""
    text: str = ""
    """A reply, or a reason."""


@dataclass(slots=True, frozen=True)
class Request:
    form: Literal["pause", "inbox", "batch", "call", "typed", "plain"]
    title: str
    parts: list[Part]
    schema: Schema = field(default_factory=dict)
    """The question's `response_schema`, which its parts' references point into."""

    @property
    def kind(self) -> str:
        kinds = {"pause": "approval", "typed": "question", "plain": "question"}
        return kinds.get(self.form, "action")

    @property
    def approvable(self) -> bool:
        return all("approve" in part.verbs for part in self.parts)

    def answer(self, choices: Sequence[Choice]) -> Any:
        """The value that the node is resumed with."""
        pairs = list(zip(self.parts, choices, strict=True))
        if self.form == "inbox":
            return [_inbox_response(*pair) for pair in pairs]
        if self.form == "batch":
            return {"decisions": [_middleware_decision(*pair) for pair in pairs]}
        return _middleware_decision(*pairs[0]) if self.form == "call" else choices[0].value


def read_question(value: Any, schema: Schema | None, node: str, title: str = "") -> Request:
    """`title` is the one in the node's metadata, if any."""
    if (parts := _call_parts(value, schema or {})) is not None:
        return Request("call", title or parts[0].title, parts, schema or {})
    if schema is None and (parts := _batch_parts(value)):
        return Request("batch", title or _joint_title(parts), parts)
    if schema is None and (parts := _inbox_parts(value)):
        return Request("inbox", title or _joint_title(parts), parts)
    asked, facts = _prompt(value) if not title else ("", value)
    title = title or asked or f"{step_name(node)} needs an answer"
    part = Part(title, ("answer",), facts, editable=value, schema=schema or {})
    return Request("plain" if schema is None else "typed", title, [part], schema or {})


def read_pause(
    nodes: Sequence[str], notes: Notes, state: Mapping[str, Any], schema: Schema
) -> Request:
    """A pause before nodes. `state` holds only what the reviewer may see."""
    title = notes.title or f"{' and '.join(map(step_name, nodes))}?"
    editable = {key: state.get(key) for key in notes.edit}
    facts = {key: v for key, v in state.items() if key in editable or not is_conversation(v)}
    declared = schema.get("properties", {})
    own = {"type": "object", "properties": {key: declared.get(key, {}) for key in editable}}
    verbs: tuple[Verb, ...] = ("approve", "edit", "reject") if editable else ("approve", "reject")
    return Request("pause", title, [Part(title, verbs, facts, "", "", editable, own)], schema)


@dataclass(slots=True, frozen=True)
class Notes:
    """What nodes say under `review` in their metadata."""

    title: str
    show: list[str] | None
    edit: list[str]

    @classmethod
    def of(cls, metadata: Sequence[Mapping[str, Any]]) -> Notes:
        notes = [note for each in metadata if isinstance(note := each.get("review"), dict)]
        limits = any("show" in note for note in notes)
        title = " ".join(dict.fromkeys(str(note["title"]) for note in notes if note.get("title")))
        return cls(title, _keys(notes, "show") if limits else None, _keys(notes, "edit"))

    def visible(self, keys: Sequence[str]) -> list[str]:
        named = self.show
        if named is None:
            private = (key for key in keys if key.startswith("_") or is_secret_name(key))
            hidden = set(private) - {ROOT_KEY}
            named = [key for key in keys if key not in hidden]
        return [key for key in dict.fromkeys([*named, *self.edit]) if key in keys]


def is_conversation(value: Any) -> bool:
    items = items_of(value)
    return bool(items and as_message(items[0]) and as_message(items[-1]))


def _keys(notes: list[dict[str, Any]], name: str) -> list[str]:
    given = (note.get(name) or () for note in notes)
    lists = (keys if isinstance(keys, list | tuple) else [keys] for keys in given)
    return list(dict.fromkeys(str(key) for keys in lists for key in keys))


def _prompt(value: Any) -> tuple[str, Any]:
    """The sentence that asks, and the rest."""
    if isinstance(value, str):
        return (storable(value), None) if len(value) <= _TITLE else ("", value)
    fields = fields_of(value) or {}
    for key in _PROMPT_KEYS:
        if isinstance(text := fields.get(key), str) and 0 < len(text) <= _TITLE:
            return storable(text), {name: part for name, part in fields.items() if name != key}
    return "", value


def _joint_title(parts: list[Part]) -> str:
    names = list(dict.fromkeys(part.title for part in parts))
    return names[0] if len(parts) == 1 else f"{len(parts)} actions: {', '.join(names)}"


def _action(name: str, args: Any, about: Any, verbs: list[Verb], schema: Any = None) -> Part:
    about = about if isinstance(about, str) and not about.startswith(_STOCK_DESCRIPTION) else ""
    ordered = tuple(v for v in ("approve", "edit", "reply", "reject", "ignore") if v in verbs)
    schema = schema if isinstance(schema, dict) else {}
    return Part(storable(label(name)), ordered, args, storable(about), name, args, schema)


def _inbox_parts(value: Any) -> list[Part] | None:
    parts = []
    for request in items_of(value) or [value]:
        match request:
            case {"action_request": {"action": str(name), "args": args}, "config": dict(config)}:
                verbs = [verb for flag, verb in _INBOX.items() if config.get(flag)]
                parts.append(_action(name, args, request.get("description"), verbs))
            case _:
                return None
    return parts


def _inbox_response(part: Part, choice: Choice) -> dict[str, Any]:
    if choice.verb == "reply":
        return {"type": "response", "args": choice.text}
    if choice.verb == "ignore":
        return {"type": "ignore", "args": None}
    kind, args = ("edit", choice.value) if choice.verb == "edit" else ("accept", part.editable)
    return {"type": kind, "args": {"action": part.name, "args": args}}


def _batch_parts(value: Any) -> list[Part] | None:
    try:
        configs = {config["action_name"]: config for config in value["review_configs"]}
        return [
            _action(
                str(action["name"]),
                action["args"],
                action.get("description"),
                [
                    v
                    for k, v in _MIDDLEWARE.items()
                    if k in configs[action["name"]]["allowed_decisions"]
                ],
                configs[action["name"]].get("args_schema"),
            )
            for action in value["action_requests"]
        ]
    except KeyError, TypeError, IndexError:  # Some other request.
        return None


def _call_parts(value: Any, schema: Schema) -> list[Part] | None:
    """A single tool call. Only its schema says which decisions it allows."""
    match value:
        case {"type": "tool_approval", "name": str(name), "args": args}:
            arms = dict(_decision_arms(schema))
            edit = resolve(arms.get("edit", {}).get("edited_action"), schema)
            verbs = [verb for kind, verb in _MIDDLEWARE.items() if kind in arms]
            args_schema = edit.get("properties", {}).get("args")
            part = _action(name, args, value.get("description"), verbs, args_schema)
            return [part] if verbs else None
    return None


def _decision_arms(schema: Schema) -> Iterator[tuple[Any, Schema]]:
    for arm in schema.get("oneOf") or schema.get("anyOf") or [schema]:
        properties = resolve(arm, schema).get("properties", {})
        yield resolve(properties.get("type"), schema).get("const"), properties


def _middleware_decision(part: Part, choice: Choice) -> dict[str, Any]:
    if choice.verb == "edit":
        return {"type": "edit", "edited_action": {"name": part.name, "args": choice.value}}
    if choice.verb == "approve":
        return {"type": "approve"}
    return {"type": "respond" if choice.verb == "reply" else "reject", "message": choice.text}


def resolve(schema: Any, root: Schema) -> dict[str, Any]:
    """A schema with its reference followed. One that points outside `root` says nothing."""
    if not isinstance(schema, Mapping):
        return {}
    own = {key: part for key, part in schema.items() if key != "$ref"}
    if len(own.get("allOf", ())) == 1:
        return resolve(own.pop("allOf")[0], root) | own
    if not str(reference := schema.get("$ref")).startswith("#"):
        return own
    target: Any = root
    for name in str(reference).split("/")[1:]:
        target = target.get(name) if isinstance(target, Mapping) else None
    return {**target, **own} if isinstance(target, Mapping) else own
