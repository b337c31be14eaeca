import json

import pytest
from fake_server import FakeServer, completion, name_colours, parts_of

from guardian_ros import Settings
from guardian_ros.bench import checkup, gpu_checks, gpu_report
from guardian_ros.cli.main import main
from guardian_ros.runtimes.gpu import Gpu, find_gpu


def doctor(capsys, *words):
    status = main(["doctor", "--json", *words])
    findings = json.loads(capsys.readouterr().out)["findings"]
    return status, {
        finding["topic"]: (finding["status"], finding["message"]) for finding in findings
    }


def answering(reply):
    return lambda request: name_colours(request) if "colour" in parts_of(request)[-1] else reply


def test_a_healthy_server(capsys):
    with FakeServer(answering(completion("Yes", [{"Yes": 0.9}]))) as server:
        status, findings = doctor(capsys, f"--server-url={server.url}")
    assert status == 0
    assert "Python 3" in findings["versions"][1]
    assert "saw 2 images in order" in findings["model"][1]
    assert findings["latency"][0] == "ok"


def test_a_model_that_will_not_answer_is_a_problem_with_a_cure(capsys):
    with FakeServer(answering(completion("Let me think"))) as server:
        status, findings = doctor(capsys, f"--server-url={server.url}")
    assert (status, findings["latency"][0]) == (1, "problem")
    assert "prompt setting" in findings["latency"][1]


def test_a_model_that_cannot_load_is_a_problem_with_a_cure(capsys):
    status, findings = doctor(capsys, "--model=smolvm")
    assert (status, findings["model"][0]) == (1, "problem")
    assert "Did you mean 'smolvlm'" in findings["model"][1]


def test_memory_is_budgeted_for_the_build_and_for_running(monkeypatch):
    monkeypatch.setattr(checkup, "find_gpu", lambda: Gpu("Orin", 30 * 2**30, True, (8, 7), 12060))
    large, small = (f for f in checkup.check_machine("1") if f.topic.startswith("memory for"))
    assert (large.status, small.status) == ("note", "ok")
    assert "To build engines, 51.8 GB of memory: too much." in large.message


@pytest.mark.skipif(find_gpu(), reason="needs a machine without a GPU")
def test_the_gpu_report_says_why_nothing_could_run(capsys, tmp_path):
    status, findings = doctor(capsys, f"--gpu-report={tmp_path / 'report.json'}")
    report = json.loads((tmp_path / "report.json").read_text())
    assert status == 1
    assert [(c["device"], c["ok"]) for c in report["checks"]] == [
        ("cuda", False),
        ("tensorrt", False),
    ]
    assert "CUDAExecutionProvider" in findings["cuda, provider"][1]
    assert "onnx" in report["machine"]["packages"]
    assert main(["doctor", f"--gpu-report={tmp_path}"]) == 2


def test_every_check_of_the_gpu_report_runs_with_the_cpu_standing_in(
    capsys, checkpoint, tmp_path, monkeypatch
):
    monkeypatch.setattr(gpu_report, "DEVICES", ("cpu",))
    monkeypatch.setattr(gpu_report, "find_gpu", lambda: None)
    monkeypatch.setenv("GUARDIAN_API_KEY", "ExecutionProvider")  # A key that the checks do print.
    model = checkpoint("smolvlm")
    flags = [f"--model={model}", f"--cache-dir={tmp_path}", "--threads=1"]
    status, findings = doctor(capsys, f"--gpu-report={tmp_path / 'report.json'}", *flags)
    text = (tmp_path / "report.json").read_text()
    assert status == 0, findings
    checks = [c["check"] for c in json.loads(text)["checks"]]
    assert checks == ["provider", "encoder", "taught judge", "model"]
    assert "CPU[hidden]" in text
    assert "ExecutionProvider" not in text


def test_the_gpu_report_takes_the_users_judge_on_its_own_examples(watching_judge):
    found = gpu_checks.taught_judge(Settings(judge=str(watching_judge), runtime="cpu", threads=1))
    assert (found["verdicts"], found["largest_shift"]) == (6, 0)
    assert found["device"]["judge"].startswith("goal ")
    assert [plan[0] for plan in gpu_report._plan("tensorrt", model=False)][-1] == "taught judge"


def test_a_judge_is_made_ready_ahead(watching_judge, capsys):
    words = ["export", f"--judge={watching_judge}", "--runtime=cpu"]
    assert main(words) == 0
    assert "on cpu int" in capsys.readouterr().out
    assert main([*words, "--force"]) == 2
