"""The runs under way, seen from the studio: at most one order per thread is with a worker.

A thread's next order waits until the one before has ended, so it never meets its own claim, even
when the two go to different workers.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace

from stepgraph.errors import ThreadBusyError
from stepgraph.record.models import Output
from stepgraph.record.secrets import scrub
from stepgraph_studio.workspace import protocol
from stepgraph_studio.workspace.models import HeldGate, Live, NodePath, RunningTask, Settings, Watch
from stepgraph_studio.workspace.protocol import Order, Worker
from stepgraph_studio.workspace.signals import Signals

_MOST_TOKENS = 100_000


@dataclass(eq=False)
class Active:
    order: Order
    since: float = field(default_factory=time.time)
    worker: Worker | None = None
    """`None` while its graph loads."""
    begun: bool = False
    held: bool = False
    halt: protocol.Halt | None = None
    sent: int = 0
    queued: Order | None = None
    gates: tuple[HeldGate, ...] = ()
    tasks: dict[str, RunningTask] = field(default_factory=dict)
    notice: str = ""

    def live(self) -> Live:
        tasks = tuple(self.tasks.values())
        if self.halt is not None:
            return Live("starting" if self.queued else "stopping", tasks)
        if self.held:
            return Live("held", tasks, self.gates)
        return Live("running" if self.begun else "starting", tasks, self.gates, notice=self.notice)

    def progress(self, seen: int) -> protocol.Progress:
        thread, tasks = self.order.place.thread, tuple(map(storable, self.tasks.values()))
        return protocol.Progress(thread, self.begun, tasks, self.gates, self.held, seen)

    def follow(self, event: protocol.RunEvent) -> None:
        self.begun = True
        match event:
            case protocol.Gates() if event.seen == self.sent:
                self.gates, self.held = event.gates, event.held
            case protocol.Progress():
                self.begun, self.notice = event.begun, event.notice
                self.tasks = {task.id: task for task in event.tasks}
                if event.seen >= self.sent:  # Another studio may have sent some too.
                    self.gates, self.held, self.sent = event.gates, event.held, event.seen
            case protocol.TaskStarted():
                self.tasks[event.task.id] = event.task
            case protocol.TaskEnded():
                self.tasks.pop(event.task, None)
            case protocol.Printed() if task := self.tasks.get(event.task):
                output = list(task.output)
                add_output(output, event.output)
                self.tasks[task.id] = replace(task, output=tuple(output))
            case protocol.Token() if task := self.tasks.get(event.task):
                tokens = (task.tokens + event.text)[-_MOST_TOKENS:]
                self.tasks[task.id] = replace(task, tokens=tokens)


def storable(task: RunningTask) -> RunningTask:
    """A secret that was printed or streamed in pieces shows only now that they are joined."""
    output = tuple(replace(each, text=scrub(each.text)) for each in task.output)
    return replace(task, output=output, tokens=scrub(task.tokens))


def add_output(outputs: list[Output], new: Output) -> None:
    """Joins text to what came just before it on the same stream. Log entries stay apart."""
    if outputs and outputs[-1].stream == new.stream != "log":
        outputs[-1] = Output(new.stream, outputs[-1].text + new.text)
    else:
        outputs.append(new)


class Runs:
    def __init__(
        self, signals: Signals, dispatch: Callable[[], None], enforce: Callable[[Active], None]
    ) -> None:
        """`dispatch` finds workers for orders that have none. `enforce` sees a halt through."""
        self.active: dict[str, Active] = {}
        self._signals, self._lock = signals, signals.changed
        self._dispatch, self._enforce = dispatch, enforce
        self._ends: dict[str, protocol.Ended] = {}
        self._graphs: dict[str, str] = {}
        self._settings: dict[str, Settings] = {}
        self._breakpoints: dict[str, frozenset[NodePath]] = {}
        self._watches: dict[str, tuple[Watch, ...]] = {}

    def live(self, thread: str) -> Live:
        with self._lock:
            active = self.active.get(thread)
            return active.live() if active else Live(refusal=self.last_end(thread).refusal)

    def last_end(self, thread: str) -> protocol.Ended:
        return self._ends.get(thread) or protocol.Ended(thread)

    def wait(self, thread: str, timeout: float | None) -> Live:
        with self._lock:
            self._lock.wait_for(lambda: not self.live(thread).working, timeout)
            return self.live(thread)

    def graph_of(self, thread: str) -> str | None:
        return self._graphs.get(thread)

    def has_run(self, thread: str) -> bool:
        """Whether this workspace has run the thread, and so knows all of its settings."""
        return thread in self._graphs

    def settings(self, thread: str, given: Settings | None = None) -> Settings:
        """What was last given for a thread. It stays in memory, as it may hold secrets."""
        with self._lock:
            known = self._settings.get(thread, Settings())
            if given is not None:
                known = Settings(given.config or known.config, given.context or known.context)
                self._settings[thread] = known
            return known

    def forget_settings(self, thread: str) -> None:
        self._settings.pop(thread, None)

    def breakpoints(self, graph: str) -> frozenset[NodePath]:
        return self._breakpoints.get(graph, frozenset())

    def set_breakpoints(self, graph: str, paths: frozenset[NodePath]) -> None:
        with self._lock:
            self._breakpoints[graph] = paths
            for thread, active in self.active.items():
                if active.worker and active.order.place.graph == graph:
                    active.worker.send(protocol.Breakpoints(thread, paths, self.watches(graph)))
            self._signals.notify()

    def watches(self, graph: str) -> tuple[Watch, ...]:
        return self._watches.get(graph, ())

    def set_watches(self, graph: str, watches: tuple[Watch, ...]) -> None:
        with self._lock:
            self._watches[graph] = watches
            self.set_breakpoints(graph, self.breakpoints(graph))

    def only_steers(self, order: Order) -> bool:
        """Whether it is just Step or Continue for a run that is under way."""
        active = self.active.get(order.place.thread)
        if active is None or active.halt is not None:
            return False
        return order == Order(replace(active.order.place, checkpoint=None), step=order.step)

    def submit(self, order: Order) -> None:
        with self._lock:
            active = self.active.get(order.place.thread)
            if active is None:
                self._begin(order)
            elif self.only_steers(order):
                self.proceed(active, order.step)
            elif active.queued is None and (active.held or active.halt):
                active.queued = order
                self.halt(active, stop=False)
            else:
                raise _busy(order.place.thread)
            self._signals.notify()

    def assign(self, active: Active, worker: Worker) -> None:
        active.worker = worker
        graph = active.order.place.graph
        order = replace(active.order, breakpoints=self.breakpoints(graph))
        worker.send(replace(order, watches=self.watches(graph)))

    def adopt(self, order: Order, worker: Worker) -> None:
        """Takes in a run that someone else has handed to this worker."""
        self.active[order.place.thread] = Active(order, worker=worker)
        self._graphs[order.place.thread] = order.place.graph

    def stop(self, thread: str) -> None:
        with self._lock:
            if (active := self.active.get(thread)) is not None:
                active.queued = None
                self.halt(active, stop=True)
                self._signals.notify()

    def let_go(self, thread: str) -> None:
        """Frees a held thread's claim, and returns when it is free."""
        with self._lock:
            if (active := self.active.get(thread)) is not None:
                if not (active.held or active.halt):
                    raise _busy(thread)
                self.halt(active, stop=False)
                self._lock.wait_for(lambda: self.active.get(thread) is not active)

    def halt_all(self, *, only_held: bool = False) -> None:
        for active in list(self.active.values()):
            if active.held or not only_held:
                active.queued = None
                self.halt(active, stop=not active.held)

    def forget(self, thread: str) -> None:
        with self._lock:
            for memory in (self._ends, self._graphs, self._settings):
                memory.pop(thread, None)
            self._signals.notify()

    def follow(self, worker: Worker, event: protocol.RunEvent) -> None:
        active = self.active.get(event.thread)
        if active is not None and active.worker is worker:
            if isinstance(event, protocol.Ended):
                self.end(event)
            else:
                active.follow(event)

    def end(self, ended: protocol.Ended) -> None:
        active = self.active.pop(ended.thread)
        self._ends[ended.thread] = ended
        missed = ended.halted and ended.seen < active.sent
        if active.queued is not None:
            self._begin(active.queued)
        elif active.halt is None and (ended.moved or missed):
            self._begin(Order(replace(active.order.place, checkpoint=None), step=active.order.step))

    def _begin(self, order: Order) -> None:
        self.active[order.place.thread] = Active(order)
        self._graphs[order.place.thread] = order.place.graph
        self._dispatch()

    def proceed(self, active: Active, step: bool) -> None:
        active.order = replace(active.order, step=step)
        if active.worker is not None:
            active.sent += 1
            active.held, active.gates = False, ()
            active.worker.send(protocol.Proceed(active.order.place.thread, step))

    def halt(self, active: Active, stop: bool) -> None:
        thread = active.order.place.thread
        if active.halt is None:
            active.halt = protocol.Halt(thread, stop)
            if active.worker is None:
                self.end(protocol.Ended(thread))
            else:
                active.worker.send(active.halt)
                self._enforce(active)


def _busy(thread: str) -> ThreadBusyError:
    return ThreadBusyError(f"Thread {thread!r} is running. Stop it, or wait until it pauses.")
