"""An OpenAI-style server on 127.0.0.1 with scripted replies, as strict as TensorRT Edge-LLM."""

import base64
import io
import json
import math
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

# The request fields that Edge-LLM, vLLM, llama.cpp and Ollama all take.
FIELDS = {"model", "messages", "max_tokens", "temperature", "stream", "logprobs", "top_logprobs"}
DROP = object()  # Hang up with no reply.


def completion(content, scores=None, finish="stop", **message):
    """A reply. `scores` lists each scored token's alternatives, with the chosen one first."""
    entries = [
        [{"token": token, "logprob": math.log(p)} for token, p in alternatives.items()]
        for alternatives in scores or ()
    ]
    logprobs = {"content": [{**top[0], "top_logprobs": top} for top in entries]} if scores else None
    message = {"role": "assistant", "content": content, **message}
    return {"choices": [{"message": message, "logprobs": logprobs, "finish_reason": finish}]}


def parts_of(request):
    """The first user turn, as text and arrays."""
    content = next(turn["content"] for turn in request["messages"] if turn["role"] == "user")
    if isinstance(content, str):
        return [content]
    return [part.get("text") or _pixels(part["image_url"]["url"]) for part in content]


def name_colours(request, keep=slice(None)):
    """What a model that sees the images `keep` says to the start-up probe."""
    names = {(1, 0, 0): "Red", (0, 1, 0): "green", (0, 0, 1): "blue", (1, 1, 0): "yellow"}
    images = [part for part in parts_of(request) if not isinstance(part, str)][keep]
    return completion(", ".join(names[tuple(image[0, 0] > 127)] for image in images))


class FakeServer(ThreadingHTTPServer):
    """`script(request)` gives a completion, a list of pieces to stream, `DROP`, or the arguments
    of `send`. With `strict` off, the script sees every field. `listing` replaces the models' list.
    """

    daemon_threads = True
    strict, listing = True, None

    def __init__(self, script, models=("Qwen/Qwen3-VL-8B-Instruct",), owner="vllm", port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.script, self.models, self.owner = script, models, owner
        self.requests, self.keys, self.connections = [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that hangs up is expected."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        listed = [{"id": name, "owned_by": self.server.owner} for name in self.server.models]
        self.send(*self.server.listing or (200, json.dumps({"object": "list", "data": listed})))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        self.server.connections.append(self.connection)
        unknown = request.keys() - FIELDS if self.server.strict else None
        reply = (400, f"Extra inputs: {unknown}") if unknown else self.server.script(request)
        if reply is DROP:
            return
        if isinstance(reply, list):
            chunks = [{"choices": [{"delta": {"content": piece}}]} for piece in reply]
            usage = {"prompt_tokens": 100, "completion_tokens": len(reply)}
            last = {"choices": [], "usage": usage if "stream_options" in request else None}
            events = [*map(json.dumps, [*chunks, last]), "[DONE]"]
            self.send(200, "".join(f"data: {event}\n\n" for event in events), "text/event-stream")
        else:
            self.send(*(reply if isinstance(reply, tuple) else (200, json.dumps(reply))))

    def send(self, status, body, kind="application/json", headers=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def _pixels(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition("base64,")[2]))))
