import pytest

from stepgraph.errors import ThreadBusyError, UsageError
from stepgraph_studio.workspace import Settings
from tests.workspace.projects import last_task, standing, until, values, write

ASYNC = """
    def note(name):
        async def node(state):
            return {"log": [name]}
        return node
"""
PARALLEL = """
    class Log(TypedDict):
        log: Annotated[list, operator.add]
    builder = chain("first")
    builder.add_node("left", chain("a", "b", state=Log).compile())
    builder.add_node("right", chain("x", "y", state=Log).compile())
    builder.add_node("last", note("last"))
    builder.add_edge("first", "left").add_edge("first", "right")
    builder.add_edge(["left", "right"], "last")
    graph = builder.compile()
"""


def held_before(workspace, thread):
    live = workspace.wait(thread)
    assert not live.refusal
    return sorted(node for gate in live.gates for node in gate.nodes)


@pytest.mark.parametrize("nodes", ["", ASYNC], ids=["sync", "async"])
def test_steps_and_breakpoints_reach_into_parallel_subgraphs(tmp_path, opened, runtime, nodes):
    write(tmp_path / "g.py", nodes + PARALLEL, runtime)
    workspace = opened()
    thread = workspace.run("g", '{"n": 1}', step=True)
    for expected in (["left", "right"], ["a", "x"], ["b", "y"], ["last"]):
        assert held_before(workspace, thread) == expected
        assert standing(workspace, thread) == ("paused", "step")
        workspace.resume(thread, step=True)
    assert workspace.wait(thread).state == "idle"
    assert standing(workspace, thread) == ("finished", "")

    workspace.set_breakpoints("g", [("left", "b")])
    thread = workspace.run("g", '{"n": 1}')
    assert "b" in held_before(workspace, thread)
    assert standing(workspace, thread) == ("paused", "breakpoint")
    workspace.save_edit(thread, {"n": "2"})  # Lets go of the run, which must not break again.
    workspace.resume(thread)
    assert held_before(workspace, thread) == []
    assert values(workspace, thread)["log"][-1] == "last"


def test_quick_steps_all_count_and_an_idle_hold_frees_the_claim(tmp_path, opened):
    write(tmp_path / "g.py", 'graph = chain(*"abcdef").compile()')
    workspace = opened(hold_seconds=0.05)
    thread = workspace.run("g", '{"n": 1}', step=True)
    for _ in range(3):
        workspace.resume(thread, step=True)
    until(workspace, lambda: workspace.live(thread).state == "idle")
    assert values(workspace, thread)["log"] == list("abcd")
    assert standing(workspace, thread) == ("paused", "step")
    assert not workspace.record.is_busy(thread)
    workspace.resume(thread, step=True)
    workspace.wait(thread)
    assert values(workspace, thread)["log"] == list("abcde")
    first = workspace.record.history(thread).checkpoints()[3].n
    assert workspace.would_rerun(thread, first) == [("c",), ("d",), ("e",)]
    workspace.delete(thread)
    assert workspace.threads() == []


def test_stop_ends_a_hung_node_and_spares_other_threads(tmp_path, opened, runtime):
    body = """
        def work(state):
            print("waiting")
            if state["n"]:
                threading.Event().wait()
        graph = chain("a", work, "z").compile()
    """
    write(tmp_path / "g.py", body, runtime)
    workspace = opened()
    other = workspace.run("g", '{"n": 0}', step=True)
    workspace.wait(other)
    thread = workspace.run("g", '{"n": 1}')
    until(workspace, lambda: any(task.output for task in workspace.live(thread).tasks))
    with pytest.raises(ThreadBusyError):
        workspace.delete(thread)
    workspace.stop(thread)
    workspace.wait(thread)
    assert standing(workspace, thread) == ("paused", "stopped")
    assert last_task(workspace, thread, "work").output[0].text == "waiting\n"
    workspace.save_edit(thread, {"n": "0"})
    for each in (thread, other):
        workspace.resume(each)
        workspace.wait(each)
        assert values(workspace, each)["log"] == ["a", "z"]


def test_a_node_that_exits_is_mended_by_saving_a_sibling(tmp_path, opened, runtime):
    body = """
        import sibling
        def work(state):
            reply = interrupt("go?")
            print("last words")
            return {"n": sibling.answer() + reply}
        graph = chain("a", work).compile()
    """
    write(tmp_path / "g.py", body, runtime)
    (tmp_path / "sibling.py").write_text("import os\ndef answer(): os._exit(3)\n")
    workspace = opened()
    thread = workspace.run("g", '{"n": 0}')
    workspace.wait(thread)
    [(_, question)] = workspace.record.history(thread).moment().questions()
    workspace.resume(thread, answers={question.id: "2"})
    workspace.wait(thread)
    task = last_task(workspace, thread, "work")
    assert standing(workspace, thread) == ("failed", "")
    assert "status 3" in task.error.message
    assert task.output[0].text == "last words\n"
    workspace.wait_loaded()
    (tmp_path / "sibling.py").write_text("def answer(): return 40\n")
    workspace.resume(thread)
    workspace.wait(thread)
    assert values(workspace, thread) == {"n": 42, "log": ["a"]}


