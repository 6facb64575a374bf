"""The Run button: waiting for the saved code to load, and starting it on its example."""

from stepgraph.errors import UsageError
from stepgraph_studio.web.building.session import Session


def launched(session: Session) -> str | None:
    """Carries Run on. Gives the thread once it is in the record, or `""` if input is needed."""
    info, workspace, thread = session.info, session.workspace, session.launch
    if thread is None or info.state == "loading":
        return None
    session.launch = None
    if info.shape is None or info.error:
        raise UsageError("The graph cannot run until it loads. See Checks, below.")
    if not thread:
        if not info.examples and info.shape.input_schema.get("required", not session.draft):
            return ""
        example = next(iter(info.examples), None)
        thread = workspace.run(info.id, example.text if example else "{}")
    live = workspace.live(thread)
    if workspace.record.thread(thread):
        workspace.rename(thread, info.examples[0].label if info.examples else "Defaults")
        return thread
    if live.refusal:
        raise UsageError(f"The example input was refused. {live.refusal}")
    session.launch = thread
    return None
