"""Correct graphs in many styles, each of which comes close to some fault."""

INPUT = {"n": 0, "text": "go", "items": ["x", "y"]}

CORRECT = {
    "an agent loop": """
        class Chat(MessagesState, State): pass
        def add(a: int) -> int:
            "Adds one."
            return a + 1
        model = chat_model(lambda seen: "Done." if len(seen) > 8 else [call("add", a=1)])
        def agent(state):
            return {"messages": [model.invoke(["Add.", *state["messages"]])]}
        graph = build("START>agent tools>agent", Chat, tools=ToolNode([add]))
        graph.add_conditional_edges("agent", tools_condition)
    """,
    "a supervisor that decides from the conversation": """
        class Chat(MessagesState, State): pass
        def boss(state):
            last = state["messages"][-1:]
            return {"text": END if last else "worker"}
        def worker(state): return {"messages": [("ai", "Done.")]}
        graph = build("START>boss worker>boss", Chat)
        graph.add_conditional_edges("boss", lambda state: state["text"], ["worker", END])
    """,
    "a verdict that a node derives from a count": """
        def draft(state): return {"n": state["n"] + 1}
        def judge(state):
            tries = state["n"]
            return {"text": "stop" if tries >= 3 else "again"}
        graph = build("START>draft draft>judge")
        graph.add_conditional_edges("judge", lambda s: s["text"], {"again": "draft", "stop": END})
    """,
    "a queue that runs down": """
        def work(state):
            first, *rest = state["items"]
            return {"items": rest, "log": [first]}
        graph = build("START>work")
        graph.add_conditional_edges("work", lambda state: "work" if state["items"] else END)
    """,
    "a loop that asks a person": """
        def ask(state): return {"text": interrupt("Again?")}
        graph = build("START>ask ask>reply reply>ask")
    """,
    "a loop limited by the steps left": """
        class Limited(State):
            left: RemainingSteps
        def route(state): return END if state["left"] < 3 or state["score"] > 7 else "a"
        graph = build("START>a", Limited, a=lambda state: {"score": 1})
        graph.add_conditional_edges("a", route)
    """,
    "helpers that take the state and make the Commands": """
        def bump(state): return Command(update={"n": state["n"] + 1}, goto=choose(state))
        def choose(state): return "a" if state["n"] < 2 else "b"
        def a(state): return bump(state)
        graph = build("START>a b>END")
    """,
    "pydantic state with a property, changed and returned": """
        class Model(BaseModel):
            n: int = 0
            text: str = ""
            items: list[str] = []
            @property
            def done(self): return self.n > 2
        def a(state: Model):
            state.n += 1
            state.items.append(state.text)
            return state
        graph = build("START>a", Model)
        graph.add_conditional_edges("a", lambda state: END if state.done else "a")
    """,
    "dataclass state, methods and partials": """
        @dataclasses.dataclass
        class Data:
            n: int = 0
            text: str = ""
            items: list = dataclasses.field(default_factory=list)
        class Agent:
            def step(self, data): return {"items": sorted(data.items)}
        def label(options, data): return {"text": options["label"]}
        b = functools.partial(label, {"label": ""})
        graph = build("START>a a>b", Data, a=Agent().step)
    """,
    "a decorator that unwraps the result": """
        def unwrapped(node):
            @functools.wraps(node)
            def wrapper(state): return node(state)["result"]
            return wrapper
        @unwrapped
        def a(state): return {"result": {"n": 1}}
        graph = build("START>a")
    """,
    "Commands with declared targets": """
        def a(state) -> Command[Literal["b", "__end__"]]:
            return Command(goto="b" if state["n"] < 2 else END)
        def b(state) -> Command[Literal["a"]]:
            return Command(update={"n": state["n"] + 1}, goto="a")
        graph = build("START>a", b=b)
    """,
    "map and reduce with payloads of their own": """
        def fan(state): return [Send("work", {"item": i, "seen": []}) for i in state["items"]]
        def work(task):
            task["seen"].append(task["item"])
            return {"log": task["seen"]}
        def total(state): return {"n": len(state["log"])}
        graph = build("START>a work>total").add_conditional_edges("a", fan, ["work"])
    """,
    "one Send chosen in a loop": """
        def pick(state):
            for item in state["items"]:
                return Send("work", {"item": item})
        def work(task): return {"text": task["item"]}
        graph = build("work>END").add_conditional_edges(START, pick, ["work"])
    """,
    "alternatives that write one key and meet again": """
        def a(state): return {"items": ["a"]}
        def c(state): return {"items": ["c"]}
        graph = build("a>d b>c c>d")
        graph.add_conditional_edges(START, lambda state: "a" if state["n"] else "b")
    """,
    "a fallback that replaces a list": """
        def a(state): return {"items": [state["text"]], "score": 1}
        def b(state): return {"items": ["from the web"]}
        graph = build("START>a b>END")
        graph.add_conditional_edges("a", lambda state: "b" if state["score"] < 5 else END)
    """,
    "a list that is read before it is replaced": """
        def a(state): return {"items": ["a"]}
        def b(state): return {"n": len(state["items"])}
        def c(state): return {"items": ["c"]}
        graph = build("START>a a>b b>c")
    """,
    "parallel nodes of which only one writes": """
        def a(state):
            if state["n"]:
                return {"text": "a"}
        def b(state): return {} if state["n"] else {"text": "b"}
        graph = build("START>a START>b a>c b>c")
    """,
    "a diamond inside a loop": """
        def d(state): return {"n": state["n"] + 1}
        graph = build("START>a a>b a>c b>d c>d")
        graph.add_conditional_edges("d", lambda s: END if s["n"] > 2 else "a" if s["n"] else "b")
    """,
    "a join of what a router lists": """
        graph = build("a+b>c").add_conditional_edges(START, lambda state: ["a", "b"])
    """,
    "parallel subgraphs with outputs of their own": """
        class Score(TypedDict):
            score: int
        class Text(TypedDict):
            text: str
        def part(node, output):
            return build("START>a", schemas={"output_schema": output}, a=node).compile()
        def rate(state): return {"score": 1, "n": 1}
        def word(state): return {"text": "", "n": 2}
        graph = build("START>x START>y x+y>z", x=part(rate, Score), y=part(word, Text))
    """,
    "a subgraph that hands over to its parent": """
        class Inner(TypedDict):
            n: int
        def leave(state): return Command(graph=Command.PARENT, update={"score": 1}, goto="b")
        graph = build("START>inner b>END", inner=build("START>leave", Inner).compile())
    """,
    "a subgraph that shares the conversation": """
        class Chat(MessagesState):
            n: int
            text: str
            items: list
        def say(state): return {"messages": [("ai", "Hello.")]}
        graph = build("START>say say>inner", Chat, inner=build("START>say", Chat).compile())
    """,
    "a copy that is changed, and a key that may not exist": """
        def a(state):
            state = {**state, "scratch": [], "items": list(state["items"])}
            state["items"].append(state["scratch"])
        def b(state):
            items = state["items"][:]
            items.sort()
            return {"text": state.get("user_locale", "en")}
        graph = build("START>a a>b")
    """,
}
