"""Annotations are read as Python means them: behind aliases, and with names that are not there."""

import dataclasses
import operator
from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, ReadOnly, TypedDict

import pydantic
import pytest

from stepgraph import Command, InvalidGraphError, StateGraph
from tests.engine.graphs import Notes, line, say

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

type Seen = Annotated[list[str], operator.add]
type Added[T] = Annotated[T, operator.add]
type Many[T] = Added[list[T]]
type Words = list[str]
type Side = Literal["left", "right"]
type Jump = Command[Side]
type Lost = RunnableConfig


@pytest.mark.parametrize("hint", [Seen, Many[str], Added[Words], Annotated[Seen, "a remark"]])
@pytest.mark.parametrize("kind", ["dict", "dataclass", "model"])
def test_a_reducer_behind_an_alias_is_used(plain, kind, hint):
    schema = {
        "dict": lambda: TypedDict("State", {"seen": NotRequired[ReadOnly[hint]]}),
        "dataclass": lambda: dataclasses.make_dataclass("State", [("seen", hint)]),
        "model": lambda: pydantic.create_model("State", seen=hint),
    }[kind]()
    assert plain(line(schema, a=say("a"), b=say("b"))).run({"seen": ["x"]}) == {
        "seen": ["x", "a", "b"]
    }


def test_annotations_for_type_checkers_alone_do_not_stop_a_graph(plain):
    def join(old: RunnableConfig, new: RunnableConfig):
        return old + new

    def node(state: RunnableConfig, config: RunnableConfig) -> RunnableConfig:
        return {"seen": [config["metadata"]["langgraph_node"]]}

    class State(TypedDict):
        seen: Annotated[list, join]

    assert plain(line(State, a=node, b=node)).run({"seen": []}) == {"seen": ["a", "b"]}


def test_a_key_whose_type_is_not_there_is_refused_since_it_may_hold_a_reducer():
    class Direct(TypedDict):
        seen: RunnableConfig

    class Aliased(TypedDict):
        seen: Lost

    for schema in (Direct, Aliased):
        with pytest.raises(InvalidGraphError, match="'RunnableConfig' is not defined"):
            StateGraph(schema)


def ends_of(graph):
    graph.add_node("left", say("l")).add_node("right", say("r"))
    return {edge.target for edge in graph.compile().get_graph().edges if edge.source == "a"}


@pytest.mark.parametrize("hint", [Side, Literal["left"] | Literal["right"]])
def test_a_routers_labels_are_read_through_aliases_and_unions(hint):
    def route(state: RunnableConfig) -> hint:
        return state["box"]

    assert ends_of(line(a=say("a")).add_conditional_edges("a", route)) == {"left", "right"}


@pytest.mark.parametrize("hint", [Jump, Command[Side], Jump | Notes, list[Jump]])
def test_a_nodes_targets_are_read_through_aliases(hint):
    def node(state) -> hint:
        return Command(goto=state["box"])

    assert ends_of(line(a=node)) == {"left", "right"}
