"""Classify and dispatch: a model picks the desk, and `Command` takes the ticket there."""

import re
from typing import Literal, TypedDict

from stepgraph import END, START, Command, StateGraph
from stepgraph.prebuilt.scripted import chat_model

EXAMPLES = {
    "Billing": {"ticket": "I was charged twice on my last invoice."},
    "Technical": {"ticket": "The app crashes with an error when I log in."},
    "Anything else": {"ticket": "Do you have an office I could visit?"},
}


# The offline models' scripts. Set STEPGRAPH_MODEL to use a real model instead.
def pick_desk(messages: list) -> str:
    clues = {"billing": "charge|invoice|refund|pay|price", "technical": "crash|error|bug|log ?in"}
    ticket = messages[-1].text.lower()
    return next((desk for desk, words in clues.items() if re.search(words, ticket)), "general")


def acknowledge(messages: list) -> str:
    need = messages[0].text.rpartition("Ask for ")[2]
    return f'Thank you for writing: "{messages[-1].text}" Please send us {need}'


classifier, assistant = chat_model(pick_desk), chat_model(acknowledge)


class Ticket(TypedDict):
    ticket: str


class State(Ticket, total=False):
    category: str
    reply: str


def classify(state: State) -> Command[Literal["billing", "technical", "general"]]:
    rules = "Classify the support ticket. Reply with one word: billing, technical or general."
    reply = classifier.invoke([("system", rules), ("human", state["ticket"])]).text
    named = re.search(r"billing|technical|general", reply.lower())
    category = named[0] if named else "general"
    return Command(update={"category": category}, goto=category)


def reply_to(state: State, need: str) -> dict:
    rules = f"You work at the {state['category']} desk. Reply briefly. Ask for {need}."
    return {"reply": assistant.invoke([("system", rules), ("human", state["ticket"])]).text}


def billing(state: State) -> dict:
    return reply_to(state, "the invoice number")


def technical(state: State) -> dict:
    return reply_to(state, "the app's version and the steps that lead to the fault")


def general(state: State) -> dict:
    return reply_to(state, "a good time to call")


builder = StateGraph(State, input_schema=Ticket)
builder.add_node(classify)
builder.add_edge(START, "classify")
for desk in (billing, technical, general):
    builder.add_node(desk)
    builder.add_edge(desk.__name__, END)
graph = builder.compile()

if __name__ == "__main__":
    for example in EXAMPLES.values():
        result = graph.invoke(example)
        print(f"{result['category']}: {result['reply']}")
