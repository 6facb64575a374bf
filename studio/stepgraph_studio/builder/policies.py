"""A node's pauses, retries and timeout."""

import ast
import itertools
import math

from stepgraph.errors import UsageError
from stepgraph_studio.builder import edges, targets
from stepgraph_studio.builder.code import Function, Splice, argument, is_call, keyword_of, last_name
from stepgraph_studio.builder.draft import Draft, code_only
from stepgraph_studio.builder.reading import PAUSES
from stepgraph_studio.builder.wiring import Node, Wiring

_DEFAULT_ATTEMPTS = 3


def pauses(wiring: Wiring, side: str) -> list[str]:
    """`side` is one of `PAUSES`."""
    given = argument(wiring.compiles[0], -1, side) if wiring.compiles else None
    names = [targets.text_of(e, wiring.scope) for e in targets.listed(given, wiring.scope)]
    return list(wiring.nodes) if "*" in names else list(filter(None, names))


def attempts(node: Node) -> int | None:
    """`None` if only running the code would tell."""
    policy = argument(node.call.node, -1, "retry_policy", "retry")
    if not isinstance(policy, ast.Call) or not is_call(policy, "RetryPolicy"):
        return None if policy else 1
    given = argument(policy, 3, "max_attempts") or ast.Constant(_DEFAULT_ATTEMPTS)
    return given.value if isinstance(given, ast.Constant) and type(given.value) is int else None


def timeout(node: Node) -> float | None:
    """In seconds: 0 for no limit, and `None` if only running the code would tell."""
    given = argument(node.call.node, -1, "timeout") or ast.Constant(0)
    value = given.value if isinstance(given, ast.Constant) else None
    return value if isinstance(value, int | float) else None


def set_pauses(draft: Draft, name: str, *, before: bool, after: bool) -> None:
    draft.node(name)
    for side, wanted in zip(PAUSES, (before, after), strict=True):
        if wanted and not draft.wiring.compiles:
            raise UsageError("Pauses are set in compile(), which this file does not call.")
        if wanted == (name in pauses(draft.wiring, side)):
            continue
        for index in range(1 if wanted else len(draft.wiring.compiles)):
            _set_pause(draft, index, side, name, wanted)
        if wanted != (name in pauses(draft.wiring, side)):
            raise code_only("Where the graph pauses", draft.wiring.compiles[0])


def forget_pauses(draft: Draft, name: str) -> None:
    """Takes a node that is being deleted out of the lists that name it."""
    for side, index in itertools.product(PAUSES, range(len(draft.wiring.compiles))):
        given = argument(draft.wiring.compiles[index], -1, side)
        if targets.text_of(given, draft.wiring.scope) != "*":
            _set_pause(draft, index, side, name, False)


def set_attempts(draft: Draft, name: str, count: int) -> None:
    if count < 1:
        raise UsageError("A node is tried at least once.")
    edges.unroll(draft, draft.node(name).call)
    call = draft.node(name).call.node
    given = keyword_of(call, "retry_policy", "retry")
    if attempts(draft.node(name)) is None or (given and getattr(given.value, "args", None)):
        raise code_only("This retry policy", call)
    tuned = [k for k in getattr(given and given.value, "keywords", ()) if k.arg != "max_attempts"]
    if given and isinstance(given.value, ast.Call) and (count > 1 or tuned):
        draft.set_keyword(given.value, "max_attempts", str(count))
    else:
        policy = f"RetryPolicy(max_attempts={count})" if count > 1 else None
        draft.set_keyword(call, given.arg or "" if given else "retry_policy", policy)