def test_a_running_thread_moves_to_saved_code_once_its_node_ends(tmp_path, opened):
    body = """
        def slow(state):
            while not os.path.exists("go"):
                threading.Event().wait(0.01)
        graph = chain(slow, ("z", note("%s"))).compile()
    """
    write(tmp_path / "g.py", body % "old")
    workspace = opened()
    thread = workspace.run("g", '{"n": 0}')
    until(workspace, lambda: workspace.live(thread).tasks)
    write(tmp_path / "g.py", body % "new" + "    EXAMPLES = [{}]")
    until(workspace, lambda: workspace.graph("g").examples)
    (tmp_path / "go").touch()
    workspace.wait(thread)
    assert values(workspace, thread)["log"] == ["new"]


def test_output_is_attributed_bounded_and_free_of_secrets(tmp_path, opened, runtime):
    body = """
        logging.basicConfig()
        def talk(state):
            print("key", os.environ["SERVICE"])
            logging.getLogger("shop").info("hello %s", "there")
        def flood(state):
            print("x" * 5_000_000)
        graph = chain(talk).add_node(flood).add_edge(START, "flood").compile()
    """
    write(tmp_path / "g.py", body, runtime)
    (tmp_path / ".env").write_bytes(b"\xef\xbb\xbfSERVICE=hunter2hunter2\r\n")
    workspace = opened()
    workspace.wait(thread := workspace.run("g", '{"n": 0}'))
    said = [(out.stream, out.text) for out in last_task(workspace, thread, "talk").output]
    assert said == [("stdout", "key [secret]\n"), ("log", "shop: hello there")]
    kept, cut = last_task(workspace, thread, "flood").output
    assert len(kept.text) == 100_000 and "left out" in cut.text


def test_a_secret_printed_in_pieces_is_not_stored_when_its_node_dies(tmp_path, opened):
    body = """
        def talk(state):
            key = os.environ["SERVICE"]
            print("the hunt for", *key, "!", *key[:9], sep="", end="")
            threading.Event().wait()
        graph = chain(talk).compile()
    """
    write(tmp_path / "g.py", body)
    (tmp_path / ".env").write_text("SERVICE=hunter2hunter2")
    workspace = opened()
    thread = workspace.run("g", '{"n": 0}')
    until(workspace, lambda: "!" in str(workspace.live(thread).tasks))
    workspace.stop(thread)
    workspace.wait(thread)
    assert [out.text for out in last_task(workspace, thread, "talk").output] == [
        "the hunt for[secret]!"
    ]


def test_a_resume_reuses_settings_and_asks_for_secrets(tmp_path, opened, runtime):
    body = """
        import dataclasses
        @dataclasses.dataclass
        class Context:
            user: str
            api_key: str
        def use(state, config, runtime):
            c = runtime.context
            return {"log": [c.user, len(c.api_key), config["configurable"]["tone"]]}
        graph = chain(use, context_schema=Context).compile(interrupt_before=["use"])
    """
    write(tmp_path / "g.py", body, runtime)
    first = opened()
    settings = Settings('{"tone": "dry"}', '{"user": "u1", "api_key": "abc"}')
    first.wait(thread := first.run("g", '{"n": 0}', settings=settings))
    second = opened()
    assert second.missing_settings(thread) == ["context.api_key"]
    with pytest.raises(UsageError, match=r"context\.api_key"):
        second.resume(thread)
    second.resume(thread, settings=Settings(context='{"api_key": "abcd"}'))
    until(first, lambda: standing(first, thread) == ("finished", ""))
    assert values(first, thread)["log"] == ["u1", 4, "dry"]


def test_edits_are_previewed_and_bad_input_is_refused(tmp_path, opened, runtime):
    body = """
        builder = chain("a").add_node("low", note("low")).add_node("high", note("high"))
        builder.add_conditional_edges("a", lambda s: "high" if s["n"] > 5 else "low")
        graph = builder.compile()
    """
    write(tmp_path / "g.py", body, runtime)
    workspace = opened()
    with pytest.raises(UsageError, match="not valid JSON"):
        workspace.run("g", "{n: 1}")
    assert "valid integer" in workspace.wait(workspace.run("g", '{"n": "one"}')).refusal
    assert "'log'" in workspace.wait(workspace.run("g", '{"lag": []}')).refusal
    assert workspace.threads() == []

    workspace.wait(thread := workspace.run("g", '{"n": 1}', step=True))
    preview = workspace.preview_edit(thread, {"n": str(2**70), "log": "[]"})
    assert preview.errors == ()
    assert (preview.before, preview.after) == ({"n": 1, "log": ["a"]}, {"n": 2**70, "log": []})
    assert (preview.next_before, preview.next_after) == (("low",), ("high",))
    assert len(workspace.preview_edit(thread, {"n": "1.5", "log": "3"}).errors) == 2
    workspace.save_edit(thread, {"n": "9", "log": "[]"})
    workspace.resume(thread)
    workspace.wait(thread)
    assert values(workspace, thread) == {"n": 9, "log": ["high"]}


def test_store_items_are_browsed_and_edited_with_their_types(tmp_path, opened):
    body = """
        def keep(state, store):
            store.put(("users",), "u1", {"tags": ("a",), "city": "Oslo"})
        graph = chain(keep).compile()
    """
    write(tmp_path / "g.py", body)
    workspace = opened()
    workspace.wait(workspace.run("g", '{"n": 0}'))
    assert workspace.store.namespaces() == [("users",)]
    [item] = workspace.store.search(text="oslo")
    workspace.store.put(item.namespace, item.key, item.text.replace("Oslo", "Bergen"))
    assert workspace.store._store.get(("users",), "u1").value == {"tags": ("a",), "city": "Bergen"}
    workspace.store.delete(("users",), "u1")
    assert workspace.store.search() == []
