"""The Build page's messages. Every `Act` is answered by one `Update`, in order."""

from msgspec import Struct


class Act(Struct):
    action: str
    value: str = ""
    fields: dict[str, str] = {}
    """All the fields of the form that was sent. A box that is not ticked is left out."""


class Text(Struct, frozen=True):
    """What a code editor holds."""

    key: str
    """Under this the browser keeps what was typed and not yet saved."""
    name: str
    text: str
    line: int = 1


class Marks(Struct, frozen=True):
    """Keys in the drawing, by the class that each gets."""

    selected: list[str] = []
    locked: list[str] = []
    warned: list[str] = []


class Update(Struct):
    regions: dict[str, str]
    editors: dict[str, Text | None]
    """With `regions`, only those that have changed."""
    marks: Marks
    graph: str
    acted: bool = False
    error: str = ""
    error_line: int = 0
    conflict: bool = False
    """Whether the error is that the code which was typed over has changed."""
    thread: str | None = None
    """Sends the page to the debugger: to this thread, or if it is empty to a new one."""
