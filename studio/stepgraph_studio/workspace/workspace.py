"""The one object through which the pages and the command line act.

- Every method may be called from any thread.
- Users' values come in as JSON text, and go out as text or inert values.
- A call that is wrong on its face raises a `StepgraphError` whose message is fit to show.
- `run`, `resume` and `stop` return at once. Follow them with `subscribe` and `live`, or `wait`.
- Checkpoints are named by number (`Checkpoint.n`); `None` is the tip of the current branch.
"""

import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from stepgraph.errors import ThreadBusyError, UsageError, suggest
from stepgraph.record.models import Origin, Status, Thread
from stepgraph.record.store import Record
from stepgraph_studio.analysis import plain
from stepgraph_studio.workspace import protocol, recorded
from stepgraph_studio.workspace.debug_port import check as check_debug_port
from stepgraph_studio.workspace.items import Items
from stepgraph_studio.workspace.matching import Matcher
from stepgraph_studio.workspace.models import (
    EditPreview,
    GraphInfo,
    Live,
    NodePath,
    Settings,
    Watch,
)
from stepgraph_studio.workspace.probes import Probes
from stepgraph_studio.workspace.process import LocalWorker
from stepgraph_studio.workspace.project import Project, open_record
from stepgraph_studio.workspace.signals import Signals
from stepgraph_studio.workspace.supervisor import HOLD_SECONDS, Supervisor
from stepgraph_studio.workspace.team.broker import Broker
from stepgraph_studio.workspace.team.remote import Remote
from stepgraph_studio.workspace.watches import parse as parse_watch


