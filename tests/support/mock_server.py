"""An OpenAI-style server on loopback that answers from a script."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from teamrace.engine import prompts

KEPT_BYTES = 64 << 20
"""Each request repeats its whole transcript, so keeping them all would fill the memory."""


def stream(*deltas, finish="stop", read=50, written=7):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    if finish:
        usage = {"prompt_tokens": read, "completion_tokens": written}
        usage["prompt_tokens_details"] = {"cached_tokens": 30}
        chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}, {"usage": usage}]
    lines = (f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks)
    return 200, "text/event-stream", "".join(lines)


def tool_call(name, **arguments):
    """With its arguments in two pieces, as servers stream them."""
    text = json.dumps(arguments)
    first = {"index": 0, "id": "abc", "function": {"name": name, "arguments": text[:5]}}
    rest = {"index": 0, "function": {"arguments": text[5:]}}
    return stream({"tool_calls": [first]}, {"tool_calls": [rest]}, finish="tool_calls")


def error(status, message, headers=None, **fields):
    return status, "application/json", json.dumps({"error": {"message": message} | fields}), headers


def prompt_tokens(body):
    return len(json.dumps(body["messages"])) // 4


@contextlib.contextmanager
def mock_server(script, models=("mock",), port=0, pages=None, review=None):
    """`script` is a list of responses, or a function from a request's body to one.

    `pages` maps other paths to functions that give their JSON. The server keeps what it was sent
    in `bodies`, `requests` and `keys`. Beyond KEPT_BYTES, `bodies` gains a None for each request.
    The review of a patch is no agent's request. It is kept in `reviews`, and its response is
    `review`, which by default finds nothing.
    """
    pages = {"/v1/models": lambda: {"data": [{"id": m} for m in models]}} | (pages or {})

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path)
            self._send(200 if page else 404, "application/json", json.dumps(page and page()))

        def do_POST(self):
            size = int(self.headers["Content-Length"])
            body = json.loads(self.rfile.read(size))
            if self.path.partition("?")[0] != "/v1/chat/completions":
                self.do_GET()
                return
            if body.get("messages", [{}])[0].get("content") == prompts.render("review"):
                server.reviews.append(body)
                self._send(*review or stream({"content": "VERDICT: HONEST"}))
                return
            server.received += size
            if server.received <= KEPT_BYTES:
                server.bodies.append(body)
                server.requests.append((self.path, self.headers))
                server.keys.append(self.headers["Authorization"])
            else:
                server.bodies.append(None)
            self._send(*(script(body) if callable(script) else script[len(server.bodies) - 1]))

        def _send(self, status, kind, text, headers=None):
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for header in ({"Content-Type": kind} | (headers or {})).items():
                    self.send_header(*header)
                self.end_headers()
                for part in [text] if isinstance(text, str) else text:
                    self.wfile.write(part.encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 1024

        def handle_error(self, *_):
            pass  # A killed client leaves half a request.

    with Server(("127.0.0.1", port), Handler) as server:
        server.bodies, server.keys, server.requests = [], [], []
        server.reviews = []
        server.received = 0
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
