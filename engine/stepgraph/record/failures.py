"""An exception as the record keeps it."""

import os
import re
import traceback

from stepgraph.record.models import Failure
from stepgraph.record.secrets import scrub

_PACKAGES = "stepgraph|stepgraph_studio|langgraph|langchain_core"
_MACHINERY = re.compile(
    rf"/(?:site-packages|dist-packages|engine|studio)/(?:{_PACKAGES})/(?!sample_graphs/)"
    r"|/(?:asyncio|concurrent/futures|importlib)/[^/]+$|^<frozen "
)


def is_machinery(file: str) -> bool:
    """Whether a file belongs to a runtime, whose frames say nothing about the user's code."""
    return _MACHINERY.search(file.replace(os.sep, "/")) is not None


def failure_of(error: BaseException) -> Failure:
    """Its traceback starts in the user's code, and leaves out the runtimes' own frames."""
    report = traceback.TracebackException.from_exception(error)
    links = [report]
    for link in links:
        link.stack[:] = [frame for frame in link.stack if not is_machinery(frame.filename)]
        links += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
    return Failure(type(error).__name__, scrub(str(report)), scrub("".join(report.format())))
