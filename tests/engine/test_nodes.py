"""What may serve as a node or a state, as programs for LangGraph write them."""

import dataclasses
import functools
import operator
import uuid
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableConfig, RunnableLambda
from pydantic import BaseModel, Field, field_validator

import stepgraph
from stepgraph import START, Command, InvalidUpdateError, StateGraph, interrupt
from tests.engine.graphs import Notes, fan, line, say
from tests.engine.programs import langgraph_api


def yielding(state):
    yield {"box": 1}


@pytest.mark.parametrize("node", [yielding, {"box": lambda state: 1}])
def test_a_generator_or_a_dict_of_functions_is_a_node(plain, node):
    assert plain(line(a=node)).run({})["box"] == 1


def test_a_returned_object_with_no_key_of_the_state_is_an_error(plain):
    with pytest.raises(InvalidUpdateError, match="'a' gave a RunnableLambda"):
        plain(line(a=lambda state: RunnableLambda(str))).run({})


def test_a_default_gives_way_to_the_engines_value_unless_it_is_the_users_own(plain):
    def typed(state, config: RunnableConfig = {}):  # noqa: B006
        return {"seen": [list(config.get("configurable", ()))[:1]]}

    bound = functools.partial(typed, config={"configurable": {"mine": 1}})
    app = plain(line(a=typed, b=bound, c=lambda state, store="own": {"seen": [store]}))
    assert app.run({})["seen"] == [["thread_id"], ["mine"], "own"]


class User(BaseModel):
    name: str
    id: uuid.UUID = Field(default_factory=uuid.uuid4)


class Fresh(BaseModel):
    seen: Annotated[list, operator.add]
    user: User
    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    tags: set[str] = set()
    notes: list[str] = ["default"]

    @field_validator("notes")
    @classmethod
    def named(cls, notes):
        if not notes:
            raise LookupError("no notes")
        return notes


@dataclasses.dataclass(eq=False)
class Unequal:
    n: int = 0


@dataclasses.dataclass
class FreshData:
    seen: Annotated[list, operator.add]
    user: dict
    client: object = dataclasses.field(default_factory=object)
    unequal: Unequal = dataclasses.field(default_factory=Unequal)


GIVEN = {"user": {"name": "n"}}


@pytest.mark.parametrize("schema", [Fresh, FreshData])
def test_a_default_that_is_made_anew_is_no_change_in_place(plain, saved, schema):
    graph = fan(schema, a=say("a"), b=say("b"))
    for app in (plain(graph), saved(graph)):
        assert app.run(GIVEN) == GIVEN | {"seen": ["a", "b"]}


def test_parallel_changes_to_a_default_or_a_converted_value_are_merged(plain, saved):
    def mark(word):
        return lambda state: state.tags.add(word) or state.notes.append(word)

    graph = fan(Fresh, a=mark("a"), b=mark("b"))
    for app in (plain(graph), saved(graph)):
        output = app.run(GIVEN | {"tags": ["given"]})
        assert (output["tags"], output["notes"]) == ({"given", "a", "b"}, ["default", "a", "b"])


def test_any_error_of_a_validator_fails_the_writer(saved):
    app = saved(line(Fresh, spoil=lambda state: {"notes": []}))
    with pytest.raises(LookupError, match="no notes"):
        app.run(GIVEN)
    assert app.state().next == ("spoil",)
    assert saved(line(Fresh, spoil=lambda state: {"notes": ["n"]})).run()["notes"] == ["n"]


def test_a_frozen_exception_passes_through(plain):
    @dataclasses.dataclass(frozen=True)
    class RefusedError(Exception):
        code: int

    def refuse(state):
        raise RefusedError(1)

    with pytest.raises(RefusedError):
        plain(line(a=refuse)).run({})


def test_an_answer_that_fails_its_node_can_be_changed_at_its_checkpoint(saved):
    app = saved(line(a=lambda state: Command(goto=interrupt("where?"))).add_node("b", say("b")))
    app.run({})
    with pytest.raises(InvalidUpdateError):
        app.run(Command(resume="typo"))
    with pytest.raises(stepgraph.AnswerError, match="config of its checkpoint"):
        app.run(Command(resume="b"))
    assert app.run(Command(resume="b"), app.state().config)["seen"] == ["b"]


def test_a_value_that_cannot_be_kept_is_not_tried_again(saved):
    calls = []
    graph = StateGraph(Notes).add_node("a", lambda state: calls.append(1) or {"box": object()})
    graph.set_node_defaults(retry_policy=stepgraph.RetryPolicy(0, jitter=False))
    with pytest.raises(stepgraph.CodecError):
        saved(graph.add_edge(START, "a")).run({})
    assert calls == [1]


def test_a_cache_drops_what_has_expired():
    cache = stepgraph.InMemoryCache()
    graph = StateGraph(Notes).add_node("a", say("a"), cache_policy=stepgraph.CachePolicy(ttl=0))
    app = graph.add_edge(START, "a").compile(cache=cache)
    for n in range(20):
        app.invoke({"box": n})
    assert not cache._entries


def test_a_released_deferred_node_stays_due_after_an_update_as_another(plain):
    def due(api):
        graph = api.StateGraph(Notes).add_node("last", say("last"), defer=True)
        graph.add_sequence([("a", say("a")), ("b", say("b"))])
        graph.add_edge(START, "a").add_edge(START, "last")
        app = plain(graph, checkpointer=api.InMemorySaver(), interrupt_before=["last"])
        app.run({"box": 1})
        app.edit({"box": 2}, as_node="a")
        return set(app.state().next)

    assert due(stepgraph) == due(langgraph_api()) == {"b", "last"}


def test_an_opened_subgraph_is_drawn_as_in_langgraph():
    def edges(api):
        def chain(**nodes):
            graph = api.StateGraph(Notes).add_sequence(list(nodes.items()))
            return graph.add_edge(START, next(iter(nodes))).compile()

        picture = chain(inner=chain(a=say("a"), b=say("b")), c=say("c")).get_graph(xray=True)
        return sorted(picture.nodes), sorted(edge[:2] for edge in picture.edges)

    assert edges(stepgraph) == edges(langgraph_api())
