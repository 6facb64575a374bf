"""An answer is used once, for its own question."""

import asyncio
import contextvars
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel, ValidationError

from stepgraph import AnswerError, CodecError, Command, RetryPolicy, UsageError, interrupt
from tests.engine.graphs import THREAD, App, ask, counted, fan, line, say


def two_questions(state):
    return {"box": [interrupt("first"), interrupt("second")]}


def test_going_on_without_an_answer_does_not_reuse_the_last(saved):
    app = saved(line(form=two_questions))
    app.run({})
    first = app.questions()["first"]
    app.run(Command(resume="yes"))
    app.run(None)
    assert list(app.questions()) == ["second"]
    with pytest.raises(AnswerError, match="no open question"):
        app.run(Command(resume={first: "again"}))
    assert app.run(Command(resume="no"))["box"] == ["yes", "no"]


@pytest.mark.parametrize("answer", [None, False, 0, "", [], {}, {"ok": 1}, {7: "x"}, (1, {2})])
def test_any_value_is_an_answer(saved, answer):
    app = saved(line(gate=ask("?")))
    app.run({})
    assert repr(app.run(Command(resume=answer))["seen"]) == repr([("?", answer)])


def test_an_answer_that_matches_nothing_is_refused_and_not_stored(saved):
    app = saved(line(gate=ask("ship")))
    with pytest.raises(AnswerError, match="never run"):
        app.run(Command(resume="yes"))
    assert app.history() == []
    app.run({})
    rows = app.record.thread.last
    with pytest.raises(AnswerError, match="no open question 'cdcd"):
        app.run(Command(resume={"cd" * 16: "yes"}))
    assert app.record.thread.last == rows
    app.run(Command(resume="yes"))
    with pytest.raises(AnswerError, match="finished"):
        app.run(Command(resume="no"))


def test_good_answers_go_ahead_beside_a_refused_one(saved):
    app = saved(fan(a=ask("a"), b=ask("b")))
    app.run({})
    with pytest.raises(AnswerError):
        app.run(Command(resume={app.questions()["a"]: 1, "0" * 32: 2}))
    assert app.state().values["seen"] == [("a", 1)]
    assert list(app.questions()) == ["b"]


@pytest.mark.parametrize("checkpointer", [None, True, False])
def test_one_bare_answer_cannot_serve_two_questions_in_a_subgraph(saved, checkpointer):
    app = saved(line(inner=fan(a=ask("a"), b=ask("b")).compile(checkpointer)))
    app.run({})
    with pytest.raises(AnswerError, match="2 open questions"):
        app.run(Command(resume="yes"))
    app.run(Command(resume={app.questions()["b"]: "B"}))
    assert app.run(Command(resume="A"))["seen"] == [("a", "A"), ("b", "B")]


def test_sequential_questions_match_by_position_when_their_content_changes(saved):
    clock = itertools.count()
    app = saved(line(form=lambda s: {"box": [interrupt(next(clock)), interrupt(next(clock))]}))
    app.run({})
    app.run(Command(resume="a"))
    assert app.run(Command(resume="b"))["box"] == ["a", "b"]


def answer_all(app, given):
    output = app.run(given)
    for _ in range(5):
        if waiting := output.get("__interrupt__"):
            output = app.run(Command(resume={i.id: f"about {i.value}" for i in waiting}))
    return output


@pytest.mark.parametrize("through_subgraph", [False, True])
@pytest.mark.parametrize("style", ["gather", "task group"])
def test_concurrent_questions_match_by_content(saver, style, through_subgraph):
    inner = line(gate=lambda state: {"box": interrupt(state["box"])}).compile()
    order = ["refund", "delete"]

    async def part(name):
        return (await inner.ainvoke({"box": name}))["box"] if through_subgraph else interrupt(name)

    async def node(state):
        order.reverse()
        if style == "gather":
            got = await asyncio.gather(*map(part, order), return_exceptions=True)
        else:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(part(name)) for name in order]
            got = [task.result() for task in tasks]
        return {"box": dict(zip(order, got, strict=True))}

    output = answer_all(App(line(node=node).compile(saver), use_async=True), {})
    assert output["box"] == {"refund": "about refund", "delete": "about delete"}


def test_questions_from_threads_match_by_content(saved):
    order = ["refund", "delete"]

    def node(state):
        order.reverse()
        with ThreadPoolExecutor(1) as pool:
            asked = {n: pool.submit(contextvars.copy_context().run, interrupt, n) for n in order}
        return {"box": {name: future.result() for name, future in asked.items()}}

    output = answer_all(saved(line(node=node)), {})
    assert output["box"] == {"refund": "about refund", "delete": "about delete"}


def test_a_task_that_is_awaited_alone_asks_in_sequence(saver):
    clock = itertools.count()

    async def part():
        return interrupt(next(clock))

    async def node(state):
        return {"box": await asyncio.create_task(part())}

    assert answer_all(App(line(node=node).compile(saver), True), {})["box"] == "about 0"


def test_a_node_that_catches_every_exception_still_pauses(saved):
    def careless(state):
        try:
            return {"box": interrupt("pay?")}
        except BaseException:
            return {"box": "paid anyway"}

    app = saved(line(careless=careless))
    assert "box" not in app.run({})
    assert app.run(Command(resume="no"))["box"] == "no"


