"""Three searches in one step, whose hits a reducer gathers for one answer."""

import operator
import re
from typing import Annotated, TypedDict

from stepgraph import END, START, StateGraph
from stepgraph.prebuilt.scripted import chat_model

SOURCES = {
    "docs": ["Reset a password under Settings, Security.", "Export your data as CSV from Reports."],
    "forum": ["The password e-mail may land in spam.", "A large export is quicker at night."],
    "tickets": ["Fixed in 2.4: password links expired early.", "Open: dark mode hides the menu."],
}
EXAMPLES = {
    "All three know": {"query": "How do I reset my password?"},
    "Two know": {"query": "Can I export to CSV?"},
    "None knows": {"query": "Is there a student discount?"},
}


def quote_hits(messages: list) -> str:
    """The offline model's script. Set STEPGRAPH_MODEL to use a real model instead."""
    query, *hits = messages[-1].text.split("\n- ")
    return " ".join(hits) or f'I found nothing on "{query}"'


model = chat_model(quote_hits)


class Query(TypedDict):
    query: str


class State(Query, total=False):
    hits: Annotated[dict[str, list[str]], operator.or_]
    answer: str


def search(source: str, query: str) -> dict:
    """Put your search service here."""
    words = set(re.findall(r"\w{4,}", query.lower()))
    found = [text for text in SOURCES[source] if words & set(re.findall(r"\w+", text.lower()))]
    return {"hits": {source: found}}


def search_docs(state: State) -> dict:
    return search("docs", state["query"])


def search_forum(state: State) -> dict:
    return search("forum", state["query"])


def search_tickets(state: State) -> dict:
    return search("tickets", state["query"])


def answer(state: State) -> dict:
    rules = "Answer from the listed hits alone, citing each [source]. If there are none, say so."
    hits = [f"{text} [{source}]" for source, found in state["hits"].items() for text in found]
    task = "\n- ".join([state["query"], *hits])
    return {"answer": model.invoke([("system", rules), ("human", task)]).text}


builder = StateGraph(State, input_schema=Query)
for node in (search_docs, search_forum, search_tickets):
    builder.add_node(node)
    builder.add_edge(START, node.__name__)
builder.add_node(answer)
builder.add_edge(["search_docs", "search_forum", "search_tickets"], "answer")
builder.add_edge("answer", END)
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke(EXAMPLES["All three know"])["answer"])
