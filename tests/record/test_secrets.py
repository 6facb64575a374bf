import collections
import types

import pydantic
import pytest

from stepgraph.record import secrets
from tests.record import kinds


@pytest.mark.parametrize(
    "name",
    ["OPENAI_API_KEY", "apiKey", "OpenAIKey", "x-api-key", "accesstoken", "db_pwd", "password2"],
)
def test_a_setting_with_a_secret_name_is_left_out(name):
    omitted = []
    assert secrets.storable({name: "abc"}, "context", omitted) == {}
    assert omitted == [f"context.{name}"]


def test_ordinary_settings_are_kept(secret):
    settings = {
        "author": "anonymous",
        "keyword": "monkey",
        "max_tokens": 100,
        "flag": "true",
        "url": "https://example.com:8080/@page",
        "role": type("Secretary", (str,), {})("typing"),
    }
    assert secrets.storable(settings, "context", []) == settings


@pytest.mark.parametrize(
    "hide",
    [
        lambda s: f"Bearer {s}",
        lambda s: s.encode(),
        lambda s: {s: 1},
        lambda s: frozendict(token="abc"),
        lambda s: collections.deque([s]),
        lambda s: kinds.Model(item=kinds.Frozen((s,))),
        lambda s: types.SimpleNamespace(token="abc"),
        lambda s: {"headers": [("Authorization", "abc")]},
        lambda s: {"credentials": {"user": "abc"}},
        lambda s: pydantic.SecretStr("abc"),
        lambda s: pydantic.AnyUrl("postgresql://app:abc@db.example/app"),
    ],
)
def test_a_secret_is_found_at_any_depth(secret, hide):
    assert secrets.storable({"setting": hide(secret)}, "context", []) == {}


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("key s3cr3t-value is true", "key [secret] is true"),
        ("redis://:p@ss@cache.example/0", "redis://:[secret]@cache.example/0"),
        ("see ftp://me@corp:abc@files.example", "see ftp://me@corp:[secret]@files.example"),
        ('["http://a.example:80","b@c.example"]', '["http://a.example:80","b@c.example"]'),
        ("half \ud800", "half ?"),
    ],
)
def test_text_is_scrubbed(secret, text, safe):
    assert secrets.scrub(text) == safe
