"""Looking into a running worker: a node's stack, and an editor's debugger."""

import contextlib
import itertools
import json
import socket
import time

import pytest

from stepgraph.errors import UsageError
from tests.analysis.bench import Bench
from tests.browser.projects import RUNTIMES
from tests.workspace.projects import PATIENCE, until


def blocked(bench, graph, given):
    workspace = bench.workspace
    thread = workspace.run(graph, json.dumps(given))
    until(workspace, lambda: any(task.output for task in workspace.live(thread).tasks))
    return thread


def functions(bench, thread, node):
    (stack,) = bench.workspace.probes.stacks(thread, (node,)).result()
    return [frame.function for frame in stack]


def test_a_stack_starts_at_the_node_whether_it_blocks_or_awaits(own_bench):
    stalled, idling = (blocked(own_bench, graph, {}) for graph in ("stalling", "idling"))
    assert functions(own_bench, stalled, "stall")[:2] == ["stall", "block"]
    assert functions(own_bench, idling, "idle")[:2] == ["idle", "doze"]


def test_a_stack_comes_from_the_worker_that_runs_the_node_after_a_reload(own_bench, tmp_path):
    thread = blocked(own_bench, "lingering", {"path": str(tmp_path / "go")})
    own_bench.rewrite("STRIDE = 1", "STRIDE = 2")
    assert functions(own_bench, thread, "linger")[0] == "linger"
    (tmp_path / "go").touch()


class Editor:
    """As much of the Debug Adapter Protocol as it takes to stop at a line."""

    def __init__(self, port):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                self._socket = socket.create_connection(("127.0.0.1", port), PATIENCE)
                break
            except ConnectionRefusedError:
                assert time.monotonic() < deadline
                time.sleep(0.05)
        self._pipe, self._numbers = self._socket.makefile("rwb"), itertools.count(1)

    def send(self, command, **arguments):
        message = {"seq": next(self._numbers), "type": "request", "command": command}
        body = json.dumps(message | {"arguments": arguments}).encode()
        self._pipe.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self._pipe.flush()

    def expect(self, name):
        while True:
            size = int(self._pipe.readline().partition(b":")[2])
            message = json.loads(self._pipe.read(2 + size))
            if name in (message.get("event"), message.get("command")):
                return message.get("body")

    def ask(self, command, **arguments):
        self.send(command, **arguments)
        return self.expect(command)

    def close(self):
        self._pipe.close()
        self._socket.close()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def stop_in_tick(bench, port, n):
    """Attaches, runs the loop, and reads the state at a breakpoint."""
    lines = bench.file.read_text().splitlines()
    with contextlib.closing(Editor(port)) as editor:
        editor.ask("initialize", adapterID="test", pathFormat="path")
        editor.send("attach", justMyCode=True)
        editor.expect("initialized")
        line = {"line": lines.index("def tick(state):") + 2}
        editor.ask("setBreakpoints", source={"path": str(bench.file)}, breakpoints=[line])
        editor.send("configurationDone")
        editor.expect("attach")
        thread = bench.workspace.run("loop", json.dumps({"n": n, "limit": 0}))
        stopped = editor.expect("stopped")["threadId"]
        frame = editor.ask("stackTrace", threadId=stopped)["stackFrames"][0]
        seen = editor.ask("evaluate", expression="state['n']", frameId=frame["id"])["result"]
        editor.ask("disconnect")
    bench.wait(thread)
    return frame["name"], seen, bench.values(thread)["n"]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_editor_stops_in_a_node(tmp_path, runtime):
    pytest.importorskip("debugpy")
    port = free_port()
    with contextlib.closing(Bench(tmp_path, runtime, debug_port=port)) as bench:
        assert stop_in_tick(bench, port, 41) == ("tick", "41", 42)
        bench.rewrite("STRIDE = 1", "STRIDE = 2")
        assert stop_in_tick(bench, port, 5) == ("tick", "5", 7)


def test_a_debug_port_that_is_taken_is_refused(tmp_path):
    pytest.importorskip("debugpy")
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        pytest.raises(UsageError, match="not free"),
    ):
        Bench(tmp_path, "stepgraph", debug_port=server.getsockname()[1])