class Workspace:
    """Opening one starts its worker, and does not wait for the graphs to load.

    `Workspace(find_project(path))` is the usual call. `watch` reloads saved files, and `echo` sends
    nodes' prints to standard error as well as to the record. A run held in the root graph frees its
    thread for other processes after `hold_seconds`. With a `broker`'s URL, runs and decisions go to
    `stepgraph worker` processes, and go on there when the workspace closes.
    """

    def __init__(
        self,
        project: Project,
        db: str | None = None,
        *,
        broker: str | None = None,
        origin: Origin = "studio",
        watch: bool = True,
        echo: bool = False,
        hold_seconds: float = HOLD_SECONDS,
        debug_port: int | None = None,
        start_worker: Callable[[protocol.Listener], protocol.Worker] = LocalWorker,
    ) -> None:
        if debug_port is not None:
            check_debug_port(debug_port)
        reached = Broker(broker) if broker else None
        self.project = project
        self.record: Record = open_record(project, db)
        self._origin: Origin = origin
        self._signals = Signals(self.record)
        self._matcher = Matcher(self.record)
        opening = protocol.Open(project, self.record.db.source, echo, hold_seconds, debug_port)
        self._supervisor = Supervisor(
            opening, self.record, self._signals, start_worker, watch=watch
        )
        self._runs = self._supervisor.runs
        self._remote = Remote(reached, self.record, self._signals, self._runs) if reached else None
        self._supervisor.remote = self._remote
        self.has_team = self._remote is not None
        self.store = Items(self.record, self._supervisor, self._signals.notify)
        """The long-term store."""
        self.probes = Probes(
            self.record,
            self._supervisor,
            self._signals.notify,
            lambda thread, checkpoint: self._place(thread, None, checkpoint, None),
        )
        """Watches, trials of one node, and the stacks of running ones."""

    def close(self) -> None:
        """Leaves this machine's runs paused where they are, and ends its workers."""
        self._supervisor.close()
        self._signals.close()
        self.record.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Changes

    @property
    def version(self) -> int:
        """Grows whenever anything that a page shows may have changed."""
        return self._signals.version

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        """Calls `listener` from a background thread after changes, another process's writes too.

        A burst of changes gives few calls. Returns the function that unsubscribes.
        """
        return self._signals.subscribe(listener)

    def notify(self) -> None:
        """Wakes the subscribers, for work of a page's own that has ended in the background."""
        self._signals.notify()

    # Graphs

    def graphs(self) -> list[GraphInfo]:
        """The project's graphs, then those that only the record knows."""
        loaded = self._supervisor.catalog.graphs()
        return loaded + self._matcher.without_code(loaded)

    def graph(self, graph: str) -> GraphInfo:
        graphs = {info.id: info for info in self.graphs()}
        if graph not in graphs:
            raise UsageError(f"There is no graph {graph!r}. {suggest(graph, graphs)}")
        return graphs[graph]

    def graph_of(self, thread: str) -> GraphInfo:
        """The graph that a thread belongs to. An app's thread is matched to code by its nodes."""
        graph = self._runs.graph_of(thread)
        if graph is not None and self.record.thread(thread) is None:
            return self.graph(graph)
        return self._matcher.graph_of(thread, self._supervisor.catalog.graphs())

    def wait_loaded(self, timeout: float | None = None) -> list[GraphInfo]:
        """Blocks until no graph is loading, or the time is up."""
        self._supervisor.wait_loaded(timeout)
        return self.graphs()

    def reload(self) -> None:
        """Loads the code again in a new worker, as saving a file does."""
        self._supervisor.reload()

    def catch_up(self) -> None:
        """Starts a reload if a file was saved, so that no graph is `ready` with older code."""
        self._supervisor.reload_if_saved()

    def include(self, file: Path) -> str:
        """Opens a further file, wherever it lies, and returns its graph's id."""
        return self._supervisor.include(file.resolve())

    # Threads

    def threads(
        self,
        graph: str | None = None,
        *,
        status: Status | None = None,
        search: str = "",
        limit: int = 100,
        offset: int = 0,
    ) -> list[Thread]:
        """The most recently changed first, with those that an app recorded for the same graph."""
        loaded = self._supervisor.catalog.graphs()
        names = [] if graph is None else self._matcher.recorded_names(graph, loaded)
        return self.record.threads(
            graphs=names, status=status, search=search, limit=limit, offset=offset
        )

    def rename(self, thread: str, title: str) -> None:
        self.record.rename(thread, title)
        self._signals.notify()

    def delete(self, thread: str) -> None:
        self._adopt(thread)
        self._runs.let_go(thread)
        self.record.delete(thread)
        self._runs.forget(thread)

    # Running

    def run(
        self,
        graph: str,
        input: str,
        *,
        thread: str | None = None,
        checkpoint: int | None = None,
        step: bool = False,
        settings: Settings | None = None,
    ) -> str:
        """Starts a graph on JSON input, and returns the thread's id: a new one unless given.

        With `step` it runs one superstep and holds. A new thread is in the record only once its
        input has been accepted; until then, `live` says `starting` or gives the refusal.
        """
        plain.parse(input, "The input")
        thread = thread or str(uuid.uuid4())
        place = self._place(thread, graph, checkpoint, settings)
        self._submit(protocol.Order(place, input=input, step=step))
        return thread

    def resume(
        self,
        thread: str,
        *,
        step: bool = False,
        answers: Mapping[str, str] | None = None,
        checkpoint: int | None = None,
        afresh: bool = False,
        settings: Settings | None = None,
        graph: str | None = None,
    ) -> None:
        """Continue, or with `step`, Step. `answers` holds JSON text by question id.

        An earlier `checkpoint` runs again from there on a new branch; `afresh` does so even at the
        tip. Step on a running thread holds it before its next superstep. `graph` names the code to
        use, where `graph_of` should not choose.
        """
        values = {id: plain.parse(text, "The answer") for id, text in (answers or {}).items()}
        if values and checkpoint is not None:  # A node could refuse them only after the fork.
            recorded.check_answers(self.record.history(thread), checkpoint, values)
        place = self._place(thread, graph, checkpoint, settings)
        if not self._runs.has_run(thread):
            recorded.require_settings(self.record.history(thread), place.settings)
        order = protocol.Order(place, answers=dict(answers or {}), afresh=afresh, step=step)
        self._submit(order)

    def carry_out(self, thread: str) -> None:
        """Acts on the decisions that the record holds for a thread, and stores their outcomes."""
        place = replace(self._place(thread, None, None, None), origin="review")
        self._submit(protocol.Order(place, decided=True))

    def stop(self, thread: str) -> None:
        """Pauses a run. A node that does not end at once is ended with its worker."""
        self._adopt(thread)
        self._runs.stop(thread)

    def live(self, thread: str) -> Live:
        self._adopt(thread)
        return self._runs.live(thread)

    def wait(self, thread: str, timeout: float | None = None) -> Live:
        """Blocks until the thread is held or idle, or the time is up."""
        self._adopt(thread)
        return self._runs.wait(thread, timeout)

    def breakpoints(self, graph: str) -> frozenset[NodePath]:
        return self._runs.breakpoints(graph)

    def set_breakpoints(self, graph: str, paths: Iterable[NodePath]) -> None:
        """Runs hold before these nodes, those under way too."""
        self._runs.set_breakpoints(graph, frozenset(map(tuple, paths)))

    def watches(self, graph: str) -> tuple[Watch, ...]:
        return self._runs.watches(graph)

    def set_watches(self, graph: str, watches: Iterable[Watch]) -> None:
        """Runs hold before the next step when one asks for it, those under way too."""
        watches = tuple(watches)
        for watch in watches:
            parse_watch(watch.expression)
            if watch.pause and self.has_team:
                raise UsageError(
                    "A watch is code, and no code is sent to a team's workers, so it cannot pause "
                    "their runs. Use a breakpoint, or open the studio without a broker."
                )
        self._runs.set_watches(graph, watches)

    def skip(self, thread: str, checkpoint: int, task: str, output: str) -> None:
        """Takes the step after a checkpoint with JSON in place of one task's node, and holds."""
        plain.parse(output, "The output")
        place = self._place(thread, None, checkpoint, None)
        if not self._runs.has_run(thread):
            recorded.require_settings(self.record.history(thread), place.settings)
        skip = protocol.Skip(checkpoint, task, output)
        self._submit(protocol.Order(place, step=True, skip=skip))

    def missing_settings(self, thread: str) -> list[str]:
        """What a resume must be given in `settings`, such as `context.api_key`."""
        if self._runs.has_run(thread):
            return []
        given = self._runs.settings(thread)
        return recorded.missing_settings(self.record.history(thread), given)

    def would_rerun(self, thread: str, checkpoint: int) -> list[NodePath]:
        """The nodes that already ran after a checkpoint, and may run again from it."""
        return recorded.ran_after(self.record.history(thread), checkpoint)

    # Editing

    def preview_edit(
        self, thread: str, texts: Mapping[str, str], checkpoint: int | None = None
    ) -> EditPreview:
        """What replacing these keys would do. Stores nothing; faults come back in `errors`."""
        try:
            place = self._place(thread, None, checkpoint, None)
            edit = protocol.Edit(place, dict(texts), preview=True)
            return self._supervisor.ask(edit, protocol.Edited, edit.place.graph).as_preview()
        except (UsageError, ThreadBusyError) as error:
            return EditPreview(errors=tuple(str(error).splitlines()))

    def save_edit(
        self,
        thread: str,
        texts: Mapping[str, str],
        checkpoint: int | None = None,
        *,
        settings: Settings | None = None,
        graph: str | None = None,
    ) -> int:
        """Replaces keys in a new checkpoint, and returns its number. An old one is forked."""
        edit = protocol.Edit(self._place(thread, graph, checkpoint, settings), dict(texts))
        self._adopt(thread)
        self._runs.let_go(thread)
        saved = self._supervisor.ask(edit, protocol.Edited, edit.place.graph)
        self._signals.notify()
        return saved.checkpoint

    def _adopt(self, thread: str) -> None:
        if self._remote is not None:
            self._remote.adopt(thread)

    def _submit(self, order: protocol.Order) -> None:
        place = order.place
        self._adopt(place.thread)
        if self._remote is not None and not self._runs.only_steers(order):
            self._refuse_secrets(place)
            self._remote.require(place.graph, patient=not order.decided)
        self._supervisor.submit(order)

    def _refuse_secrets(self, place: protocol.Place) -> None:
        query = protocol.FindSecrets(place.settings)
        if place.settings != Settings() and (names := self._supervisor.ask(query, list[str])):
            self._runs.forget_settings(place.thread)
            raise UsageError(
                f"A run reaches the workers through the record, which never holds secrets: "
                f"{', '.join(names)}. Leave them out, and let the graph read them from the "
                "workers' environment or .env."
            )

    def _place(
        self, thread: str, graph: str | None, checkpoint: int | None, settings: Settings | None
    ) -> protocol.Place:
        recorded.parse_settings(settings or Settings())
        info = self._code_for(thread, graph)
        if info.state == "recorded":
            raise UsageError(
                f"The code of graph {info.id!r} is not open, so its threads can only be read. "
                f"Open it with: stepgraph PATH --db {self.record.db.name}"
            )
        given = self._runs.settings(thread, settings)
        return protocol.Place(info.id, thread, checkpoint, given, self._origin)

    def _code_for(self, thread: str, graph: str | None) -> GraphInfo:
        """Waits for loading only if the graph cannot be told without it."""
        info = self.graph_of(thread) if graph is None else self._supervisor.catalog.get(graph)
        if info is None or info.state == "recorded":
            self._supervisor.wait_loaded(None)
            return self.graph_of(thread) if graph is None else self.graph(graph)
        return info
