"""Classes of every kind that the codec keeps, and Hypothesis strategies for values of them."""

import collections
import dataclasses
import datetime as dt
import enum
import functools
import ipaddress
import pathlib
import re
import threading
import types
import zoneinfo
from typing import Any, NamedTuple

import attrs
import numpy as np
import pydantic
from dateutil import tz
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage

from stepgraph.graph.commands import Command, Overwrite, Send

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=150,
    suppress_health_check=list(HealthCheck),
)


class Colour(enum.Enum):
    RED = 1
    PAIR = (1, 2)


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 2


class Mode(enum.StrEnum):
    FAST = "fast"


class Right(enum.Flag):
    READ = 1
    WRITE = 2


class Pair(NamedTuple):
    left: Any
    right: Any = 0


@dataclasses.dataclass
class Plain:
    item: Any

    @functools.cached_property
    def lock(self):
        return threading.Lock()


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    item: Any


@dataclasses.dataclass
class Mixed(Plain):
    __slots__ = ("spare",)

    def __post_init__(self):
        self.spare, self.derived = [self.item], 1


@dataclasses.dataclass
class Table(dict):
    title: Any


@pydantic.dataclasses.dataclass
class Checked:
    item: Any


@attrs.define
class Attributed:
    item: Any


class Model(pydantic.BaseModel, extra="allow"):
    item: Any = None
    aliased: int = pydantic.Field(0, alias="Aliased")
    _private: Any = 5

    @functools.cached_property
    def lock(self):
        return threading.Lock()


class Child(Model, frozen=True):
    more: int = 1


class Page[T](pydantic.BaseModel):
    items: list[T]


class Root(pydantic.RootModel[Any]):
    pass


class Name(str):
    pass


class Terms(frozendict):
    pass


class Stack(list):
    __slots__ = ("top",)

    def __init__(self, top):
        super().__init__([top])
        self.top = top


class QuotaError(Exception):
    def __init__(self, *, used):
        super().__init__("over quota")
        self.used = used


def same(a, b):
    """Equal in type and value at every depth, where `==` alone would take 1 for 1.0 or True."""
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray | np.generic):
        data = same(a.tolist(), b.tolist()) if a.dtype.hasobject else a.tobytes() == b.tobytes()
        return data and (a.dtype, a.shape) == (b.dtype, b.shape)
    if isinstance(a, dt.datetime | dt.time):
        return (repr(a), a.utcoffset(), a.tzname()) == (repr(b), b.utcoffset(), b.tzname())
    if isinstance(a, enum.Enum):
        return a is b
    if isinstance(a, set | frozenset):
        return len(a) == len(b) and all(any(same(x, y) for y in b) for x in a)
    if isinstance(a, pydantic.SecretStr | pydantic.AnyUrl | pathlib.PurePath):
        return a == b
    ours, theirs = _insides(a), _insides(b)
    if ours is None:
        return repr(a) == repr(b)
    return len(ours) == len(theirs) and all(map(same, ours, theirs, strict=True))


def _insides(value):
    names = sorted(
        {*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())} - {"__weakref__"}
    )
    held = [part for name in names for part in (name, getattr(value, name, None))]
    if isinstance(value, pydantic.BaseModel):
        return [vars(value), value.model_fields_set, value.model_extra, value.__pydantic_private__]
    if isinstance(value, dict | frozendict):
        factory = repr(getattr(value, "default_factory", None))
        return [*value.keys(), *value.values(), factory, *held]
    if isinstance(value, list | tuple | collections.deque):
        return [*value, getattr(value, "maxlen", None), *held]
    if isinstance(value, BaseException):
        return [*value.args, getattr(value, "filename", None), getattr(value, "name", None), *held]
    holder = dataclasses.is_dataclass(value) or isinstance(
        value, Attributed | types.SimpleNamespace
    )
    return held if holder else None


