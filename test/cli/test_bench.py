import json
from types import SimpleNamespace

import pytest
from fake_server import FakeServer, completion, parts_of
from footage import write_episodes

from guardian_ros import Settings
from guardian_ros.bench import measures
from guardian_ros.bench.peer import Peer
from guardian_ros.bench.scenes import Scenes
from guardian_ros.cli.bench import _lines, _questions
from guardian_ros.cli.main import main


@pytest.mark.usefixtures("real_judge")
def test_the_benchmark_reports_a_ratio_and_its_parts(capsys, monkeypatch):
    monkeypatch.setattr("guardian_ros.bench.measures.VIEWS", 1)
    monkeypatch.setattr("guardian_ros.bench.measures.cpu_has", lambda feature: False)
    flags = ["--runtime=cpu", "--only=stall,shift", "--rounds=1", "--samples=1", "--json"]
    with FakeServer(lambda request: completion("Yes")) as server:
        assert main(["bench", *flags, f"--peer={server.url}"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["speedup"] == pytest.approx(result["baseline_s"] / result["stall_s"], abs=0.01)
    assert result["baseline"].endswith("fp32")  # Where BF16 would be emulated.
    assert sum(result["stages_s"].values()) == pytest.approx(result["stall_s"], abs=0.001)
    assert result["stages_s"]["vision"] > 0
    assert result["peer"]["speedup"] == pytest.approx(
        result["peer"]["s"] / result["stall_s"], abs=0.01
    )
    assert "may not have been equal" in "".join(_lines(result))
    assert 0 < result["shift_mean"] < 0.06


def test_an_unknown_part_is_named(capsys):
    assert main(["bench", "--only=stal"]) == 2
    assert "Did you mean 'stall'" in capsys.readouterr().err


@pytest.mark.parametrize("quickest", ["fp32", "bf16"])
def test_the_baseline_takes_the_quickest_precision(monkeypatch, quickest):
    clock = SimpleNamespace(now=0)

    def run(judge, question):
        clock.now += 1 if judge.name == quickest else 5

    monkeypatch.setattr(measures, "native_precisions", lambda: ("fp32", "bf16"))
    monkeypatch.setattr(measures, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    monkeypatch.setattr(measures, "first_judgement", run)
    bench = SimpleNamespace(
        _scenes=Scenes(), _transformers=lambda name: SimpleNamespace(name=name, close=list)
    )
    assert measures.Bench._fastest_transformers(bench).name == quickest


@pytest.mark.parametrize(("read", "equal"), [(92, True), (180, False), (0, None)])
def test_a_peer_gets_the_start_frames_early_and_its_work_is_counted(real_judge, read, equal):
    usage = {"prompt_tokens": 90 + read, "prompt_tokens_details": {"cached_tokens": 90}}
    with FakeServer(lambda request: completion("Yes") | {"usage": usage}) as server:
        peer = Peer(server.url, Settings(), real_judge.runtime)
        peer.measure(Scenes().question(1))
        figures = peer.finish(1.0)
    early, timed = (parts_of(request) for request in server.requests)
    assert (len(early), len(timed), early[::2]) == (3, 5, timed[:3:2])
    assert figures["equal_work"] is equal, figures


def test_a_goal_judge_is_timed_on_a_task_that_it_knows(watching_judge):
    bench = measures.Bench(Settings(judge=str(watching_judge), runtime="cpu", threads=1), "", 1)
    assert "deviation" in measures.first_judgement(bench.judge, bench._scenes.question(1)).details


def test_the_shift_is_measured_on_a_random_sample_of_the_readable_episodes(tmp_path):
    folder = write_episodes(tmp_path, [(True, 0, 9)] * 40)

    def steps(samples):
        questions = _questions(SimpleNamespace(paths=[folder], samples=samples), Settings())
        return [question.subtask for question in questions]

    assert len(steps(3)) == 3
    assert steps(3) != steps(40)[:3]
    next(folder.glob("frames/e0_*")).unlink()
    assert len(steps(40)) == 39
