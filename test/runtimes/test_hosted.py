"""Hosted and thinking models, on scripted servers."""

import contextlib
import email.utils
import json
import logging
import time
import traceback

import blocks
import numpy as np
import pytest
from fake_server import DROP, FakeServer, completion, parts_of
from providers import SCRIPTS, THOUGHT, error, google_error, say, serve

from guardian_ros import Guardian, GuardianError, InputError, Settings
from guardian_ros.cli.main import main
from guardian_ros.core.settings.file import read_parameters
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.server import ServerRuntime, address
from guardian_ros.runtimes.server.address import Address
from guardian_ros.runtimes.server.failure import Refusal

KEY = "sk-test-0123456789abcdef"
START, END = (np.full((24, 48, 3), shade, np.uint8) for shade in (60, 180))
LOCAL = "http://127.0.0.1:8000/v1"
QUOTA = "You exceeded your current quota, please check your plan and billing details."


def verdict(server, **options):
    with Guardian(server_url=server.url, **{"check_server": False} | options) as guardian:
        return guardian.verify("grasp the cup", START, END)


def in_turn(*replies):
    remaining = iter(replies)
    return lambda request: next(remaining)


@pytest.mark.parametrize("probe", [True, False])
@pytest.mark.parametrize("provider", SCRIPTS)
def test_a_url_and_a_name_give_whole_verdicts_and_nothing_is_refused_twice(provider, probe):
    with (
        serve(SCRIPTS[provider], "models/flash", "other") as server,
        Guardian(server_url=server.url, model="flash", check_server=probe) as guardian,
    ):
        first = guardian.verify("grasp the cup", START, END)
        server.requests.clear()
        second = guardian.verify("grasp the mug", START, END)
    for found in (first, second):
        assert (found.outcome, found.category) == ("fail", "wrong_object")
        assert found.reasoning.endswith(("It holds the bowl.", "look."))
        assert (found.p_success is None) == provider.startswith(("gemini", "gpt"))
    turns = [len(request["messages"]) for request in server.requests]
    assert turns in ([1, 3], [1, 3, 3])
    off = provider in ("gemini that can stop thinking", "vllm with a switch")
    sent = server.requests[0]
    assert (sent.get("max_tokens", THOUGHT) == 16) == off
    assert sent["model"] == "flash"


def test_a_server_that_takes_no_new_field_leaves_room_for_thinking():
    with FakeServer(lambda request: say(request, "apart", "Yes")) as server:
        assert verdict(server).passed
    assert server.requests[-1]["max_tokens"] > THOUGHT


def test_thinking_is_no_part_of_a_replys_text():
    with (
        serve(lambda request: say(request, "untagged", "B")) as server,
        contextlib.closing(ServerRuntime(Settings(server_url=server.url))) as runtime,
    ):
        tokens = list(runtime.generate([Turn("user", ("Choose.",))], 1000, Stop()))
    assert "".join(token.text for token in tokens).strip() == "B"
    assert tokens[-1].thought == "Okay, the user wants a look."


def test_a_prompt_that_asks_for_thought_is_not_hushed():
    script = lambda request: say(request, "apart", "<answer> True </answer>")  # noqa: E731
    with serve(script) as server:
        assert verdict(server, prompt="guardian-thinking", check_server=True).passed
    assert "reasoning_effort" not in server.requests[-1]


def test_a_model_that_never_stops_thinking_is_unknown_after_a_few_tries():
    with serve(lambda request: completion("", finish="length", reasoning="Hm")) as server:
        assert verdict(server).fault == "invalid_answer"
    assert len(server.requests) == 4


def test_a_refusal_that_was_misread_is_not_remembered():
    words = "The image is broken, at any temperature."
    with (
        serve(in_turn(error(400, words), error(400, words), completion("Yes"))) as server,
        Guardian(server_url=server.url, check_server=False) as guardian,
    ):
        assert words in guardian.verify("grasp", START, END).reasoning
        assert guardian.verify("grasp", START, END).passed
    assert server.requests[-1]["temperature"] == 0


def test_a_passing_server_error_does_not_turn_thinking_up():
    broken = []

    def script(request):
        if broken:
            return broken.pop()
        return completion("Yes") if "reasoning_effort" in request else say(request, "apart", "Yes")

    with serve(script) as server, Guardian(server_url=server.url, check_server=False) as guardian:
        assert guardian.verify("grasp", START, END).passed
        usual = server.requests[-1]
        broken.append(error(500, "The stream from the worker was lost."))
        assert guardian.verify("grasp", START, END).fault == "server_error"
        assert guardian.verify("grasp", START, END).passed
    assert (server.requests[-1], usual["reasoning_effort"]) == (usual, "none")