text = st.text(st.characters(), max_size=8) | st.sampled_from(["\ud800", "Ąć€", "x" * 300])
zones = st.sampled_from(
    [
        None,
        dt.UTC,
        dt.timezone(dt.timedelta(hours=-3, seconds=7), "odd"),
        zoneinfo.ZoneInfo("Europe/Oslo"),
        tz.UTC,
        tz.tzoffset("IST", 19800),
        tz.gettz("America/New_York"),
        pydantic.TypeAdapter(dt.datetime).validate_python("2024-01-01T00:00+02:00").tzinfo,
    ]
)
hashable_leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.sampled_from([2**63, 2**64, -(2**63) - 1, 10**400]),
    st.floats(allow_nan=False),
    text,
    st.binary(max_size=8),
    st.decimals(allow_nan=False),
    st.fractions(),
    st.complex_numbers(allow_nan=False),
    st.uuids(),
    st.dates(),
    st.timedeltas(),
    st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1), timezones=zones),
    st.times(timezones=zones),
    st.ip_addresses(),
    st.sampled_from([*Colour, *Level, *Mode, Right(0), Right.READ, Right.READ | Right.WRITE]),
    text.map(Name),
)
hashables = st.recursive(
    hashable_leaves,
    lambda inner: st.one_of(
        st.tuples(inner, inner),
        st.frozensets(inner, max_size=3),
        inner.map(lambda v: frozendict(key=v)),
        inner.map(Frozen),
        inner.map(Pair),
    ),
    max_leaves=4,
)
ODDS = [
    float("nan"),
    range(1, 10**30, 3),
    slice(None, 2),
    re.compile("a+", re.I),
    re.I | re.M,
    pathlib.Path("a b/c"),
    pathlib.PureWindowsPath("C:/a"),
    ipaddress.ip_network("10.0.0.0/8"),
    pydantic.HttpUrl("https://example.com/a?b"),
    pydantic.SecretStr("hush"),
    collections.Counter("abb"),
    dt.datetime(2024, 6, 1, tzinfo=tz.tzlocal()),
    dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=zoneinfo.ZoneInfo("Europe/Oslo")),
    Page[int](items=[1]),
    Model(Aliased=3),
    Command(resume=None),
    FileNotFoundError(2, "No such file", "a.txt"),
    ImportError("missing", name="absent"),
    UnicodeDecodeError("utf-8", b"\xff", 0, 1, "bad byte"),
    ExceptionGroup("many", [ValueError(1), KeyError("k")]),
    np.array([1, "a", (2,)], dtype=object),
    np.array(["a", "bc"], dtype=np.dtypes.StringDType()),
    np.arange(6).reshape(2, 3).T,
    np.zeros((0, 3)),
    np.str_(""),
    np.float64(1.5),
    np.bool_(True),
    AIMessage(
        [{"type": "text", "text": "hi"}],
        id="a",
        tool_calls=[{"name": "f", "args": {"a": 1}, "id": "1"}],
        usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3},
    ),
    AIMessageChunk(
        "h", id="c", tool_call_chunks=[{"name": "f", "args": '{"a', "id": "1", "index": 0}]
    ),
]
numpy_values = arrays.arrays(
    arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | st.just(np.dtype("i4,f8")),
    arrays.array_shapes(min_dims=0, min_side=0, max_side=2),
) | arrays.scalar_dtypes().flatmap(arrays.from_dtype)
WRAPPERS = [
    lambda v: [v],
    lambda v: (v, 1),
    lambda v: {"key": v},
    lambda v: frozendict(key=v),
    lambda v: Terms(key=v),
    lambda v: collections.OrderedDict(b=v, a=1),
    lambda v: collections.defaultdict(list, a=v),
    lambda v: collections.deque([v], maxlen=3),
    lambda v: types.SimpleNamespace(item=v),
    lambda v: Model(item=v, other=v),
    lambda v: Child(item=v),
    lambda v: QuotaError(used=v),
    lambda v: Send("node", v),
    lambda v: Document("text", metadata={"item": v}),
    lambda v: ToolMessage("text", id="t", tool_call_id="1", artifact=v),
    lambda v: HumanMessage("text", id="h", additional_kwargs={"item": v}),
    Root.model_construct,
    *(Pair, Plain, Frozen, Mixed, Table, Checked, Attributed, Stack, Overwrite, ValueError),
]


@st.composite
def leaves(draw):
    buffers = st.binary(max_size=4).map(bytearray)
    return draw(draw(st.sampled_from([hashables, st.sampled_from(ODDS), numpy_values, buffers])))


@st.composite
def keys(draw):
    return draw(hashables)


values = st.recursive(
    leaves(),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.dictionaries(keys(), inner, max_size=3),
        st.sets(keys(), max_size=4),
        st.builds(lambda wrap, value: wrap(value), st.sampled_from(WRAPPERS), inner),
    ),
    max_leaves=6,
)


def catalogue():
    """One value of each kind, the same in any process."""
    members = {"b", 1, None, Level.HIGH, Colour.RED, Frozen(frozenset("abc")), ("a", 2.5)}
    return [*ODDS, members, *(wrap((bytearray(b"x"), 2**70)) for wrap in WRAPPERS)]
