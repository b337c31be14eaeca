import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from fake_server import FakeServer, completion, name_colours, parts_of

from guardian_ros import Guardian, InputError, Settings, SetupError
from guardian_ros.core.settings import Camera
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.load import load_runtime

RED, GREEN, BLUE, GREY = (
    np.full((24, 48, 3), colour, np.uint8)  # Too small for the picture checks.
    for colour in ((200, 0, 0), (0, 200, 0), (0, 0, 200), (99, 99, 99))
)
YES = completion("Yes", [{"Yes": 0.6, "yes": 0.15, "No": 0.25}])


@contextlib.contextmanager
def serving(script, **options):
    with (
        FakeServer(script) as server,
        Guardian(server_url=server.url, check_server=False, **options) as guardian,
    ):
        yield server, guardian


def verdict_from(reply, **options):
    with serving(lambda request: reply, **options) as (_, guardian):
        return guardian.verify("grasp the cup", RED, GREEN)


def free_port():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return spare.getsockname()[1]


def test_views_go_as_labelled_images_starts_first(monkeypatch):
    monkeypatch.setenv("GUARDIAN_API_KEY", "secret")
    with serving(lambda request: YES) as (server, guardian):
        verdict = guardian.verify(
            "grasp the cup", {"left": RED, "wrist": GREEN}, {"wrist": GREY, "left": BLUE}
        )
    (request,) = server.requests
    parts = parts_of(request)
    labels = [text.splitlines()[-1] for text in parts[:-1:2]]
    assert labels == [
        "Start, left view:",
        "Start, wrist view:",
        "End, left view:",
        "End, wrist view:",
    ]
    np.testing.assert_allclose(parts[1::2], [RED, GREEN, BLUE, GREY], atol=2)
    assert (request["temperature"], request["model"]) == (0, "Qwen/Qwen3-VL-8B-Instruct")
    assert server.keys == ["Bearer secret"]
    assert (verdict.outcome, verdict.p_success) == ("pass", pytest.approx(0.75))
    assert verdict.judge == f"Qwen/Qwen3-VL-8B-Instruct on server 127.0.0.1:{server.server_port}"


def test_openais_key_is_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    with serving(lambda request: YES) as (server, guardian):
        guardian.verify("grasp", RED, GREEN)
    assert server.keys == ["Bearer none"]


def test_a_failure_gets_its_category_and_then_streamed_reasoning():
    replies = iter(
        [completion("No."), completion("C. The wrong object"), ["It holds", " the bowl."]]
    )
    with serving(lambda request: next(replies)) as (_, guardian):
        verdict = guardian.verify("grasp the cup", RED, GREEN)
    assert (verdict.outcome, verdict.category, verdict.advice) == ("fail", "wrong_object", "replan")
    assert verdict.reasoning == "It holds the bowl."


def test_an_outcome_stands_when_the_follow_ups_fail():
    replies = iter([completion("No"), (500, "boom"), (500, "boom")])
    with serving(lambda request: next(replies)) as (_, guardian):
        verdict = guardian.verify("grasp the cup", RED, RED)
    assert (verdict.outcome, verdict.category) == ("fail", "other")
    assert "nothing changed" in verdict.reasoning


@pytest.mark.parametrize("status", [400, 401, 500])
def test_an_error_is_unknown_with_the_servers_words_and_is_not_retried(status):
    with serving(lambda request: (status, '{"error": "KV cache is full"}')) as (server, guardian):
        verdict = guardian.verify("grasp", RED, GREEN)
    assert (verdict.outcome, verdict.fault, verdict.retries_used) == ("unknown", "server_error", 0)
    assert f"{status}" in verdict.reasoning
    assert "KV cache is full" in verdict.reasoning
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [(200, "<html>", "text/html"), (200, "{cut"), {"choices": []}, {"error": "busy"}, (200, "[]")],
)
def test_a_reply_that_is_no_completion_is_unknown(reply):
    assert verdict_from(reply).fault == "server_error"


def test_a_hanging_server_is_left_at_the_deadline():
    release = threading.Event()
    with serving(lambda request: release.wait(60), timeout_s=2) as (server, guardian):
        verdict = guardian.verify("grasp", RED, GREEN)
        server.connections[0].settimeout(30)
        assert server.connections[0].recv(1) == b""  # We hung up, which frees the server.
        release.set()
    assert (verdict.outcome, verdict.fault) == ("unknown", "timeout")
    assert "had not answered" in verdict.reasoning


def test_a_server_that_is_down_fails_start_up_or_else_gives_unknown_until_it_is_up():
    port = free_port()
    url = f"http://robot:password@127.0.0.1:{port}/v1"
    with pytest.raises(SetupError, match=r"cannot be reached.*Start the server"):
        Guardian(server_url=url)
    with Guardian(server_url=url, check_server=False) as guardian:
        down = guardian.verify("grasp", RED, GREEN)
        with FakeServer(lambda request: YES, port=port):
            assert guardian.verify("grasp", RED, GREEN).passed
    assert down.fault == "server_error"
    assert "password" not in down.reasoning + down.judge


