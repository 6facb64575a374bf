"""A chat whose model calls tools, as often as it needs, before it answers."""

import re
from typing import Literal

from langchain_core.tools import tool

from stepgraph import START, MessagesState, StateGraph, ToolNode, tools_condition
from stepgraph.prebuilt.scripted import call, chat_model

FORECASTS = {"Lisbon": "sunny, 24 °C", "Oslo": "snow, -3 °C", "Nairobi": "showers, 21 °C"}
EXAMPLES = {
    "Two tools at once": {
        "messages": [{"role": "user", "content": "What is the weather in Oslo, and 12 * 7?"}]
    },
    "A tool that fails": {"messages": [{"role": "user", "content": "What is 1 / 0?"}]},
    "No tool": {"messages": [{"role": "user", "content": "Hello!"}]},
}


@tool
def weather(city: str) -> str:
    """Today's weather in a city."""
    return f"{city}: {FORECASTS.get(city.title(), 'no forecast')}."


@tool
def calculate(a: float, operator: Literal["+", "-", "*", "/"], b: float) -> str:
    """Adds, subtracts, multiplies or divides two numbers."""
    result = a / b if operator == "/" else {"+": a + b, "-": a - b, "*": a * b}[operator]
    return f"{a:.12g} {operator} {b:.12g} = {result:.12g}."


def converse(messages: list) -> str | list:
    """The offline model's script. Set STEPGRAPH_MODEL to use a real model instead."""
    turn = max(n for n, message in enumerate(messages) if message.type != "tool")
    if results := messages[turn + 1 :]:
        return " ".join("That did not work." if m.status == "error" else m.text for m in results)
    text = messages[-1].text
    cities = re.findall(rf"(?i:{'|'.join(FORECASTS)})|(?<=\bin )[A-Z]\w+", text)
    sums = re.findall(r"(-?\d+(?:\.\d+)?) *([-+*/]) *(-?\d+(?:\.\d+)?)", text)
    calls = [call("weather", city=city) for city in cities]
    calls += [call("calculate", a=float(a), operator=op, b=float(b)) for a, op, b in sums]
    return calls or f'You said "{text}" I am scripted: ask me a sum, or the weather in Lisbon.'


tools = [weather, calculate]
model = chat_model(converse).bind_tools(tools)


def assistant(state: MessagesState) -> dict:
    rules = "You are a concise assistant. Use the tools for weather and arithmetic."
    return {"messages": [model.invoke([("system", rules), *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node(assistant)
builder.add_node(ToolNode(tools, handle_tool_errors=True))
builder.add_edge(START, "assistant")
builder.add_conditional_edges("assistant", tools_condition)
builder.add_edge("tools", "assistant")
graph = builder.compile()

if __name__ == "__main__":
    for message in graph.invoke(EXAMPLES["Two tools at once"])["messages"]:
        message.pretty_print()
