"""The messages between the browser component and whatever feeds it.

The browser sends `Open` first. It gets an `Update` whenever something changes, and asks with `Want`
for the frames near its position. `Want` depends on no earlier message, so stored frames can answer
it as well as a server can.
"""

from msgspec import Struct

from stepgraph_studio.web.views.frames import Frame


class Open(Struct, tag="open"):
    graph: str = ""
    thread: str = ""
    checkpoint: str = ""


class Want(Struct, tag="want"):
    frames: list[int]
    pages: list[int]
    """Of the step list."""
    tab: str
    node: str
    limits: dict[str, int]
    """See `views.values`."""
    subject: str = ""


class Act(Struct, tag="act"):
    action: str
    value: str = ""
    checkpoint: int = 0
    """The one on screen."""
    fields: dict[str, str] = {}
    """By name, the form fields that the reader has changed."""
    quiet: bool = False
    """Whether the page sent it by itself, so that it neither clears a message nor gives one."""


type Request = Open | Want | Act


class Frames(Struct, tag="frames"):
    frames: list[Frame]
    pages: dict[int, str]


class Extent(Struct):
    """The timeline has changed."""

    steps: int
    rows: int
    kept: int
    """Frames before this position still hold."""
    go: int | None
    """A position to move to, where -1 is the tip as it grows."""


class Place(Struct, frozen=True):
    """What the page around the debugger shows of it. It hears when any of this changes."""

    graph: str
    thread: str
    status: str
    graphs: tuple[str, ...]


class Update(Struct, tag="update"):
    regions: dict[str, str]
    """HTML for each `data-region` that has changed."""
    extent: Extent | None
    place: Place
    enabled: list[str]
    """The actions of the controls that can be used."""
    running: list[str]
    breakpoints: list[str]
    has_code: bool
    acted: bool
    """Whether this is the reply to an `Act`."""
    now: float
