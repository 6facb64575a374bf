"""A project opened for debugging. The pages and the command line both start at `Workspace`."""

from stepgraph_studio.workspace.models import (
    EditPreview,
    Example,
    GraphInfo,
    HeldGate,
    Live,
    NodePath,
    Reading,
    RunningTask,
    Settings,
    StoreItem,
    Tried,
    Watch,
)
from stepgraph_studio.workspace.project import Project, find_project, find_target
from stepgraph_studio.workspace.workspace import Workspace

__all__ = [
    "EditPreview",
    "Example",
    "GraphInfo",
    "HeldGate",
    "Live",
    "NodePath",
    "Project",
    "Reading",
    "RunningTask",
    "Settings",
    "StoreItem",
    "Tried",
    "Watch",
    "Workspace",
    "find_project",
    "find_target",
]
