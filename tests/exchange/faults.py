"""Faulty graphs, each with the one change of text that mends it."""

from typing import Any, NamedTuple


class Fault(NamedTuple):
    code: str
    node: str
    body: str
    wrong: str
    right: str
    input: Any = None
    """Given for a fault that only a run shows."""


_REVISE = """
    def draft(state):
        return {"text": state.get("text", "") + "!", "n": state.get("n", 0) + 1}
    def judge(state):
        return {"score": 9 if "good" in state["text"] else 3}
    def route(state):
        return END if state["score"] >= 7 else "draft"
    graph = build("START>draft draft>judge").add_conditional_edges("judge", route)
"""

FAULTS = {
    "parallel writers": Fault(
        "missing-reducer",
        "a",
        """
        def a(state): return {"items": ["a"]}
        def c(state): return {"items": ["c"]}
        graph = build("START>x START>b x>a b>c")
        """,
        '"items"',
        '"log"',
    ),
    "parallel writers that a router lists": Fault(
        "missing-reducer",
        "a",
        """
        graph = build("", a=lambda state: {"n": 1},
            b=lambda state: {"n": 2})
        graph.add_conditional_edges(START, lambda state: ["a", "b"])
        """,
        '["a", "b"]',
        '"a" if state["n"] else "b"',
    ),
    "many Sends to one writer": Fault(
        "missing-reducer",
        "work",
        """
        def work(task): return {"text": task["item"]}
        def fan(state): return [Send("work", {"item": item}) for item in state["items"]]
        graph = build("work>END").add_conditional_edges(START, fan)
        """,
        '{"text": task["item"]}',
        '{"log": [task["item"]]}',
    ),
    "parallel writers behind a helper": Fault(
        "missing-reducer",
        "a",
        """
        def found(name): return {"items": [name]}
        def a(state): return found("a")
        def b(state): return found("b")
        graph = build("START>a START>b")
        """,
        '"items"',
        '"log"',
        {"n": 0},
    ),
    "a list that each node replaces": Fault(
        "missing-reducer",
        "b",
        """
        def a(state): return {"items": [state["text"]]}
        def b(state): return {"items": ["b"]}
        graph = build("START>a a>b")
        """,
        '["b"]',
        '[*state["items"], "b"]',
    ),
    "a loop with no count": Fault(
        "unbounded-loop", "judge", _REVISE, ">= 7", '>= 7 or state["n"] >= 3'
    ),
    "a count that never goes up": Fault(
        "unbounded-loop",
        "a",
        """
        def a(state): return {"n": 1}
        graph = build("START>a")
        graph.add_conditional_edges("a", lambda state: "a" if state["n"] < 3 else END)
        """,
        '"n": 1',
        '"n": state["n"] + 1',
    ),
    "a loop of plain edges": Fault(
        "unbounded-loop", "b", 'graph = build("START>a a>b b>a")', "b>a", "b>END"
    ),
    "a router with no way out": Fault(
        "unbounded-loop",
        "a",
        """
        def a(state): return {"n": state["n"] + 1}
        graph = build("START>a")
        graph.add_conditional_edges("a", lambda state: "a" if state["n"] < 3 else "a")
        """,
        'else "a"',
        "else END",
    ),
    "a run that used up its steps": Fault(
        "unbounded-loop",
        "a",
        """
        def a(state): return {"n": state["n"] + 2}
        graph = build("START>a")
        graph.add_conditional_edges("a", lambda state: "a" if state["n"] != 3 else END)
        """,
        "!=",
        "<",
        {"n": 0},
    ),
    "an orphan": Fault("unreachable", "b", 'graph = build("START>a b>END")', "b>END", "a>b"),
    "a misspelt write": Fault(
        "unknown-key",
        "a",
        """
        def a(state):
            update = {"n": 1}
            update["scroe"] = 2
            return Command(update=update)
        graph = build("START>a")
        """,
        "scroe",
        "score",
    ),
    "a misspelt read in a subgraph": Fault(
        "unknown-key",
        "inner/a",
        """
        def a(state): return {"n": state.get("scroe", 0)}
        graph = build("START>inner", inner=build("START>a").compile())
        """,
        "scroe",
        "score",
    ),
    "an append through a variable": Fault(
        "in-place-change",
        "a",
        """
        def a(state):
            items = state["items"]
            items.append("a")
            return {"n": len(items)}
        graph = build("START>a")
        """,
        'state["items"]',
        'list(state["items"])',
    ),
    "a change inside a helper": Fault(
        "in-place-change",
        "a",
        """
        def grow(items): items.append("a")
        def a(state):
            grow(state["items"])
        graph = build("START>a")
        """,
        'items.append("a")',
        'return [*items, "a"]',
        {"items": ["x"]},
    ),
    "a goto beside an edge": Fault(
        "goto-and-edge",
        "a",
        """
        def a(state): return Command(goto="b" if state["n"] else "c")
        graph = build("START>a a>c b>END")
        """,
        "a>c",
        "c>END",
    ),
    "branches of two lengths": Fault(
        "uneven-join", "d", 'graph = build("START>a START>b b>c a>d c>d")', "a>d c>d", "a+c>d"
    ),
    "a branch that loops": Fault(
        "uneven-join",
        "d",
        """
        def b(state): return {"n": state["n"] + 1}
        graph = build("START>a START>b a>d", defer="")
        graph.add_conditional_edges("b", lambda state: "b" if state["n"] < 3 else "d")
        """,
        'defer=""',
        'defer="d"',
    ),
    "a join of two alternatives": Fault(
        "stuck-join",
        "c",
        """
        graph = build("a+b>c")
        graph.add_conditional_edges(START, lambda state: "a" if state["n"] else "b")
        """,
        "a+b>c",
        "a>c b>c",
    ),
    "a join that a run left waiting": Fault(
        "stuck-join",
        "c",
        """
        graph = build("a+b>c").add_conditional_edges(START, lambda s: s["items"], ["a", "b"])
        """,
        "a+b>c",
        "a>c b>c",
        {"items": ["a"]},
    ),
    "a subgraph that hands back its input": Fault(
        "doubled-subgraph",
        "inner",
        """
        class Input(TypedDict):
            n: int
        def a(state): return {"log": ["a"]}
        inner = build("START>a", schemas={}).compile()
        graph = build("START>a a>inner")
        """,
        "schemas={}",
        'schemas={"input_schema": Input}',
    ),
    "a node that returns a subgraph's output": Fault(
        "doubled-subgraph",
        "wrap",
        """
        inner = build("START>a", a=lambda state: {"log": ["a"]}).compile()
        def wrap(state): return inner.invoke(state)
        graph = build("START>wrap")
        """,
        "invoke(state)",
        'invoke({"log": []})',
        {"log": ["given"]},
    ),
    "a prompt that grows": Fault(
        "growing-context",
        "talk",
        """
        model = chat_model(lambda messages: "word " * 400)
        def talk(state):
            return {"log": [model.invoke(" ".join(state["log"])).text]}
        graph = build("START>talk")
        graph.add_conditional_edges("talk", lambda s: "talk" if len(s["log"]) < 7 else END)
        """,
        'join(state["log"])',
        'join(state["log"][-2:])',
        {"log": ["Hello"]},
    ),
}
