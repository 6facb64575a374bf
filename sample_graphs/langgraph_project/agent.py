"""A LangChain agent that looks orders up freely, and asks a person before it refunds one."""

import re

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer, Command

from stepgraph.prebuilt.scripted import call, chat_model

PRICES = {"A-1001": 89.0, "A-1002": 420.0}
EXAMPLES = {
    "One refund": {"messages": [{"role": "user", "content": "Please refund order A-1001."}]},
    "Two refunds": {"messages": [{"role": "user", "content": "Refund A-1001 and A-1002."}]},
    "Only a question": {"messages": [{"role": "user", "content": "What did A-1002 cost?"}]},
}


@tool
def look_up_order(order_id: str) -> str:
    """What an order cost."""
    price = PRICES.get(order_id)
    return f"Order {order_id} cost ${price:.2f}." if price else f"There is no order {order_id}."


@tool
def issue_refund(order_id: str, amount: float) -> str:
    """Pays an amount back to the customer."""
    return f"Refunded ${amount:.2f} for order {order_id}."


def converse(messages: list) -> str | list:
    """The offline model's script. Set STEPGRAPH_MODEL to use a real model instead."""
    request = next((m.text for m in reversed(messages) if m.type == "human"), "")
    turn = max(n for n, message in enumerate(messages) if message.type != "tool")
    results = " ".join(message.text for message in messages[turn + 1 :])
    if not results:
        orders = re.findall(r"\b[A-Z]-\d+", request.upper())
        return [call("look_up_order", order_id=order) for order in orders] or "Which order is it?"
    prices = re.findall(r"Order (\S+) cost \$(\d+\.\d+)", results)
    if prices and "refund" in request.lower():
        return [call("issue_refund", order_id=order, amount=float(p)) for order, p in prices]
    return results


def build(checkpointer: Checkpointer = None) -> CompiledStateGraph:
    return create_agent(
        chat_model(converse),
        [look_up_order, issue_refund],
        system_prompt="You handle refunds. Look an order up before you refund it.",
        middleware=[HumanInTheLoopMiddleware(interrupt_on={"issue_refund": True})],
        checkpointer=checkpointer,
    )


graph = build()

if __name__ == "__main__":
    # A pause needs a checkpointer. The studio attaches its own.
    app = build(InMemorySaver())
    thread = {"configurable": {"thread_id": "demo"}}
    result = app.invoke(EXAMPLES["One refund"], thread)
    while "__interrupt__" in result:
        requests = result["__interrupt__"][0].value["action_requests"]
        decisions = [{"type": "approve"} for _ in requests]
        result = app.invoke(Command(resume={"decisions": decisions}), thread)
    print(result["messages"][-1].text)
