"""Scripts for `FakeServer` that refuse and think as each provider is reported to."""

import json

from fake_server import FakeServer, completion, name_colours, parts_of

THOUGHT = 700  # Tokens.


def serve(script, *models, owner="vllm"):
    server = FakeServer(script, models or ("model",), owner)
    server.strict = False
    return server


def error(status, message, headers=(), **more):
    return status, json.dumps({"error": {"message": message, **more}}), "application/json", headers


def google_error(status, message, *details):
    body = [{"error": {"code": status, "message": message, "details": details}}]
    return status, json.dumps(body)


def say(request, thinks="", answer="No"):
    """A reply within the request's budget. `thinks` is hidden, counted, apart or untagged."""
    content = request["messages"][-1]["content"]
    last = content if isinstance(content, str) else parts_of(request)[-1]
    if "colour of each" in last:
        answer = name_colours(request)["choices"][0]["message"]["content"]
    elif "one letter" in last:
        answer = "C"
    elif "what do you see" in last:
        answer = "It holds the bowl."
    budget = request.get("max_tokens") or request["max_completion_tokens"]
    spent = min(budget, THOUGHT) if thinks else 0
    cut = spent == budget
    if request.get("stream"):
        return [] if cut else [answer]
    text, more = "" if cut else answer, {}
    if thinks == "untagged":
        text = "Okay, the user wants" + ("" if cut else f" a look.</think>\n\n{answer}")
    elif thinks == "apart":
        more = {"reasoning": "Let me look."}
    scores = [{answer: 0.8, "Yes": 0.2}] if request.get("logprobs") and not cut else None
    usage = {"prompt_tokens": 100, "completion_tokens": 1, "total_tokens": 101 + spent}
    if thinks != "hidden":
        usage["completion_tokens"] += spent
    if thinks == "counted":
        usage["completion_tokens_details"] = {"reasoning_tokens": spent}
    return completion(text, scores, "length" if cut else "stop", **more) | {"usage": usage}


def gemini(efforts):
    def script(request):
        if unknown := [n for n in request if "logprobs" in n or n == "chat_template_kwargs"]:
            lines = [f'Invalid JSON payload received. Unknown name "{n}".' for n in unknown]
            return google_error(400, "\n".join(lines))
        if (effort := request.get("reasoning_effort", "medium")) not in (*efforts, "medium"):
            return google_error(400, "Request contains an invalid argument.")
        return say(request, "" if effort == "none" else "hidden")

    return script


def gpt5(request):
    if "chat_template_kwargs" in request:
        return error(400, "Unknown parameter.", param="chat_template_kwargs")
    if "max_tokens" in request:
        words = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return error(400, words, param="max_tokens")
    if "temperature" in request:
        return error(400, "Unsupported value: 'temperature' does not support 0.")
    if "logprobs" in request:
        return error(403, "You are not allowed to request logprobs from this model")
    if request.get("reasoning_effort") == "none":
        return error(400, "Unsupported value: 'reasoning_effort' does not support 'none'.")
    if request["max_completion_tokens"] < 100:
        return error(400, "Could not finish: max_tokens or model output limit was reached.")
    return say(request, "counted")


def openrouter(request):
    if request.get("reasoning_effort") == "none":
        return error(400, "Reasoning is mandatory for this endpoint and cannot be disabled.")
    if request.get("top_logprobs", 0) > 5:
        return error(400, "Provider returned error", metadata={"raw": "top_logprobs must be <= 5"})
    return say(request, "apart")


def vllm_hybrid(request):
    quiet = request.get("chat_template_kwargs") == {"enable_thinking": False}
    return say(request, "" if quiet else "untagged")


def vllm_thinking(request):
    if request["max_tokens"] > 3000:
        return error(400, "'max_tokens' is too large. This model's maximum context length is 4096.")
    return say(request, "untagged")


def ollama_thinking(request):
    return say(request, "apart")


SCRIPTS = {
    "gemini that can stop thinking": gemini(("none", "low")),
    "gemini that cannot": gemini(("low",)),
    "gpt-5": gpt5,
    "openrouter": openrouter,
    "vllm with a switch": vllm_hybrid,
    "vllm with a short context": vllm_thinking,
    "ollama": ollama_thinking,
}
