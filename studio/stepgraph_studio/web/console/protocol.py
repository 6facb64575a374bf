"""All that the console's page can say, and what it is told."""

from typing import Literal

from msgspec import Struct


class Act(Struct, forbid_unknown_fields=True):
    action: Literal[
        "open",
        "view",
        "filter",
        "more",
        "select",
        "move",
        "check",
        "check_all",
        "choose",
        "choose_all",
        "add",
        "remove",
        "vary",
        "send",
        "review_checked",
        "confirm",
        "close",
        "recall",
        "refresh",
    ]
    item: str = ""
    """The key of the item that was on screen. A decision on any other is refused."""
    part: int = 0
    value: str = ""
    given: str = ""
    fields: dict[str, str] = {}
    """What has been typed, by `part:control name`; or the filter."""


class Update(Struct):
    regions: dict[str, str]
    """The HTML of those that changed."""
    view: str = "queue"
    current: str = ""
    is_open: bool = False
    """Whether the current item can still be decided."""
    checked: list[str] = []
    waiting: int = 0
    acted: bool = False
    revoked: bool = False
    away: bool = False
    """Whether the record's server cannot be reached. The page then keeps what it has."""