def test_a_key_that_only_the_list_of_models_refuses_is_not_blamed():
    with serve(SCRIPTS["vllm with a switch"]) as server:
        server.listing = error(401, "Invalid bearer token")
        assert verdict(server, model="claude", check_server=True).outcome == "fail"
        with pytest.raises(GuardianError, match="If the key is right, set model"):
            verdict(server, check_server=True)


def test_the_users_fields_have_the_last_word():
    fields = {"reasoning_effort": "high", "temperature": None, "seed": 7}
    with serve(lambda request: say(request, "apart", "Yes")) as server:
        assert verdict(server, server_fields=fields).passed
        assert {(r["reasoning_effort"], r["seed"]) for r in server.requests} == {("high", 7)}
        assert all("temperature" not in request for request in server.requests)
        server.strict = True
        assert (
            "remove 'seed' in server_fields"
            in verdict(server, server_fields='{"seed": 7}').reasoning
        )


def test_the_fields_may_be_a_block_of_yaml(tmp_path):
    (tmp_path / "node.yaml").write_text(
        "/**:\n  ros__parameters:\n    server_fields: {seed: 7, reasoning: {effort: low}}"
    )
    settings = Settings.from_parameters(read_parameters(tmp_path / "node.yaml"))
    assert settings == Settings(server_fields='{"reasoning": {"effort": "low"}, "seed": 7}')


@pytest.mark.parametrize("text", ["seed=7", "[1]", '{"a": NaN}', '{"messages": []}', "[" * 20_000])
def test_bad_fields_are_named(text):
    with pytest.raises(InputError, match="'server_fields'"):
        Settings(server_fields=text)


@pytest.mark.parametrize("first", [DROP, error(503, "Overloaded"), error(429, "Slow down")])
def test_a_passing_fault_is_tried_again(first):
    with serve(in_turn(first, completion("Yes"))) as server:
        assert verdict(server).passed


def test_the_servers_own_pause_is_kept():
    times, replies = [], in_turn(error(429, "Slow", [("Retry-After", "1")]), completion("Yes"))
    with serve(lambda request: times.append(time.monotonic()) or replies(request)) as server:
        assert verdict(server).passed
    assert times[1] - times[0] >= 1


def test_each_way_of_naming_a_pause_is_read():
    date = email.utils.formatdate(time.time() + 600, usegmt=True)
    _, body = google_error(429, QUOTA, {"quotaId": "RequestsPerMinute"}, {"retryDelay": "600s"})
    for headers, text in (({"retry-after": date}, ""), ({"retry-after": "soon"}, body)):
        refusal = Refusal(Address.of(LOCAL), 429, text, headers)
        assert (refusal.busy, refusal.wait_s) == (True, pytest.approx(600, abs=60))


def test_a_pause_past_the_deadline_is_not_waited_for():
    with serve(lambda request: error(429, "Slow down", [("Retry-After", "900")])) as server:
        found = verdict(server)
    assert (found.fault, len(server.requests)) == ("server_error", 1)
    assert "429: Slow down" in found.reasoning


def test_a_server_that_stays_busy_is_unknown_with_its_words():
    with serve(lambda request: error(429, "Slow down")) as server:
        found = verdict(server, timeout_s=3)
    assert (found.outcome, found.retries_used) == ("unknown", 0)
    assert "Slow down" in found.reasoning


@pytest.mark.parametrize(
    ("listing", "reply", "cure"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), None, "key is wrong"),
        (error(401, "Incorrect API key provided: sk-test-0****cdef."), None, "key is wrong"),
        (google_error(400, "Please pass a valid API key"), None, "key is wrong"),
        (error(401, "Invalid bearer token"), error(401, "Invalid bearer token"), "key is wrong"),
        (None, error(401, "x" * 490 + KEY), "key is wrong"),
        (None, error(429, QUOTA, code="insufficient_quota"), "quota is used up"),
        (None, google_error(429, QUOTA, {"quotaId": "RequestsPerDay"}), "quota is used up"),
        (None, error(402, "Insufficient credits"), "quota is used up"),
        (None, error(429, "Slow down", [("Retry-After", "900")]), "rate limit or quota"),
        (error(404, "Not found"), error(404, "The model `model` does not exist"), "set model"),
        (None, {"echo": KEY}, "no chat completion"),
    ],
)
def test_start_up_names_the_cure_and_never_the_key(listing, reply, cure, monkeypatch, caplog):
    monkeypatch.setenv("GUARDIAN_API_KEY", KEY)
    caplog.set_level(logging.DEBUG)
    with serve(lambda request: reply) as server:
        server.listing, wait_s = listing, 0 if reply else 600  # Waiting cannot mend a key.
        with pytest.raises(GuardianError, match=cure) as caught:
            Guardian(server_url=server.url, model="model", server_wait_s=wait_s)
    assert len(server.requests) <= 1
    assert "sk-test" not in "".join(traceback.format_exception(caught.value)) + caplog.text


