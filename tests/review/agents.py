"""`create_agent` with LangChain's own review middleware, in both of its modes."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

from stepgraph.prebuilt.scripted import call, chat_model


def issue_refund(order_id: str, amount: float, notify: bool) -> str:
    """Pays an amount back."""
    return f"Refunded {amount!r} for {order_id}, notify={notify}."


def converse(messages):
    if messages[-1].type == "tool":
        return "That is settled."
    orders = messages[-1].text.split()[1:]
    return [call("issue_refund", order_id=order, amount=89.0, notify=True) for order in orders]


def agent(mode):
    review = HumanInTheLoopMiddleware({"issue_refund": True}, interrupt_mode=mode)
    return create_agent(chat_model(converse), [issue_refund], middleware=[review])


batched = agent("batched")
per_call = agent("per_call")
