"""Loops that nothing limits, and prompts that grow with each round."""

from collections.abc import Iterator

from stepgraph.record.shape import UNKNOWN
from stepgraph_studio.analysis.checks.findings import Finding, listed
from stepgraph_studio.analysis.checks.flow import Flow, cycles
from stepgraph_studio.analysis.checks.routes import within
from stepgraph_studio.analysis.checks.usage import Usage

_WAYS_OUT = frozenset({"interrupt", "input", "PARENT"})
_CLOCKS = frozenset(
    {"remaining_steps", "is_last_step", "langgraph_step", "time", "monotonic", "now"}
)
_LEAST_VISITS, _LEAST_TOKENS = 4, 1000


def unbounded_loops(flow: Flow) -> Iterator[Finding]:
    looping = [node for loop in cycles(flow.after, flow.reachable) for node in loop]
    unattended = {node for node in looping if not _has_way_out(flow, node)}
    reported: set[str] = set()
    for loop in cycles(flow.fixed, unattended):
        reported.update(loop)
        harm = (
            f"Plain edges lead round {listed(loop)} for ever: they are followed whatever a router "
            "or a goto says, so the run can only fail at its recursion limit."
        )
        mend = "Replace one of the edges with a conditional edge that can leave the loop."
        example = f"builder.add_conditional_edges({loop[-1]!r}, route, [{loop[0]!r}, END])"
        yield flow.finding("unbounded-loop", loop[-1], harm, mend, example)
    for whole in cycles(flow.after, set(looping)):
        if not reported.isdisjoint(whole):
            continue
        if unattended.issuperset(whole) and _is_closed(flow, set(whole)):
            harm = f"Every route in the loop through {listed(whole)} leads back into it."
            yield _needs_limit(flow, whole[-1], f"{harm} The run fails at its recursion limit.")
        else:
            yield from _uncounted(flow, whole, unattended)


def _is_closed(flow: Flow, loop: set[str]) -> bool:
    """A goto may be left out, and a list of routes may be empty: either ends the run."""
    return all(
        edge.target in loop
        and (edge.kind == "edge" or (edge.kind == "route" and flow.chooser(edge).returns.single))
        for node in loop
        for edge in flow.out[node]
    )


def _uncounted(flow: Flow, whole: list[str], unattended: set[str]) -> Iterator[Finding]:
    counted = _counted_keys(flow, whole)
    free = {
        node
        for node in unattended.intersection(whole)
        if counted is not None
        and not any(_may_limit(flow, usage, counted) for usage in _deciders(flow, node))
        and all(edge.target != UNKNOWN for edge in flow.out[node])
    }
    loops = list(cycles(flow.after, free))
    for loop in loops:
        node = next((name for name in reversed(loop) if flow.choices(name)), loop[-1])
        keys = sorted({key for name in loop for u in _deciders(flow, name) for key in u.reads})
        harm = (
            f"The loop through {listed(loop)} ends only on {listed(keys) or 'a route'}, and no "
            "count of its rounds limits it. If that never comes right, it runs, and pays for each "
            "round, until the recursion limit fails the run."
        )
        yield _needs_limit(flow, node, harm)
    for node in () if loops else whole:
        if (count := flow.seen[node].spun) > 2:
            harm = f"A run went through {node!r} {count} times, and failed at its recursion limit."
            yield _needs_limit(flow, node, harm)


def _needs_limit(flow: Flow, node: str, harm: str) -> Finding:
    mend = "Count the rounds in the state, and leave the loop when the count reaches a limit."
    example = (
        'return {"rounds": state.get("rounds", 0) + 1}  # In a node of the loop.\n'
        'if state["rounds"] >= 3: return END  # In its router.'
    )
    return flow.finding("unbounded-loop", node, harm, mend, example)


def _has_way_out(flow: Flow, node: str) -> bool:
    """Whether a person is asked on each round, or the node may leave for the parent graph."""
    inner = flow.nodes[node].subgraph
    functions = [*flow.functions(node), *(within(inner) if inner else ())]
    paused = node in (*flow.shape.interrupt_before, *flow.shape.interrupt_after)
    return paused or any(usage.names & _WAYS_OUT for usage in functions)


def _deciders(flow: Flow, node: str) -> list[Usage]:
    return [flow.chooser(edges[0]) for edges in flow.choices(node)]


def _may_limit(flow: Flow, usage: Usage, counted: set[str]) -> bool:
    """One that reads no key of the state, or a property of it, decides on something unseen."""
    unseen = usage.reads_more or not usage.reads or not usage.reads <= flow.keys.keys()
    return unseen or bool(usage.reads & counted or (usage.names | usage.texts) & _CLOCKS)


def _counted_keys(flow: Flow, loop: list[str]) -> set[str] | None:
    """The keys that build up or run down round by round, and those decided from them.

    A conversation is one: an agent that stops when its model does is no fault. The result is
    `None` if a node of the loop may write anything.
    """
    functions = [flow.usage[node] for node in loop]
    if not flow.has_keys or any(usage.returns.writes_more for usage in functions):
        return None
    changes = [(u, u.returns.writes | u.assigned | u.mutated) for u in functions]
    counted = {
        key
        for usage, keys in changes
        for key in keys & flow.keys.keys()
        if flow.keys[key].reducer or usage.reads_more or key in usage.reads
    }
    talk = {key for key in counted if "messages" in (key, flow.keys[key].reducer[-8:])}
    prose = {key for key in counted if flow.keys[key].type == "str"}  # A draft counts nothing.
    for _ in loop:
        size = len(counted)
        for usage, keys in changes:
            if (
                usage.tested & (counted - prose)
                or usage.reads & talk
                or (usage.names | usage.reads) & _CLOCKS
            ):
                counted |= keys
        if len(counted) == size:
            break
    return counted


def growing_context(flow: Flow) -> Iterator[Finding]:
    for node, seen in flow.seen.items():
        sizes = seen.prompts
        if len(sizes) >= _LEAST_VISITS and sizes[-1] >= max(_LEAST_TOKENS, 2 * sizes[0]):
            harm = (
                f"The prompt of {node!r} grew on each of its last {len(sizes)} visits, from about "
                f"{sizes[0]:,} to {sizes[-1]:,} tokens. Each call costs more than the last, until "
                "the model's context is full."
            )
            mend = "Send only the latest part, or a summary of the rest."
            example = 'trim_messages(history, max_tokens=1000, token_counter="approximate")'
            yield flow.finding("growing-context", node, harm, mend, example)