def test_an_unknown_model_gets_the_nearest_names():
    names = ("models/gemini-flash", *(f"models/other-{n}" for n in range(300)))
    with serve(say, *names) as server, pytest.raises(InputError) as caught:
        Guardian(server_url=server.url, model="gemini-flsh")
    assert "'gemini-flsh' is unknown" in str(caught.value)
    assert "has gemini-flash, other" in str(caught.value)
    assert len(str(caught.value)) < 400


def test_a_secret_in_the_url_or_a_broken_key_is_never_shown(monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    with serve(lambda request: error(400, "No user has hunter2")) as server:
        server.url = server.url.replace("//", "//robot:hunter2@")
        found = verdict(server)
    assert server.keys == ["Basic cm9ib3Q6aHVudGVyMg=="]
    assert "hunter2" not in repr(found) + caplog.text
    for url, key in ((f"{LOCAL}?key={KEY}", ""), (LOCAL, f"{KEY}\nmore")):
        monkeypatch.setenv("GUARDIAN_API_KEY", key)
        with pytest.raises(InputError, match="GUARDIAN_API_KEY") as caught:
            Address.of(url)
        assert KEY not in str(caught.value)


def test_start_up_says_when_frames_leave_the_machine(monkeypatch, caplog):
    def said(url, model="m"):
        return " ".join(Address.of(url).privacy_warnings(model))

    assert said(LOCAL) == said("http://localhost/v1") == said("http://[::1]:80/v1") == ""
    assert said("https://models.invalid/v1").endswith("sent to models.invalid.")
    assert said("http://models.invalid/v1").endswith("unencrypted.")
    assert "Ollama" in said(LOCAL, "qwen3-vl:235b-cloud")
    monkeypatch.setattr(address, "_is_this_machine", lambda name: False)
    with serve(say) as server:
        verdict(server)
    assert "leave this machine" in caplog.text


def test_neighbouring_images_differ_in_size_for_ollama():
    with serve(lambda request: completion("Yes"), owner="library") as server:
        verdict(server)
    assert [part.shape[1] for part in parts_of(server.requests[0])[1::2]] == [48, 47]


def test_evaluate_counts_tokens_and_names_the_model_of_each_verdict(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("GUARDIAN_API_KEY", KEY)
    episodes, out = blocks.record(tmp_path / "episodes", range(2)), tmp_path / "out"
    labels = {path: path.read_bytes() for path in episodes.glob("*.*")}
    replies = []

    def script(request):
        replies.append(SCRIPTS["gemini that can stop thinking"](request))
        return replies[-1]

    def evaluate(server):
        flags = [f"--server-url={server.url}", f"--cache-dir={tmp_path}", f"--out={out}"]
        assert main(["evaluate", str(episodes), "--no-check-server", *flags]) == 0
        return json.loads((out / "summary.json").read_text())

    with serve(script, "flash") as server:
        summary, again = evaluate(server), evaluate(server)
    answered = [reply for reply in replies if not isinstance(reply, tuple)]
    thinking = sum(r["usage"]["total_tokens"] - 101 for r in answered if isinstance(r, dict))
    n = len(answered)
    assert thinking > 0
    assert summary["tokens"] == {
        **{"requests": n, "counted_requests": n, "input": 100 * n, "cached": 0},
        **{"output": n + thinking, "thinking": thinking},
    }
    assert set(again["tokens"].values()) == {0}
    assert "Tokens used on the server" in capsys.readouterr().out
    rows = [json.loads(line) for line in (out / "verdicts.jsonl").read_text().splitlines()]
    assert summary["model"] == "flash"
    assert [(row["id"], row["outcome"], row["judge"][:9]) for row in rows] == [
        (name, "fail", "flash on ") for name in ("e0", "e1")
    ]
    assert labels == {path: path.read_bytes() for path in episodes.glob("*.*")}
    assert not any(KEY.encode() in path.read_bytes() for path in out.iterdir() if path.is_file())
