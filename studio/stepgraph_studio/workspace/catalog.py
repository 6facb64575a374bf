"""The project's graphs, as the current worker has reported them."""

from msgspec.structs import replace

from stepgraph.record.models import Failure
from stepgraph_studio.workspace.models import GraphInfo
from stepgraph_studio.workspace.project import Project, Source


class Catalog:
    """Changed under the workspace's lock, and by replacement, so that reading needs none."""

    def __init__(self) -> None:
        self._by_source: dict[str, tuple[GraphInfo, ...]] = {}

    def graphs(self) -> list[GraphInfo]:
        return [info for infos in self._by_source.values() for info in infos]

    def get(self, graph: str) -> GraphInfo | None:
        return next((info for info in self.graphs() if info.id == graph), None)

    def is_loading(self, graph: str) -> bool:
        return (info := self.get(graph)) is not None and info.state == "loading"

    def loading(self) -> str | None:
        """The source that the worker is busy with."""
        waiting = (id for id, infos in self._by_source.items() if infos[0].state == "loading")
        return next(waiting, None)

    def expect(self, project: Project) -> None:
        """A new worker is about to load these sources."""
        self._by_source = {
            source.id: tuple(
                replace(info, state="loading", error=None)
                for info in self._by_source.get(source.id) or [_unloaded(source)]
            )
            for source in project.sources
        }

    def loaded(self, source: str, graphs: tuple[GraphInfo, ...]) -> None:
        """Graphs that fail keep their place and last shape, so their threads stay in view."""
        if (error := graphs[0].error) is not None and len(graphs) == 1:
            self.fail(source, error, graphs[0].notices)
        else:
            self._by_source = {**self._by_source, source: graphs}

    def fail(self, source: str, error: Failure, notices: tuple[str, ...] = ()) -> None:
        failed = tuple(
            replace(info, state="failed", error=error, notices=notices)
            for info in self._by_source[source]
        )
        self._by_source = {**self._by_source, source: failed}

    def fail_all(self, error: Failure) -> None:
        for source in self._by_source:
            self.fail(source, error)

    def why_not(self, graph: str) -> str:
        """Why a graph that has finished loading cannot run, or `""` if it can."""
        info = self.get(graph)
        if info is None:
            return f"The project no longer has a graph {graph!r}."
        return f"Graph {graph!r} did not load. {info.error.message}" if info.error else ""


def _unloaded(source: Source) -> GraphInfo:
    return GraphInfo(source.id, "loading", description=source.description, file=source.file)
