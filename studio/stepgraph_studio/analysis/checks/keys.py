"""State keys that do not exist, and values that are changed without being returned."""

import difflib
import re
from collections.abc import Iterator

from stepgraph.errors import suggest
from stepgraph_studio.analysis.checks.findings import Finding
from stepgraph_studio.analysis.checks.flow import Flow
from stepgraph_studio.analysis.checks.usage import Usage

_MANAGED = ("remaining_steps", "is_last_step", "__interrupt__")
_CONTAINER = re.compile(r"(?i)list|dict|set\b|deque|sequence|mapping")


def unknown_keys(flow: Flow) -> Iterator[Finding]:
    if not flow.has_keys:
        return
    known = {*flow.keys, *_MANAGED, *flow.shape.state_schema.get("properties", ())}
    known.update(alias for key in flow.keys.values() for alias in key.aliases)
    fate = "LangGraph drops the value in silence"
    fate = fate if flow.shape.runtime == "langgraph" else "the step fails"
    for node, usage in flow.usage.items():
        faults = {
            key: f"Node {node!r} writes {key!r}, which no schema of the graph declares, so {fate}."
            for key in sorted((usage.returns.writes | flow.seen[node].undeclared) - known)
        }
        for who, reader in _takers_of_state(flow, node):
            # Code shared between graphs may ask for a key that only some of them have.
            unset = reader.optional - known
            slips = {key for key in unset if difflib.get_close_matches(key, known, 1, 0.8)}
            for key in sorted(
                ((reader.required - reader.optional - known) | slips) - reader.assigned
            ):
                harm = f"{who} reads {key!r}, which no schema declares, so it is never there."
                faults.setdefault(key, harm)
        for key, harm in faults.items():
            mend = f"{suggest(key, flow.keys)} Correct the name, or declare the key in the state."
            nearest = difflib.get_close_matches(key, flow.keys, 1)
            example = f"{nearest[0]!r}  # In place of {key!r}." if nearest else f"{key}: Any"
            yield flow.finding("unknown-key", node, harm, mend, example, key)


def in_place_changes(flow: Flow) -> Iterator[Finding]:
    for node, own in flow.usage.items():
        # A subgraph's change is reported at the inner node that made it.
        recorded = set() if flow.nodes[node].subgraph else flow.seen[node].in_place
        faults = {key: _unreturned(f"Node {node!r}", key) for key in recorded}
        for who, usage in _takers_of_state(flow, node) if flow.has_keys else ():
            returns = usage.returns
            changed = {k for k in usage.mutated if _CONTAINER.search(_type(flow, k))}
            if not usage.reads_more:  # If not, the assignment may be meant for a helper.
                changed |= usage.assigned
            for key in changed & flow.keys.keys():
                returned = usage is own and (key in returns.writes or returns.whole_state)
                if returned and key in usage.mutated and flow.keys[key].reducer == "add":
                    faults[key] = (
                        f"{who} changes {key!r} in place and also returns it, so the reducer adds "
                        "the same items again."
                    )
                elif not returned and (usage is not own or not returns.writes_more):
                    faults[key] = _unreturned(who, key)
        for key, harm in sorted(faults.items()):
            reduced = key in flow.keys and flow.keys[key].reducer
            value = f"[*state[{key!r}], item]" if "list" in _type(flow, key) else "new_value"
            example = f"return {{{key!r}: {'[item]' if reduced else value}}}"
            mend = "Leave the state alone, and return the change from the node."
            yield flow.finding("in-place-change", node, harm, mend, example, key)


def _unreturned(who: str, key: str) -> str:
    return (
        f"{who} changes {key!r} in place without returning it. No reducer or stream sees the "
        "change, and it may be lost, or leak into parallel nodes and earlier checkpoints."
    )


def _type(flow: Flow, key: str) -> str:
    return flow.keys[key].type if key in flow.keys else ""


def _takers_of_state(flow: Flow, node: str) -> Iterator[tuple[str, Usage]]:
    if flow.gets_state(node):
        yield f"Node {node!r}", flow.usage[node]
    for name, usage in flow.routers[node].items():
        yield f"Router {name!r} after {node!r}", usage
