"""Draft, score and revise: accept at 7 of 10, and ask a person after three attempts."""

import operator
import re
from typing import Annotated, Literal, TypedDict

from pydantic import BaseModel, Field

from stepgraph import END, START, Command, InMemorySaver, StateGraph, interrupt
from stepgraph.prebuilt.scripted import chat_model

PASS_MARK = 7
MAX_ATTEMPTS = 3
EXAMPLES = {
    "Passes after a revision": {"brief": "A travel mug: leakproof, light, warm for six hours"},
    "Passes at once": {"brief": "A notebook: lies flat"},
    "Needs a person": {
        "brief": "A tent: light, waterproof, roomy, quick to pitch, repairable, quiet in wind, "
        "cool in summer, made of recycled cloth"
    },
}


# The offline models' scripts. Set STEPGRAPH_MODEL to use a real model instead.
def read(messages: list) -> tuple[str, list[str], str]:
    brief, _, rest = messages[-1].text.removeprefix("Brief: ").partition("\nDraft: ")
    product, _, points = brief.partition(":")
    return product, re.findall(r"[^,\s][^,]*", points), rest.partition("\nFeedback: ")[0]


def write(messages: list) -> str:
    product, points, last = read(messages)
    missing = [point for point in points if point not in last]
    return " ".join(
        [last or f"{product}, made for every day.", *(f"Now {p}." for p in missing[:1])]
    )


def judge(messages: list) -> str:
    _, points, text = read(messages)
    missing = [point for point in points if point not in text]
    mark = 9 - round(6 * len(missing) / max(len(points), 1))
    return f"Score: {mark}/10. " + (f"Mention: {', '.join(missing)}." if missing else "Complete.")


writer, critic = chat_model(write), chat_model(judge)


class Brief(TypedDict):
    brief: str


class State(Brief, total=False):
    draft: str
    score: int
    feedback: Annotated[list[str], operator.add]
    attempts: int
    outcome: str


class Verdict(BaseModel):
    publish: bool = Field(description="Publish the text?")
    text: str = Field("", description="Your own wording, or empty to keep the draft")


def draft(state: State) -> dict:
    rules = "Write a short product blurb for the brief, or improve the draft. Give only the blurb."
    task = f"Brief: {state['brief']}"
    attempts = 0 if state.get("outcome") else state.get("attempts", 0)  # A new brief starts over.
    if attempts:
        task += f"\nDraft: {state['draft']}\nFeedback: {state['feedback'][-1]}"
    reply = writer.invoke([("system", rules), ("human", task)])
    return {"draft": reply.text, "attempts": attempts + 1, "outcome": ""}


def score(state: State) -> dict:
    rules = "Judge how well the draft meets the brief. Start with 'Score: N/10', then give advice."
    task = f"Brief: {state['brief']}\nDraft: {state['draft']}"
    reply = critic.invoke([("system", rules), ("human", task)]).text
    mark = re.search(r"(?i)([\d.]*\d)\W*(?:/|out of) *10\b|score\W*(\d+)", reply)
    return {"score": min(int(float(mark[1] or mark[2])), 10) if mark else 0, "feedback": [reply]}


def decide(state: State) -> Literal["good enough", "try again", "out of attempts"]:
    if state["score"] >= PASS_MARK:
        return "good enough"
    return "try again" if state["attempts"] < MAX_ATTEMPTS else "out of attempts"


def accept(state: State) -> dict:
    return {"outcome": "accepted"}


def ask_person(state: State) -> dict:
    question = {
        "question": "Publish this anyway?",
        "draft": state["draft"],
        "score": state["score"],
    }
    verdict = interrupt(question, response_schema=Verdict)
    outcome = "published by a person" if verdict.publish else "rejected by a person"
    return {"draft": verdict.text or state["draft"], "outcome": outcome}


builder = StateGraph(State, input_schema=Brief)
builder.add_sequence([draft, score])
builder.add_node(accept)
builder.add_node(ask_person)
builder.add_edge(START, "draft")
builder.add_conditional_edges(
    "score",
    decide,
    {"good enough": "accept", "try again": "draft", "out of attempts": "ask_person"},
)
builder.add_edge("accept", END)
builder.add_edge("ask_person", END)
graph = builder.compile()

if __name__ == "__main__":
    # A question needs a checkpointer. The studio attaches its own.
    app = builder.compile(checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "demo"}}
    result = app.invoke(EXAMPLES["Needs a person"], thread)
    if "__interrupt__" in result:
        print(result["__interrupt__"][0].value)
        result = app.invoke(Command(resume={"publish": True}), thread)
    print(f"{result['outcome']}: {result['draft']}")
