"""Carries out commands, whatever brings them. Each run and query has a thread of its own."""

import contextlib
import threading
import time
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from stepgraph.errors import DisconnectedError, StepgraphError
from stepgraph.record.failures import failure_of
from stepgraph.record.secrets import scrub
from stepgraph.record.store import Record
from stepgraph_studio.workspace import protocol, recorded
from stepgraph_studio.workspace.worker import attaching, leaves, queries, running, taking_up
from stepgraph_studio.workspace.worker.deciding import Carrier
from stepgraph_studio.workspace.worker.loading import Loader
from stepgraph_studio.workspace.worker.output import Capture
from stepgraph_studio.workspace.worker.skipping import StandIn
from stepgraph_studio.workspace.worker.stepping import Stepper


class Server:
    def __init__(self, opening: protocol.Open, send: Callable[[protocol.Event], None]) -> None:
        self._opening, self._send = opening, send
        self._record = _open_patiently(opening.db)
        self._capture = Capture(opening.echo)
        self._loader = Loader(opening.project, self._record, send)
        self._steppers: dict[str, Stepper] = {}

    def load(self) -> None:
        if self._opening.debug_port is not None:
            attaching.listen(self._opening.debug_port)
        self._capture.install()
        self._loader.load_all()

    def handle(self, command: protocol.Command) -> None:
        """Never blocks for long, so a halt always gets through."""
        match command:
            case protocol.Order():
                stepper = Stepper(command, self._record, self._send, self._opening.hold_seconds)
                self._steppers[command.place.thread] = stepper
                self._spawn(lambda: self._run(command, stepper))
            case protocol.Ask():
                self._spawn(lambda: self._answer(command))
            case protocol.Retire():
                for stepper in list(self._steppers.values()):
                    stepper.retire()
            case protocol.Proceed() if found := self._steppers.get(command.thread):
                found.proceed(command.step)
            case protocol.Halt() if found := self._steppers.get(command.thread):
                found.halt(command.stop)
            case protocol.Breakpoints() if found := self._steppers.get(command.thread):
                found.breakpoints, found.watches = command.paths, command.watches

    def _spawn(self, work: Callable[[], None]) -> None:
        self._loader.guard.others_run = True
        threading.Thread(target=work, name="stepgraph-run").start()

    def _run(self, order: protocol.Order, stepper: Stepper) -> None:
        refusal, unsettled = "", False
        try:
            with contextlib.ExitStack() as stack:
                runner, request = stack.enter_context(running.opened(self._loader, order.place))
                stack.enter_context(self._capture.following(runner, stepper.printed))
                request.watcher = stepper
                if order.skip is not None:
                    history = self._record.history(order.place.thread)
                    stepper.stand_in = StandIn(runner, history, order.skip)
                if order.decided:
                    Carrier(self._record, runner, request).carry_out()
                elif order.ticket:
                    taking_up.carry_out_once(self._record, order, runner, request)
                else:
                    running.carry_out(order, runner, request)
        except BaseException as error:
            refusal = _explain(error)
            unsettled = taking_up.is_unsettled(self._record, order, error)
        del self._steppers[order.place.thread]
        self._send(replace(stepper.ended(refusal), unsettled=unsettled))

    def _answer(self, ask: protocol.Ask) -> None:
        try:
            body = msgspec.msgpack.encode(
                recorded.unstorable_settings(ask.query.settings)
                if isinstance(ask.query, protocol.FindSecrets)
                else queries.answer(self._loader, self._capture, ask.query)
            )
        except BaseException as error:
            self._send(protocol.Reply(ask.id, refusal=_explain(error)))
        else:
            self._send(protocol.Reply(ask.id, body))


def _open_patiently(db: str) -> Record:
    """The parent has opened it already, so a server that does not answer is only away."""
    while True:
        try:
            return Record(db)
        except DisconnectedError:
            time.sleep(0.5)


def _explain(error: BaseException) -> str:
    if isinstance(error, StepgraphError):
        return scrub(str(error))
    if faults := leaves.misfits(error):
        return scrub("\n".join(map(str, faults)))
    return failure_of(error).traceback.strip()