def set_timeout(draft: Draft, name: str, seconds: float) -> None:
    """Only an async function can be stopped, so a plain one is made async. 0 is no limit."""
    if seconds < 0 or not math.isfinite(seconds):
        raise UsageError("A timeout is a number of seconds above 0.")
    edges.unroll(draft, draft.node(name).call)
    node = draft.node(name)
    if timeout(node) is None:
        raise code_only("This timeout", node.call.node)
    if seconds and isinstance(node.action, ast.Lambda):
        raise UsageError("Only an async function can have a timeout, and this node is a lambda.")
    if seconds and isinstance(node.function, ast.FunctionDef):
        _make_async(draft, node.function)
    draft.set_keyword(draft.node(name).call.node, "timeout", f"{seconds:.15g}" if seconds else None)


def _set_pause(draft: Draft, index: int, side: str, name: str, wanted: bool) -> None:
    call, scope = draft.wiring.compiles[index], draft.wiring.scope
    given = argument(call, -1, side)
    held = scope.get(given.id) if isinstance(given, ast.Name) else given
    if isinstance(held, ast.List | ast.Tuple):
        names = [targets.text_of(item, scope) for item in held.elts]
        if wanted and name not in names:
            draft.add_item(held, draft.literal(name))
        elif not wanted and names == [name] and held is given:
            draft.set_keyword(call, side, None)
        elif not wanted and name in names:
            draft.remove_item(held, names.index(name))
    elif not wanted and targets.text_of(given, scope) == "*":
        others = (draft.literal(other) for other in draft.wiring.nodes if other != name)
        if not draft.wiring.opaque:
            draft.set_keyword(call, side, f"[{', '.join(others)}]")
    elif wanted and (given is None or draft.code.source(given) == "None"):
        draft.set_keyword(call, side, f"[{draft.literal(name)}]")


def _make_async(draft: Draft, function: ast.FunctionDef) -> None:
    """With it go the function's `invoke` calls, and the script's own call of the graph."""
    code = draft.code
    nodes = sum(node.function is function for node in draft.wiring.nodes.values())
    if len(draft.references(function)) > nodes or function.decorator_list:
        raise UsageError(
            f"Only an async function can have a timeout. {function.name} has other uses or a "
            "decorator, so make it async yourself first."
        )
    at = code.span(function)[0]
    splices, own = [Splice(at, at, "async ")], list(targets.own_nodes(function))
    operands = {
        getattr(n, "value", None) for n in own if isinstance(n, ast.Attribute | ast.Subscript)
    }
    # An `await` would make a generator an async one, which its consumer cannot read.
    lazy = {part for n in own if isinstance(n, ast.GeneratorExp) for part in ast.walk(n)}
    for node in own:
        if isinstance(node, ast.Call) and is_call(node, "invoke") and node not in lazy:
            splices += _awaiting(
                draft, node, *(("(await ", ")") if node in operands else ("await ", ""))
            )
    for statement in code.tree.body:
        is_script = not isinstance(statement, Function | ast.ClassDef)
        for node in targets.own_nodes(statement) if is_script else ():
            is_run = is_call(node, "invoke") and isinstance(node, ast.Call)
            if isinstance(node, ast.Call) and is_run and _runs_graph(draft, node):
                splices += _awaiting(draft, node, "asyncio.run(", ")")
    draft.apply(splices)
    draft.notes.append(
        f"{function.name} is now async, as only such a function can be stopped. "
        "Run this graph with ainvoke or astream."
    )


def _runs_graph(draft: Draft, call: ast.Call) -> bool:
    wiring, graph = draft.wiring, last_name(getattr(call.func, "value", None))
    assigned = (
        n for n in draft.code.nodes if isinstance(n, ast.Assign) and n.value in wiring.compiles
    )
    return graph in (*wiring.names, *(last_name(node.targets[0]) for node in assigned))


def _awaiting(draft: Draft, call: ast.Call, lead: str, tail: str) -> list[Splice]:
    if not isinstance(call.func, ast.Attribute):
        return []
    (start, end), name = draft.code.span(call), draft.code.span(call.func)[1] - len("invoke")
    return [Splice(start, start, lead), Splice(name, name, "a"), Splice(end, end, tail)]
