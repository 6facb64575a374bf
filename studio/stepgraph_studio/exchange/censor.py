"""Finding the values of left-out keys wherever nodes have copied them, and blanking them."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Collection
from types import SimpleNamespace
from typing import Any

from stepgraph.record import codec
from stepgraph.record.codec import Foreign

MARK = "[left out]"
_SHORTEST = 4
"""A shorter text or number turns up everywhere by chance, and is not looked for."""
_FEW = 64
_SEQUENCES = (list, tuple, set, frozenset, deque)
_ROLES = frozenset({"human", "user", "assistant", "system", "tool", "tool_call", "text", "success"})
"""These are the framework's words in any message, and give nothing away."""


class Censor:
    """Is first taught every value to hide, and then asked for clean copies. Values are inert."""

    def __init__(self, keys: Collection[str]) -> None:
        self.keys = frozenset(keys)
        self._texts: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)
        """By their first letters, how long the texts are."""
        self._bytes: set[bytes] = set()
        self._others: set[bytes] = set()
        """Values that have no parts, such as numbers, dates and arrays, encoded."""
        self._cleaned: dict[str, str] = {}
        self._names = "|".join(map(re.escape, sorted(self.keys, key=len, reverse=True)))
        self._quoted = re.compile(rf"""(?<=["'])(?:{self._names})(?=["'])|\b(?:{self._names})=""")

    def learn(self, value: Any) -> None:
        if isinstance(value, str):
            lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= 20]
            for text in {value, value.strip(), repr(value)[1:-1], json.dumps(value)[1:-1], *lines}:
                self._learn_text(text)
        elif isinstance(value, bytes | bytearray):
            if len(value) >= _SHORTEST:
                self._bytes.add(bytes(value))
                self._learn_text(value.decode(errors="replace"))
        elif isinstance(value, dict | frozendict):
            for key, item in value.items():
                self.learn(None if isinstance(key, str) and key.isidentifier() else key)
                self.learn(item)
        elif isinstance(value, _SEQUENCES):
            for item in value:
                self.learn(item)
        elif isinstance(value, SimpleNamespace):
            self.learn(vars(value))
        elif isinstance(value, Foreign) and value.kind != "fixed":
            self.learn([value.fields, value.parts[3]] if value.kind == "model" else value.parts)
        elif isinstance(value, Foreign):
            self._others.add(codec.encode(value))
            self.learn(value.parts if value.name.startswith("Secret") else None)
        elif value is not None and not isinstance(value, bool) and len(str(value)) >= _SHORTEST:
            self._others.add(codec.encode(value))
            self._learn_text(str(value))
            self._learn_text(value.isoformat() if hasattr(value, "isoformat") else "")

    def _learn_text(self, text: str) -> None:
        if len(text) >= _SHORTEST and text not in _ROLES:
            self._texts.add(text)
            self._lengths[text[:_SHORTEST]].add(len(text))

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, bytes | bytearray):
            text = value.decode(errors="replace")
            found = self.text(text) != text or any(secret in value for secret in self._bytes)
            return MARK if found else value
        if isinstance(value, dict):
            return {self.value(k): self.value(v) for k, v in value.items() if k not in self.keys}
        if isinstance(value, frozendict):
            return frozendict(self.value(dict(value)))
        if isinstance(value, _SEQUENCES):
            return type(value)(map(self.value, value))
        if isinstance(value, SimpleNamespace):
            return SimpleNamespace(**self.value(vars(value)))
        if isinstance(value, Foreign) and value.kind != "fixed":
            return Foreign(value.kind, value.qualified, self.value(value.parts))
        if codec.encode(value) in self._others:
            return MARK
        shown = repr(value.parts) if isinstance(value, Foreign) else str(value)
        return value if isinstance(value, float) or self.text(shown) == shown else MARK

    def text(self, text: str) -> str:
        if (clean := self._cleaned.get(text)) is None:
            clean = MARK if text in self.keys else self._quoted.sub(MARK, self._blanked(text))
            if len(text) < 4096:
                self._cleaned[text] = clean
        return clean

    def code(self, text: str) -> str:
        """Source names a key in more ways than data does."""
        return re.sub(rf"(?<!\w)(?:{self._names})(?!\w)", "left_out", self._blanked(text))

    def _blanked(self, text: str) -> str:
        if len(self._texts) <= _FEW and not any(secret in text for secret in self._texts):
            return text
        parts, done = [], 0
        for start in range(len(text) - _SHORTEST + 1):
            if lengths := self._lengths.get(text[start : start + _SHORTEST]):
                found = [n for n in lengths if text[start : start + n] in self._texts]
                if found:
                    parts += [text[done:start], MARK] if start >= done else []
                    done = max(done, start + max(found))
        return "".join([*parts, text[done:]])
