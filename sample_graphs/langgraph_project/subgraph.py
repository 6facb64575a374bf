"""A graph as a node: meeting notes become minutes, and a subgraph works out the actions."""

import re
from typing import TypedDict

from langgraph.graph import END, START, StateGraph

from stepgraph.prebuilt.scripted import chat_model

EXAMPLES = {
    "Launch meeting": {
        "notes": "The launch moves to May.  Design will redo the sign-up page. "
        "Support must update the help pages by Friday. Sales were flat."
    },
    "Nothing to do": {"notes": "The budget is on track. Nobody had questions."},
}


def pick_actions(messages: list) -> str:
    """The offline model's script. Set STEPGRAPH_MODEL to use a real model instead."""
    sentences = re.split(r"(?<=[.!?]) ", messages[-1].text)
    return "\n".join(f"- {s}" for s in sentences if re.search(r"\b(will|must)\b", s)) or "None."


model = chat_model(pick_actions)


class Notes(TypedDict):
    notes: str


class ActionState(Notes, total=False):
    """`notes` and `actions` are shared with the parent. `candidates` stays in here."""

    candidates: list[str]
    actions: list[str]


def extract(state: ActionState) -> dict:
    rules = "List the action items in these notes, each on a line that starts with '- '."
    reply = model.invoke([("system", rules), ("human", state["notes"])]).text
    return {"candidates": re.findall(r"(?m)^\s*(?:[-*•]|\d+[.)]) +(.*\S)", reply)}


def prioritise(state: ActionState) -> dict:
    """Actions with a deadline come first."""
    return {"actions": sorted(state["candidates"], key=lambda action: " by " not in action)}


inner = StateGraph(ActionState)
inner.add_sequence([extract, prioritise])
inner.add_edge(START, "extract")
inner.add_edge("prioritise", END)
find_actions = inner.compile()


class State(Notes, total=False):
    actions: list[str]
    minutes: str


def tidy(state: State) -> dict:
    return {"notes": " ".join(state["notes"].split())}


def write_minutes(state: State) -> dict:
    todo = "\n".join(f"{n}. {action}" for n, action in enumerate(state["actions"], 1))
    return {"minutes": f"{state['notes']}\n\nActions:\n{todo or 'None.'}"}


builder = StateGraph(State, input_schema=Notes)
builder.add_sequence([tidy, ("find_actions", find_actions), write_minutes])
builder.add_edge(START, "tidy")
builder.add_edge("write_minutes", END)
graph = builder.compile()

if __name__ == "__main__":
    for path, update in graph.stream(EXAMPLES["Launch meeting"], subgraphs=True):
        print("    " * len(path), update)
