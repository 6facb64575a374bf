from stepgraph import END, START, MessagesState, StateGraph
from stepgraph.prebuilt.scripted import ScriptedChatModel

EXAMPLES = [{"messages": []}]
TURNS = 5

# A stand-in model. It counts each word as one token, and every message here has ten.
model = ScriptedChatModel(script=lambda _: "Bees visit flowers and carry the pollen home to eat.")


class State(MessagesState, total=False):
    tokens_read: int
    tokens_in_all: int


def user(state: State) -> dict:
    return {"messages": [("user", "Please tell me one more thing about how bees live.")]}


def assistant(state: State) -> dict:
    reply = model.invoke(state["messages"])
    read = reply.usage_metadata["input_tokens"]
    in_all = state.get("tokens_in_all", 0) + read
    return {"messages": [reply], "tokens_read": read, "tokens_in_all": in_all}


def more(state: State) -> str:
    return "again" if len(state["messages"]) < 2 * TURNS else "stop"


builder = StateGraph(State)
builder.add_sequence([user, assistant])
builder.add_edge(START, "user")
builder.add_conditional_edges("assistant", more, {"again": "user", "stop": END})
graph = builder.compile()
