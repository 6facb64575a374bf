"""Saying why a graph did not load, and what to do about it."""

import shlex
import sys
from importlib import metadata

from stepgraph.errors import StepgraphError
from stepgraph.record.failures import failure_of
from stepgraph.record.models import Failure
from stepgraph_studio.workspace.worker import runtimes

_PACKAGES = {"dotenv": "python-dotenv", "yaml": "PyYAML", "PIL": "pillow", "bs4": "beautifulsoup4"}


def load_failure(error: BaseException) -> Failure:
    failure = failure_of(error)
    if not failure.traceback.startswith("Traceback") or "  File " not in failure.traceback:
        failure.traceback = failure.traceback if isinstance(error, SyntaxError) else ""
    try:
        runtimes.check_langgraph()
    except StepgraphError as unsupported:
        return Failure(type(unsupported).__name__, str(unsupported), failure.traceback)
    except ImportError, metadata.PackageNotFoundError:
        failure.message += " The installed LangGraph is broken, or too old: Stepgraph needs 1.x."
    if isinstance(error, ModuleNotFoundError) and error.name:
        failure.message = f"{failure.message}. {_install(error.name)}"
    elif isinstance(error, SystemExit):
        failure.message = f"The file called sys.exit({failure.message}) while it was imported."
    elif isinstance(error, EOFError):
        failure.message = (
            "The file asked for input() while it was imported. Put that code under "
            '`if __name__ == "__main__":`.'
        )
    elif not isinstance(error, StepgraphError):
        failure.message = f"{failure.type}: {failure.message}"
    return failure


def _install(module: str) -> str:
    pip = f"{shlex.quote(sys.executable)} -m pip install"
    if module == "langgraph":
        return f'This project runs on LangGraph. Install it with: {pip} "stepgraph[langgraph]"'
    if module.startswith("langgraph.checkpoint."):
        module = module.replace(".", "-")
    top = module.partition(".")[0]
    return (
        "Stepgraph must run in the project's own environment: activate that and install Stepgraph "
        f"there, or add the package here with: {pip} {_PACKAGES.get(top, top.replace('_', '-'))}"
    )
