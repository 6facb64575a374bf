"""Research: plan, answer each sub-question in parallel, synthesise, critique, redo at most once."""

import operator
import re
from typing import Annotated, Literal, TypedDict

from langchain_core.language_models import BaseChatModel

from stepgraph import END, START, Overwrite, Send, StateGraph
from stepgraph.prebuilt.scripted import chat_model

MAX_ROUNDS = 2
MAX_SUB_QUESTIONS = 4
EXAMPLES = {
    "Needs a redo": {"question": "Compare heat pumps and gas boilers"},
    "Right first time": {"question": "Compare trams, buses and the risks of cycling"},
}


# The offline models' scripts. Set STEPGRAPH_MODEL to use a real model instead.
def list_questions(messages: list) -> str:
    question, _, gap = messages[-1].text.partition("\nStill missing: ")
    topics = re.split(r", | and ", re.sub(r"(?i)^compare |[?.]$", "", gap or question))
    return "\n".join(f"{n}. What is known about {topic}?" for n, topic in enumerate(topics, 1))


def answer(messages: list) -> str:
    topic = messages[-1].text.removeprefix("What is known about ").rstrip("?")
    return f"(Scripted notes on {topic}.)"


def summarise(messages: list) -> str:
    question, *findings = messages[-1].text.split("\n- ")
    return f"{question}: {len(findings)} findings. " + " ".join(findings)


def find_gaps(messages: list) -> str:
    return "COMPLETE" if "risk" in messages[-1].text.lower() else "the risks of each"


planner, researcher = chat_model(list_questions), chat_model(answer)
writer, critic = chat_model(summarise), chat_model(find_gaps)


class Question(TypedDict):
    question: str


class State(Question, total=False):
    sub_questions: list[str]
    findings: Annotated[list[str], operator.add]
    report: str
    gap: str
    rounds: int


def ask(model: BaseChatModel, rules: str, text: str) -> str:
    return model.invoke([("system", rules), ("human", text)]).text.strip()


def begin(state: State) -> dict:
    """Clears what an earlier question left on this thread."""
    return {"findings": Overwrite([]), "gap": "", "rounds": 0}


def plan(state: State) -> dict:
    rules = "List the few sub-questions to research, one a line. If something is still missing, "
    rules += "ask only about that."
    gap = f"\nStill missing: {state['gap']}" if state["gap"] else ""
    reply = ask(planner, rules, state["question"] + gap)
    asked = re.findall(r"(?m)^[\s*#•-]*(?:\d+[.)])?[\s*]*(.+\?)", reply) or [state["question"]]
    return {"sub_questions": asked[:MAX_SUB_QUESTIONS], "rounds": state["rounds"] + 1}


def fan_out(state: State) -> list[Send]:
    return [Send("investigate", {"question": question}) for question in state["sub_questions"]]


def investigate(task: Question) -> dict:
    return {"findings": [ask(researcher, "Answer in two or three sentences.", task["question"])]}


def synthesise(state: State) -> dict:
    notes = "\n- ".join([state["question"], *state["findings"]])
    return {"report": ask(writer, "Answer the question in a paragraph, from the findings.", notes)}


def critique(state: State) -> dict:
    rules = "If the report answers the question, reply COMPLETE. Otherwise name what is missing."
    verdict = ask(critic, rules, f"Question: {state['question']}\nReport: {state['report']}")
    return {"gap": "" if re.match(r"(?i)\W*complete\b", verdict) else verdict}


def decide(state: State) -> Literal["redo", "done"]:
    return "redo" if state["gap"] and state["rounds"] < MAX_ROUNDS else "done"


builder = StateGraph(State, input_schema=Question)
builder.add_sequence([begin, plan])
builder.add_sequence([investigate, synthesise, critique])
builder.add_edge(START, "begin")
builder.add_conditional_edges("plan", fan_out, ["investigate"])
builder.add_conditional_edges("critique", decide, {"redo": "plan", "done": END})
graph = builder.compile()

if __name__ == "__main__":
    print(graph.invoke(EXAMPLES["Needs a redo"])["report"])
