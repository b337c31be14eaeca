"""The rules for a GPU, with the CPU standing in for it."""

import numpy as np
import pytest

from guardian_ros.core.errors import SetupError
from guardian_ros.core.settings import Settings
from guardian_ros.judges.load import load_judge
from guardian_ros.runtimes import graphs
from guardian_ros.runtimes.export.graph import Graph
from guardian_ros.runtimes.parity import ParityError
from guardian_ros.runtimes.session import Session


def write(path, operator):
    with path.with_suffix(".weights").open("wb") as file:
        g = Graph(file, "fp32")
        g.output("y", g.op(operator, g.input("x", (4,))), (4,))
        g.save(path)
    return path


def test_a_gpu_that_gives_other_outputs_is_refused(tmp_path, monkeypatch):
    right, wrong = write(tmp_path / "a.onnx", "Identity"), write(tmp_path / "b.onnx", "Neg")
    example = {"x": np.arange(4, dtype=np.float32)}
    monkeypatch.setattr(graphs, "_engine", lambda *args: Session(wrong))
    assert graphs.open_graph(wrong, "tensorrt", example, tmp_path)
    with pytest.raises(ParityError, match="other outputs on tensorrt"):
        graphs.open_graph(right, "tensorrt", example, tmp_path)


def test_auto_builds_no_engine_and_alone_falls_back_saying_so(monkeypatch):
    def load(device):
        if device == "cuda":
            raise SetupError("No cuDNN.")
        return device

    monkeypatch.setattr(graphs, "find_gpu", lambda: True)
    monkeypatch.setattr(graphs, "check_device", lambda *args: None)
    assert graphs.on_best_device(Settings(), str) == ("cuda", "")
    assert graphs.on_best_device(Settings(), load) == ("cpu", " (fell back from cuda)")
    with pytest.raises(SetupError, match="No cuDNN"):
        graphs.on_best_device(Settings(runtime="cuda"), load)


def test_the_demos_judge_starts_on_a_gpu_machine_as_it_does_without_one(monkeypatch):
    for module in ("runtimes.graphs", "judges.load"):
        monkeypatch.setattr(f"guardian_ros.{module}.find_gpu", lambda: pytest.fail("It asked."))
    assert load_judge(Settings(judge="cell", threads=1)).runtime is None
