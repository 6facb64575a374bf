"""The working code that new nodes and new files start from."""

import ast
from importlib import resources

from stepgraph.errors import UsageError, suggest
from stepgraph_studio.builder import imports, state
from stepgraph_studio.builder.code import Code
from stepgraph_studio.builder.draft import Draft

RUNTIMES = {"stepgraph": "Stepgraph", "langgraph": "LangGraph"}
NODES = {
    "function": ("Function", "Reads the state, and returns the keys that change."),
    "model": ("Model prompt", "Asks a chat model. Works offline until you name a real one."),
    "person": ("Ask a person", "Pauses the run until someone answers."),
}
PATTERNS = {
    "blank": ("Blank", "A state, a start and an end."),
    "loop": ("Loop until good", "Improves a result until it passes, or attempts run out."),
    "fan-out": ("Fan-out and join", "Runs nodes side by side, and waits for them all."),
    "send": ("Send", "Runs one node for each item of a list."),
    "dispatch": ("Classify and dispatch", "Sorts the input, and hands it to the right node."),
    "approval": ("Approval", "Asks a person before it acts."),
    "chat": ("Tool-calling chat", "A model that calls tools until it can answer."),
}
_MODEL = '''\
def offline_reply(messages):
    """Stands in for a real model until STEPGRAPH_MODEL names one."""
    return f"You asked: {messages[-1].text}"


{model} = chat_model(offline_reply)
'''


def pattern_source(pattern: str, runtime: str) -> str:
    """A pattern's file has no imports, which differ between the runtimes."""
    for name, known in ((pattern, PATTERNS), (runtime, RUNTIMES)):
        if name not in known:
            raise UsageError(
                f"There is no {name!r} among {', '.join(known)}. {suggest(name, known)}"
            )
    file = resources.files(__package__) / "patterns" / f"{pattern}.txt"
    heading, _, body = file.read_text(encoding="utf-8").partition("\n\n")
    code = Code(f"{heading}\n\n{body}")
    code = imports.tidy(Code(""), code, runtime)
    first = next(s for s in code.tree.body[1:] if not isinstance(s, ast.Import | ast.ImportFrom))
    at = code.top_of(first)
    gap = "" if isinstance(first, ast.Assign) else "\n"
    return code.text[:at] + gap + code.text[at:]


def write_function(draft: Draft, name: str, template: str) -> None:
    """Adds a node's function, and the key and the model that it needs."""
    found = state.table(draft)
    texts = [key.name for key in found.keys if key.type == "str"]
    subject = found.access(draft, texts[0]) if texts else "state"
    model = _model_name(draft)
    if template == "model" and found.key("messages"):
        lines = [f"reply = {model}.invoke({found.access(draft, 'messages')})"]
        lines.append(f"return {{{draft.literal('messages')}: [reply]}}")
    elif template == "model":
        subject = subject.replace('"', "'")
        lines = [f'prompt = f"Answer briefly: {{{subject}}}"', f"reply = {model}.invoke(prompt)"]
        lines.append(f"return {{{_text_key(draft, 'reply')}: reply.text}}")
    elif template == "person":
        about = f', "{texts[0]}": {subject}' if texts else ""
        lines = [f'answer = interrupt({{"question": "What do you say?"{about}}})']
        lines.append(f"return {{{_text_key(draft, 'answer')}: answer}}")
    elif template == "function":
        lines = ["return {}"]
    else:
        raise UsageError(f"There is no template {template!r}. {suggest(template, NODES)}")
    text = f"def {name}({state.parameter(draft)}):\n" + "".join(f"    {n}\n" for n in lines)
    if template == "model" and model not in draft.wiring.scope:
        stand_in = _MODEL.replace("offline_reply", draft.free_name("offline_reply"))
        text = f"{stand_in.replace('{model}', model)}\n\n{text}"
    draft.add_definition(text)


def _model_name(draft: Draft) -> str:
    made = (s for s in draft.code.tree.body if isinstance(s, ast.Assign))
    names = [ast.unparse(s.targets[0]) for s in made if isinstance(s.value, ast.Call)]
    return next((n for n in ("model", "llm") if n in names), None) or draft.free_name("model")


def _text_key(draft: Draft, name: str) -> str:
    """A key that holds text, which is added if the state lacks it."""
    found = state.table(draft)
    while (key := found.key(name)) and (key.type, key.merge) != ("str", "replace"):
        name += "_text"
    if key is None and (found.cls or found.is_complete):
        state.add_key(draft, name, "str")
    elif key is None:
        draft.notes.append(f"The state needs a key {name!r}. Add it where the state is declared.")
    return draft.literal(name)
