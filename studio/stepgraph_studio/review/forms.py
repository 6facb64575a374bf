"""A value being filled in or edited, as a tree of controls.

Only what was typed passes through the page, so every other part keeps its value exactly. Text that
cannot be read is kept as typed, and is a fault until it has been mended.
"""

import copy
import datetime
import decimal
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from stepgraph_studio.review import schemas
from stepgraph_studio.review.requests import Schema, resolve
from stepgraph_studio.review.schemas import misfits
from stepgraph_studio.review.wording import label, readable

Path = tuple[str | int, ...]
UNSET: Any = type("Unset", (), {})()
NEEDED = "This needs to be filled in."
_DEEPEST = 12
_KINDS = {"string": "Text", "integer": "Whole number", "number": "Number", "boolean": "Yes or no"}
_FORMATS: dict[str, tuple[Callable[[str], object], str]] = {
    "date": (datetime.date.fromisoformat, "a date, such as 2030-01-31"),
    "date-time": (datetime.datetime.fromisoformat, "a date and time, such as 2030-01-31T09:30"),
    "decimal": (decimal.Decimal, "a number, such as 12.50"),
}


@dataclass(slots=True)
class Control:
    path: Path
    label: str
    kind: Literal["text", "number", "choice", "group", "list", "absent", "fixed"]
    schema: Schema
    required: bool
    nullable: bool
    text: str = ""
    error: str = ""
    choices: list[Any] = field(default_factory=list)
    parts: list[Control] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    variant: int = 0
    removable: bool = False
    extensible: bool = False
    """Whether items, or values with new names, can be added."""

    @property
    def name(self) -> str:
        return json.dumps(self.path)

    @property
    def options(self) -> list[str]:
        return [str(readable(choice)) or "None" for choice in self.choices]

    @property
    def example(self) -> str:
        """How to write the value, where text of any kind will not do."""
        form = _FORMATS.get(self.schema.get("format", ""))
        return label(form[1]) if form else ""

    def walk(self) -> Iterator[Control]:
        yield self
        for part in self.parts:
            yield from part.walk()


class Form:
    def __init__(self, schema: Schema, root: Schema, value: Any = UNSET) -> None:
        self._schema, self._root = schema, root
        self._top: dict[Any, Any] = {} if value is UNSET else {"": copy.deepcopy(value)}
        self._variants: dict[Path, int] = {}
        self._unreadable: dict[Path, tuple[str, str]] = {}
        self._errors: dict[Path, str] = {}
        self.tree = self._build()

    @property
    def value(self) -> Any:
        return self._top.get("")

    def take(self, typed: Mapping[str, str]) -> None:
        """Takes in text by control name. A choice gives its position."""
        for control in self.tree.walk():
            if control.name in typed and control.kind in ("text", "number", "choice"):
                self._unreadable.pop(control.path, None)
                self._errors.pop(control.path, None)
                try:
                    self._put(
                        control.path, _read(control, typed[control.name], self._get(control.path))
                    )
                except ValueError as error:
                    self._unreadable[control.path] = typed[control.name], str(error)
        self.tree = self._build()

    def reshape(self, action: str, name: str, given: str = "") -> None:
        """Adds an item, removes one, or picks a variant by its position."""
        control = next((each for each in self.tree.walk() if each.name == name), None)
        if control is None:
            return
        path, value = control.path, self._get(control.path)
        if action == "vary" and given.isdecimal() and int(given) < len(control.variants):
            self._forget(path)
            self._variants[path] = int(given)
            self._put(path, UNSET)
        elif action == "add" and control.kind == "absent":
            self._put(path, [UNSET] if control.schema.get("type") == "array" else {})
        elif action == "add" and control.extensible and control.kind == "list":
            value.append(UNSET)
        elif action == "add" and control.extensible and given.strip():
            value.setdefault(given.strip(), "")
        elif action == "remove" and control.removable:
            holder = self._get(path[:-1])
            self._forget(path[:-1] if isinstance(holder, list) else path)
            if control.required and control.nullable and not isinstance(holder, list):
                holder[path[-1]] = None
            else:
                del holder[path[-1]]
        self.tree = self._build()

    def check(self, *, against_schema: bool = True) -> bool:
        """Marks each control that is at fault, and tells whether none is."""
        self._errors = {}
        for control in self.tree.walk():
            if self._get(control.path) is UNSET and control.required:
                if control.nullable:
                    self._put(control.path, None)
                else:
                    self._errors[control.path] = NEEDED
        if against_schema and not self._errors and not self._unreadable:
            defined = {
                key: self._root[key] for key in ("$defs", "definitions") if key in self._root
            }
            known = {control.path for control in self.tree.walk()}
            for path, message in misfits({**defined, **self._schema}, self.value):
                where = next(path[:n] for n in range(len(path), -1, -1) if path[:n] in known)
                self._errors.setdefault(where, message)
        self.tree = self._build()
        return not self._errors and not self._unreadable

    def _forget(self, path: Path) -> None:
        """Drops the notes on what lies under a path, which may now be something else."""
        notes: dict[Path, Any]
        for notes in (self._variants, self._unreadable, self._errors):
            for stale in [key for key in notes if key[: len(path)] == path]:
                del notes[stale]

    def _get(self, path: Path) -> Any:
        value: Any = self._top
        for step in ("", *path):
            value = value[step] if isinstance(step, int) else value.get(step, UNSET)
        return value

    def _put(self, path: Path, value: Any) -> None:
        holder, key = (self._get(path[:-1]), path[-1]) if path else (self._top, "")
        if value is UNSET and isinstance(holder, dict):
            holder.pop(key, None)
        else:
            holder[key] = value

    def _build(self) -> Control:
        return self._control((), self._schema, required=True)

    def _control(self, path: Path, schema: Any, required: bool) -> Control:
        value = self._get(path)
        arms, nullable = schemas.arms(schema, self._root, None if value is UNSET else value)
        variant = self._variants.setdefault(path, _fitting(arms, value, self._root))
        arm = arms[variant]
        fills_in = "default" in arm or ("const" in arm and required)
        if value is UNSET and fills_in and arm.get("default", "") is not None:
            value = copy.deepcopy(arm.get("default", arm.get("const")))
            self._put(path, value)
        control = Control(path, _label(path, schema), "text", arm, required, nullable)
        control.variants = list(map(_variant_name, arms)) if len(arms) > 1 else []
        control.variant, control.error = variant, self._errors.get(path, "")
        if arm.get("type") == "object" or "properties" in arm:
            self._group(control, value)
        elif arm.get("type") == "array":
            self._list(control, value)
        else:
            _leaf(control, value)
        if path in self._unreadable:
            control.text, control.error = self._unreadable[path]
        return control

    def _group(self, control: Control, value: Any) -> None:
        path, schema = control.path, control.schema
        optional = bool(path) and (control.nullable or not control.required)
        if not isinstance(value, dict):
            if (optional and not control.variant) or len(path) > _DEEPEST:
                control.kind = "absent"
                return
            self._put(path, value := {})
        declared, others = schema.get("properties", {}), schema.get("additionalProperties")
        control.kind, control.removable = "group", optional and control.nullable
        control.extensible = not declared and others is not False
        for name in {**declared, **value}:
            needed = name in schema.get("required", ())
            part = self._control((*path, name), declared.get(name, others), needed)
            part.removable |= control.extensible
            control.parts.append(part)

    def _list(self, control: Control, value: Any) -> None:
        path, schema = control.path, control.schema
        fixed = schema.get("prefixItems", [])
        if not isinstance(value, list):
            if (control.nullable or not control.required) and not control.variant:
                control.kind = "absent"
                return
            self._put(path, value := [UNSET] * len(fixed))
        control.kind = "list"
        control.extensible = not fixed and len(value) < schema.get("maxItems", math.inf)
        for index in range(len(value)):
            own = fixed[index] if index < len(fixed) else schema.get("items")
            part = self._control((*path, index), own, required=True)
            part.removable = not fixed
            control.parts.append(part)