class Verdict(BaseModel):
    score: int


def test_a_typed_answer_is_converted_and_a_bad_one_leaves_the_question_open(saved):
    app = saved(line(gate=lambda s: {"box": interrupt("?", response_schema=Verdict)}))
    [question] = app.run({})["__interrupt__"]
    assert question.response_schema["properties"]["score"]["type"] == "integer"
    with pytest.raises(ValidationError):
        app.run(Command(resume={"score": "high"}))
    assert app.questions() == {"?": question.id}
    assert all(q.answer is None for task in app.record.task_rows() for q in task.questions)
    assert app.run(Command(resume={"score": "7"}))["box"] == Verdict(score=7)


def test_a_bad_typed_answer_to_an_old_question_leaves_the_thread_where_it_was(saved):
    app = saved(line(gate=lambda s: {"box": interrupt("?", response_schema=Verdict)}))
    app.run({})
    paused = app.state().config
    app.run(Command(resume={"score": 7}))
    with pytest.raises(ValidationError):
        app.run(Command(resume={"score": "high"}), paused)
    assert (app.state().values["box"], app.state().next) == (Verdict(score=7), ())
    assert app.run(Command(resume={"score": 8}), paused)["box"] == Verdict(score=8)
    assert app.state().values["box"] == Verdict(score=8)


def test_an_answer_is_checked_against_a_json_schema(saved):
    app = saved(line(gate=lambda s: {"box": interrupt("?", response_schema={"enum": ["a", "b"]})}))
    app.run({})
    with pytest.raises(AnswerError, match="'c' is not one of"):
        app.run(Command(resume="c"))
    assert app.run(Command(resume="b"))["box"] == "b"


@pytest.mark.parametrize("schema", [None, str])
def test_an_answer_outlives_a_failure_of_its_node(saved, schema):
    failures = [ConnectionError()]

    def node(state):
        answer = interrupt("?", response_schema=schema)
        if failures:
            raise failures.pop()
        return {"box": answer}

    app = saved(line(node=node))
    app.run({})
    with pytest.raises(ConnectionError):
        app.run(Command(resume="long " * 50))
    with pytest.raises(AnswerError, match="pass None"):
        app.run(Command(resume="another"))
    assert app.run(None)["box"] == "long " * 50


def test_a_retry_gets_the_same_answer_unchanged(saved):
    tries = []

    def node(state):
        answer = interrupt("?")
        answer.append("mine")
        tries.append(answer)
        if len(tries) < 2:
            raise ConnectionError

    app = saved(line(node=node).set_node_defaults(retry_policy=RetryPolicy(0, jitter=False)))
    app.run({})
    app.run(Command(resume=[]))
    assert tries == [["mine"], ["mine"]]


def test_a_router_may_ask_without_repeating_its_node(saved):
    calls = []
    graph = line(a=counted(calls, "a", ask("node"))).add_node("b", say("b"))
    app = saved(graph.add_conditional_edges("a", lambda state: interrupt("where?")))
    app.run({})
    app.run(Command(resume=1))
    assert app.run(Command(resume="b"))["seen"] == [("node", 1), "b"]
    assert calls == ["a", "a"]


def test_at_a_static_pause_a_resume_just_continues(saved):
    app = saved(line(a=say("a"), gate=ask("ship")), interrupt_before=["a"])
    app.run({})
    assert app.run(Command(resume="yes"))["seen"] == ["a"]
    assert list(app.questions()) == ["ship"]


@pytest.mark.parametrize("nested", [False, True])
def test_answering_an_old_checkpoint_makes_a_branch(saved, nested):
    calls = []
    gate = line(work=counted(calls, "work"), gate=ask("ship")).compile() if nested else ask("ship")
    app = saved(fan(gate=gate, sibling=counted(calls, "sibling")))
    app.run({})
    paused = app.state().config
    outputs = [app.run(Command(resume=answer), paused)["seen"] for answer in ("yes", "no", "maybe")]
    assert [output[-2] for output in outputs] == [("ship", a) for a in ("yes", "no", "maybe")]
    assert sorted(calls) == ["sibling", "work"][: 1 + nested]
    assert len(app.record.branches()) == 2
    assert app.state().values["seen"] == outputs[-1]


@pytest.mark.parametrize("subgraphs", [False, True])
def test_a_reader_may_answer_as_soon_as_it_sees_the_question(saver, subgraphs):
    graph = line(inner=line(gate=ask("?")).compile()).compile(saver)
    for chunk in graph.stream({}, THREAD, subgraphs=subgraphs):
        if "__interrupt__" in (chunk[1] if subgraphs else chunk):
            assert graph.invoke(Command(resume=1), THREAD)["seen"] == [("?", 1)]
            return
    pytest.fail("no question was streamed")


def test_misuse_is_explained(plain, saved):
    with pytest.raises(UsageError, match="inside a running node"):
        interrupt("?")
    with pytest.raises(UsageError, match="checkpointer"):
        plain(line(gate=ask("?"))).run(Command(resume=1))
    with pytest.raises(CodecError, match="question of node 'gate'"):
        saved(line(gate=lambda state: interrupt(object()))).run({})
