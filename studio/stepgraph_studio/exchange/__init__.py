"""Taking a thread out of a record as a file, and bringing one in."""

from stepgraph_studio.exchange.as_json import as_json
from stepgraph_studio.exchange.as_test import GraphPlace, as_test
from stepgraph_studio.exchange.copies import Omit, copy_of
from stepgraph_studio.exchange.run_file import (
    Arrival,
    add_run,
    as_db,
    import_run,
    is_run_file,
    read_run,
)
from stepgraph_studio.exchange.summary import Summary, summarize

__all__ = [
    "Arrival",
    "GraphPlace",
    "Omit",
    "Summary",
    "add_run",
    "as_db",
    "as_json",
    "as_test",
    "copy_of",
    "import_run",
    "is_run_file",
    "read_run",
    "summarize",
]
