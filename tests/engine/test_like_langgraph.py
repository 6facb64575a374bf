"""Random graphs give the same streams, states and histories as the installed LangGraph."""

import asyncio
import os

from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import stepgraph
from tests.engine.programs import answers, build, langgraph_api, plain, programs

LANGGRAPH = langgraph_api()
THREAD = {"configurable": {"thread_id": "t", "user": "u"}, "recursion_limit": 40}
MODES = ["values", "updates", "tasks", "checkpoints"]
INPUT = {"topic": "x", "trail": ["start"]}
seeded = settings(
    max_examples=int(os.environ.get("STEPGRAPH_EXAMPLES", 40)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def events(graph, given, config, use_async, **options):
    async def collect():
        return [chunk async for chunk in graph.astream(given, config, **options)]

    return asyncio.run(collect()) if use_async else list(graph.stream(given, config, **options))


def in_any_order(chunks):
    """Parallel tasks finish in any order."""
    return sorted(map(plain, chunks), key=repr)


def without(answered, value):
    """LangGraph goes on listing a question after it has been answered."""
    value = value._asdict() if hasattr(value, "_asdict") else value
    if isinstance(value, dict):
        return {key: without(answered, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        ids = (i.get("id") if isinstance(i, dict) else getattr(i, "id", None) for i in value)
        kept = (item for item, id_ in zip(value, ids, strict=True) if id_ not in answered)
        return type(value)(without(answered, item) for item in kept)
    return value


def session(api, graph, given, config, use_async):
    """What a program sees as it runs a thread to its end, pause by pause."""
    answered = set()
    for _ in range(30):
        chunks = events(graph, given, config, use_async, stream_mode=MODES, subgraphs=True)
        chunks = without(answered, chunks)
        yield in_any_order(chunks)
        yield [plain(data) for ns, mode, data in chunks if mode == "checkpoints" and not ns]
        snapshot = graph.get_state(THREAD, subgraphs=True)
        yield plain(without(answered, snapshot))
        if not snapshot.tasks:
            return
        given, config = answers(api, snapshot), THREAD
        answered.update(interrupt.id for interrupt in snapshot.interrupts)


def finish(api, graph, given, config):
    for _ in range(30):
        output = graph.invoke(given, config)
        snapshot = graph.get_state(THREAD)
        if not snapshot.tasks:
            break
        given, config = answers(api, snapshot), THREAD
    assume(not snapshot.tasks)  # At an open tip, an edit keeps work that LangGraph drops.
    return plain(output)


def history(graph):
    return [plain(snapshot) for snapshot in graph.get_state_history(THREAD)]


def both(program, **options):
    return [
        (api, build(api, program, checkpointer=api.InMemorySaver(), **options))
        for api in (stepgraph, LANGGRAPH)
    ]


@seeded
@given(programs(), st.booleans())
def test_streams_states_and_histories_are_the_same(program, use_async):
    pairs = both(program)
    ours, theirs = (session(api, graph, INPUT, THREAD, use_async) for api, graph in pairs)
    for seen, expected in zip(ours, theirs, strict=True):
        assert seen == expected
    assert history(pairs[0][1]) == history(pairs[1][1])


@seeded
@given(programs(), st.sampled_from(["v1", "v2"]))
def test_a_run_with_no_checkpointer_is_the_same(program, version):
    ours, theirs = (
        build(api, program).invoke(INPUT, version=version) for api in (stepgraph, LANGGRAPH)
    )
    if version == "v2":
        ours, theirs = ({"value": o.value, "__interrupt__": o.interrupts} for o in (ours, theirs))
    waiting = [in_any_order(output.pop("__interrupt__", ())) for output in (ours, theirs)]
    assert ours == theirs
    assert waiting[0] == waiting[1]


@seeded
@given(programs(), st.integers(0, 50), st.sampled_from(["replay", "edit", "copy", "input"]))
def test_forks_are_the_same(program, position, how):
    # LangGraph still runs a deferred node or a join's target after an update made as that node.
    joined = [target for _, target in program.joins]
    ordinary = (
        name for name, step in program.steps.items() if not step.defer and name not in joined
    )
    author, results = next(ordinary, stepgraph.START), []
    for api, graph in both(program):
        finish(api, graph, INPUT, THREAD)
        past = list(graph.get_state_history(THREAD))
        config = past[position % len(past)].config | {"recursion_limit": 40}
        if how == "edit":
            config = graph.update_state(config, {"topic": "y"}, as_node=author)
        elif how == "copy":
            config = graph.update_state(config, None, as_node="__copy__")
        output = finish(api, graph, {"topic": "z"} if how == "input" else None, config)
        steps = [
            (s.metadata["source"], s.metadata["step"], s.values, s.next)
            for s in graph.get_state_history(THREAD)
        ]
        results.append((output, steps))
    assert results[0] == results[1]
