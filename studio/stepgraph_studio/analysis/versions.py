"""Whether the code has changed since a step ran."""

from stepgraph.record.shape import Shape, Source
from stepgraph_studio.analysis.picture import shape_at
from stepgraph_studio.analysis.timeline import Step, Timeline


def code_of(shape: Shape | None, scope: tuple[str, ...], node: str) -> str | None:
    """A node's source and its routers', with the constants that they use. `None` if unknown."""
    inner = shape_at(shape, scope)
    found = next((one for one in inner.nodes if one.name == node), None) if inner else None
    if inner is None or found is None:
        return None
    sources = [found.source, *(router.source for router in inner.routers if router.node == node)]
    return "\n".join(_text(source) for source in sources if source) or None


def _text(source: Source) -> str:
    return "".join(f"{name} = {value}\n" for name, value in source.constants.items()) + source.text


def differs(one: Shape | None, other: Shape | None, scope: tuple[str, ...], node: str) -> bool:
    if one is other:
        return False
    before, after = code_of(one, scope, node), code_of(other, scope, node)
    return before is not None and after is not None and before != after


def changed_since(timeline: Timeline, step: Step, now: Shape) -> list[str]:
    """The nodes of a step whose code is no longer what it was."""
    then = timeline.shape(step.checkpoint)
    nodes = dict.fromkeys(task.node for task in step.ran) if step.kind == "nodes" else ()
    return [node for node in nodes if differs(then, now, step.scope, node)]