def test_unchecked_a_server_need_not_list_the_model():
    for models, model in (((), "auto"), (("other",), "mine")):
        with (
            FakeServer(lambda request: YES, models) as server,
            Guardian(server_url=server.url, check_server=False, model=model) as guardian,
        ):
            assert guardian.verify("grasp", RED, GREEN).passed
        assert server.requests[0]["model"] == model.replace("auto", "")


def test_start_up_can_wait_for_the_server():
    port = free_port()
    settings = Settings(server_url=f"http://127.0.0.1:{port}/v1", server_wait_s=60)
    with ThreadPoolExecutor() as pool:
        loading = pool.submit(load_runtime, settings)
        assert not wait([loading], 0.7).done
        with FakeServer(name_colours, port=port), contextlib.closing(loading.result(60)) as runtime:
            assert runtime.checked == "The server saw 2 images in order."


def test_without_logprobs_there_is_no_probability():
    verdict = verdict_from(completion("Yes"))
    assert (verdict.outcome, verdict.p_success) == ("pass", None)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_unfinished_thinking_is_no_verdict(field):
    reply = completion(None, finish="length", **{field: "Yes. So <answer> True </answer> unless"})
    assert verdict_from(reply).fault == "invalid_answer"


def test_the_probability_is_the_answers_and_not_the_thinkings():
    words = ["<think>", "True", "?", "</think>", "<answer>"]
    scores = [*({word: 1.0} for word in words), {" False": 0.8, " True": 0.2}]
    reply = completion("<answer> False </answer>", scores, reasoning_content="True?")
    verdict = verdict_from(reply)
    assert (verdict.outcome, verdict.reasoning) == ("fail", "True?")
    assert verdict.p_success == pytest.approx(0.2)


def test_a_finished_answer_that_the_server_filed_as_thinking_is_read():
    assert verdict_from(completion("", reasoning="It is held. <answer>True</answer>")).passed
    assert verdict_from(completion("", reasoning="Yes, let me look")).fault == "invalid_answer"


def test_images_never_touch():
    with serving(lambda request: YES) as (server, guardian):
        list(guardian.judge.inner.runtime.generate([Turn("user", (RED, BLUE))], 1, Stop()))
    assert [isinstance(part, str) for part in parts_of(server.requests[0])] == [False, True, False]


def test_several_robots_are_in_flight_at_once():
    together = threading.Barrier(3, timeout=30)

    def script(request):
        together.wait()
        return YES

    def robot(_):
        with Guardian(server_url=server.url, check_server=False) as guardian:
            return guardian.verify("grasp the cup", RED, GREEN).outcome

    with FakeServer(script) as server, ThreadPoolExecutor(3) as pool:
        assert list(pool.map(robot, range(3))) == ["pass"] * 3


@pytest.mark.parametrize(
    ("owner", "keep", "cure"),
    [
        ("vllm", slice(-1, None), "limit-mm-per-prompt '{\"image\": 6}'"),
        ("llamacpp", slice(0, None, 2), "mmproj"),
        ("library", slice(1, None), "OLLAMA_CONTEXT_LENGTH"),
        ("tensorrt-edgellm", slice(None, None, -1), "input length"),
    ],
)
def test_the_probe_finds_lost_merged_and_reordered_images(owner, keep, cure):
    cameras = tuple(map(Camera, "abc"))
    with FakeServer(lambda request: name_colours(request, keep), owner=owner) as server:
        with pytest.raises(SetupError, match="may not see every image") as caught:
            load_runtime(Settings(server_url=server.url, cameras=cameras))
        assert cure in str(caught.value)
        server.script = name_colours
        load_runtime(Settings(server_url=server.url, cameras=cameras)).close()


@pytest.mark.parametrize(
    ("model", "served"), [("qwen3-vl", "Qwen3-VL:8b"), ("GEMMA", "gemma:latest"), ("b", "b")]
)
def test_the_model_is_found_among_several(model, served):
    with FakeServer(name_colours, models=("Qwen3-VL:8b", "gemma:latest", "b")) as server:
        load_runtime(Settings(server_url=server.url, model=model)).close()
        assert server.requests[0]["model"] == served
        with pytest.raises(InputError, match=r"has Qwen3-VL:8b, gemma:latest, b. Set model"):
            load_runtime(Settings(server_url=server.url))


@pytest.mark.parametrize(
    "url", ["", "localhost:8000/v1", "http://127.0.0.1:8000", "http://127.0.0.1:x/v1", "file:///v1"]
)
def test_a_bad_url_shows_a_good_one(url):
    with pytest.raises(InputError, match=r"such as http://127\.0\.0\.1:8000/v1"):
        load_runtime(Settings(runtime="server", server_url=url))