def _leaf(control: Control, value: Any) -> None:
    schema = control.schema
    choices = schema.get("enum") or ([True, False] if schema.get("type") == "boolean" else [])
    if "const" in schema:
        control.kind = "fixed"
    elif choices:
        control.kind, control.choices = "choice", list(choices)
        alike = (
            i for i, choice in enumerate(choices) if (type(choice), choice) == (type(value), value)
        )
        control.text = str(next(alike, ""))
    else:
        control.kind = "number" if schema.get("type") in ("integer", "number") else "text"
        control.text = (
            "" if value is UNSET else value if isinstance(value, str) else str(readable(value))
        )


def _read(control: Control, text: str, old: Any) -> Any:
    if not text.strip():
        if control.kind == "text" and isinstance(old, str) and "format" not in control.schema:
            return ""
        if control.nullable:
            return None
        if old is not UNSET and "default" not in control.schema and control.kind != "choice":
            raise ValueError(NEEDED)
        return UNSET
    if control.kind == "choice":
        if not text.isdecimal() or int(text) >= len(control.choices):
            raise ValueError("Pick one of the options.")
        return control.choices[int(text)]
    if control.kind == "number":
        return _number(text.strip(), control.schema.get("type") == "integer", old)
    if (form := control.schema.get("format")) in _FORMATS:
        parse, wanted = _FORMATS[form]
        try:
            parse(text.strip())
        except ValueError, ArithmeticError:
            raise ValueError(f"This must be {wanted}.") from None
        return text.strip()
    # Browsers give every line end as a line feed.
    return re.sub("\r?\n", "\r\n", text) if isinstance(old, str) and "\r\n" in old else text


def _number(text: str, whole: bool, old: Any) -> int | float:
    if re.fullmatch(r"[-+]?\d{1,300}", text):
        return float(text) if isinstance(old, float) and not whole else int(text)
    if whole:
        raise ValueError("This must be a whole number, such as 12.")
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text) and math.isfinite(float(text)):
        return float(text)
    raise ValueError("This must be a number, such as 12.5, with no commas or units.")


def _fitting(arms: list[dict[str, Any]], value: Any, root: Schema) -> int:
    if len(arms) == 1 or value is UNSET:
        return 0
    defined = {"$defs": root.get("$defs", {})}
    return next((i for i, arm in enumerate(arms) if not misfits(defined | arm, value)), 0)


def _label(path: Path, schema: Any) -> str:
    """A title that was written for people wins over the name. One made from the name does not."""
    name = label(path[-1]) if path else "Answer"
    title = schema.get("title") if isinstance(schema, Mapping) and path else None
    return title if isinstance(title, str) and title.casefold() != name.casefold() else name


def _variant_name(arm: Schema) -> str:
    parts = (resolve(part, {}) for part in arm.get("properties", {}).values())
    tag = next((part["const"] for part in parts if "const" in part), None)
    kind = _KINDS.get(str(arm.get("type")), "List" if arm.get("type") == "array" else "Other")
    return label(str(tag or arm.get("title") or arm.get("const") or kind))
