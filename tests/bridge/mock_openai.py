"""A loopback stand-in for OpenAI's chat API, with streaming and tool calls.

    with MockOpenAI() as api:
        model = ChatOpenAI(model="mock", base_url=api.url, api_key="unused")

For a model made in another process, put `api.env` into its environment.
"""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}


def first_tool_then_report(request):
    """Calls the first tool with the user's text for each argument, and then reports its result."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return f"The tool said: {last['content']}"
    if not request.get("tools"):
        return f"You said: {last['content']}"
    tool = request["tools"][0]["function"]
    return [(tool["name"], dict.fromkeys(tool["parameters"]["properties"], last["content"]))]


class MockOpenAI:
    """`reply` turns a request's body into text, or into a list of (tool name, arguments)."""

    def __init__(self, reply=first_tool_then_report):
        self.reply = reply
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.env = {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "mock-key-of-the-tests",
            "NO_PROXY": "127.0.0.1",
        }

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            self.send_error(404)
            return
        mock = self.server.mock
        mock.requests.append(request)
        serial = len(mock.requests)
        message = _message(mock.reply(request), serial)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        head = {"id": f"chatcmpl-{serial}", "created": 0, "model": request["model"]}
        self.send_response(200)
        self.send_header(
            "Content-Type", "text/event-stream" if request.get("stream") else "application/json"
        )
        self.end_headers()
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            body = head | {"object": "chat.completion", "choices": [choice], "usage": USAGE}
            self.wfile.write(json.dumps(body).encode())
            return
        head["object"] = "chat.completion.chunk"
        for delta in _deltas(message):
            self._event(head | {"choices": [{"index": 0, "delta": delta}]})
        ending = {"index": 0, "delta": {}, "finish_reason": finish}
        self._event(head | {"choices": [ending]})
        self._event(head | {"choices": [], "usage": USAGE})
        self.wfile.write(b"data: [DONE]\n\n")

    def _event(self, body):
        self.wfile.write(f"data: {json.dumps(body)}\n\n".encode())

    def log_message(self, *_):
        pass


def _message(reply, serial):
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    calls = [
        {
            "id": f"call_{serial}_{index}",
            "type": "function",
            "function": {"name": name, "arguments": json.dumps(arguments)},
        }
        for index, (name, arguments) in enumerate(reply)
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _deltas(message):
    yield {"role": "assistant", "content": ""}
    for word in re.findall(r"\s*\S+\s*", message["content"] or ""):
        yield {"content": word}
    for index, call in enumerate(message.get("tool_calls", ())):
        name, arguments = call["function"].values()
        opening = call | {"index": index, "function": {"name": name, "arguments": arguments[:4]}}
        yield {"tool_calls": [opening]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": arguments[4:]}}]}
