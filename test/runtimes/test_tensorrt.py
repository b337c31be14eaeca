"""The engine cache and the shape profiles. The CPU stands in for TensorRT; test_gpu.py has it."""

import json
import os
import signal
import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fakes import picture
from tiny_models import FAMILIES

from guardian_ros import SetupError
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes import budget
from guardian_ros.runtimes.base import Turn
from guardian_ros.runtimes.gpu import Gpu
from guardian_ros.runtimes.parity import ParityError
from guardian_ros.runtimes.session import Session
from guardian_ros.runtimes.tensorrt import builder, cache
from guardian_ros.runtimes.tensorrt.builder import BuildError, build
from guardian_ros.runtimes.tensorrt.engines import Engines

ORIN = Gpu("Orin", 2**36, True, (8, 7), 12060)


class Provider(Session):
    """Loads only a precompiled engine, and holds shapes to its profile."""

    def __init__(self, stub, provider):
        path, options = json.loads(stub.with_name(stub.read_text()).read_text())
        super().__init__(path)
        self.bounds = [
            dict(entry.split(":") for entry in options[key].split(",")) if key in options else {}
            for key in ("trt_profile_min_shapes", "trt_profile_max_shapes")
        ]
        inputs = self._session.get_inputs()
        dynamic = {given.name for given in inputs if any(isinstance(n, str) for n in given.shape)}
        assert self.bounds[0].keys() == self.bounds[1].keys() == dynamic

    def run(self, inputs, stop):
        for name in self.bounds[0]:
            shape = (
                inputs[name].shape if isinstance(inputs[name], np.ndarray) else inputs[name].shape()
            )
            low, high = (np.array(bound[name].split("x"), int) for bound in self.bounds)
            assert (low <= shape).all()
            assert (high >= shape).all()
        return super().run(inputs, stop)


@pytest.fixture
def builds(monkeypatch):
    built = []

    def fake_build(path, options):
        built.append(path.stem)
        assert options["trt_dump_ep_context_model"]
        assert "trt_engine_cache_path" not in options  # With a context graph it must be relative.
        stub = Path(options["trt_ep_context_file_path"])
        stub.write_text(f"{options['trt_engine_cache_prefix']}_1_0_sm87.engine")
        stub.with_name(stub.read_text()).write_text(json.dumps([str(path), options]))

    for name, value in {
        "find_gpu": lambda: ORIN,
        "library_version": lambda: 100300,
        "build": fake_build,
        "Session": Provider,
    }.items():
        monkeypatch.setattr(cache, name, value)
    return built


@pytest.mark.parametrize("family", FAMILIES)
def test_the_profile_covers_the_smallest_and_the_largest_request(
    exported, tmp_path, builds, family
):
    model, _ = Engines(exported(family, "fp16"), tmp_path).load()
    images = [picture(n, *size) for n, size in enumerate([(1, 1), (720, 1280), (2, 3000)])]
    prompt = model.encoder.encode([Turn("user", tuple(images))])
    longest = model.encoder.encode([Turn("user", (*images, "x" * (8192 - len(prompt.ids))))])
    assert len(longest.ids) == 8192
    for tokens in (longest, prompt, prompt.then(5)):
        assert np.isfinite(model.logits(tokens, Stop())).all()
    assert builds == ["vision", "decoder"]


def test_no_option_lowers_the_precision(exported, tmp_path, builds):
    export = exported("smolvlm", "fp16")
    options = Engines(export, tmp_path).cache.options(export.folder / "decoder.onnx")
    assert [name for name in options if name.endswith("_enable")] == [
        "trt_engine_cache_enable",
        "trt_timing_cache_enable",
    ]
    assert "mask:512x1536" in options["trt_profile_opt_shapes"].split(",")


def test_engines_are_built_once_and_a_cut_one_again(exported, tmp_path, builds):
    engines = Engines(exported("smolvlm", "fp16"), tmp_path)
    engines.load()
    engines.load()
    assert len(builds) == 2
    os.truncate(next(engines.cache.folder.glob("decoder*.engine")), 3)
    assert engines.load()[1].cosine > 0.999
    assert len(builds) == 4


def test_whatever_an_engine_depends_on_gives_another_entry(exported, tmp_path, builds, monkeypatch):
    export = exported("smolvlm", "fp16")
    others = (exported("internvl", "fp16"), exported("smolvlm", "bf16"))
    folders = [Engines(each, tmp_path).cache.folder for each in (export, *others)]
    for target, value in (
        ("cache.find_gpu", lambda: replace(ORIN, name="Thor")),
        ("cache.find_gpu", lambda: replace(ORIN, driver=13000)),
        ("cache.library_version", lambda: 101600),
        ("cache.ort.__version__", "1.0.0"),
        ("engines.CHUNK", 64),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(f"guardian_ros.runtimes.tensorrt.{target}", value)
            folders.append(Engines(export, tmp_path).cache.folder)
    assert len(set(folders)) == 8
    assert Engines(export, tmp_path).cache.folder == folders[0]


def test_engines_outlast_a_reboot_and_old_ones_are_deleted(exported, tmp_path, builds, monkeypatch):
    def loaded(family, precision="fp16"):
        engines = Engines(exported(family, precision), tmp_path)
        engines.load()
        return engines.cache.folder

    first, forgotten, in_use = loaded("smolvlm"), loaded("internvl"), loaded("smolvlm", "fp32")
    for folder in (forgotten, in_use):
        os.utime(folder, (0, 0))
    monkeypatch.setattr(cache, "find_gpu", lambda: replace(ORIN, memory=ORIN.memory - 4096))
    assert (loaded("smolvlm", "fp32"), len(builds)) == (in_use, 6)
    monkeypatch.setattr(cache, "library_version", lambda: 101600)
    upgraded = loaded("smolvlm")
    assert {*first.parent.glob("[!.]*")} == {upgraded, in_use}


def test_an_engine_that_differs_is_refused_and_not_built_twice(
    exported, tmp_path, builds, monkeypatch
):
    def backwards(self, inputs, stop):
        outputs = Session.run(self, inputs, stop)
        return {k: v[:, ::-1] if k == "features" else v for k, v in outputs.items()}

    monkeypatch.setattr(Provider, "run", backwards)
    engines = Engines(exported("smolvlm", "fp16"), tmp_path)
    with pytest.raises(ParityError, match="does not give its reference outputs"):
        engines.load()
    with pytest.raises(SetupError, match=r"earlier build failed.*reference.*To build again"):
        engines.load()
    assert len(builds) == 2
    assert not any(engines.cache.folder.glob("*.engine"))


def test_a_provider_that_took_no_node_is_an_error(exported, tmp_path, builds, monkeypatch):
    monkeypatch.setattr(cache, "build", lambda path, options: None)
    with pytest.raises(SetupError, match="made 0 engines"):
        Engines(exported("smolvlm", "fp16"), tmp_path).load()


@pytest.mark.parametrize(
    ("ended_by", "tries", "words"),
    [
        (signal.SIGKILL, 1, "Add swap"),
        (signal.SIGSEGV, 1, "cuda"),
        (signal.SIGINT, 2, "Start again"),
    ],
)
def test_a_failed_build_is_remembered_with_its_cure_but_an_interrupted_one_is_not(
    exported, tmp_path, builds, monkeypatch, ended_by, tries, words
):
    def run(command, **_):
        builds.append(command)
        return subprocess.CompletedProcess(command, -ended_by, "", "")

    engines = Engines(exported("smolvlm", "fp16"), tmp_path)
    monkeypatch.setattr(cache, "build", build)
    monkeypatch.setattr(builder.subprocess, "run", run)
    for _ in range(2):
        with pytest.raises(SetupError, match=words):
            engines.load()
    assert len(builds) == tries


def test_a_build_that_cannot_fit_is_not_begun_and_loading_needs_less(
    exported, tmp_path, builds, monkeypatch
):
    export = exported("smolvlm", "fp16")
    largest = max(size for name, size in export.sizes.items() if name.endswith(".weights"))
    free, swap = SimpleNamespace(available=largest + export.weight_bytes), SimpleNamespace(free=0)
    monkeypatch.setattr(budget.psutil, "virtual_memory", lambda: free)
    monkeypatch.setattr(budget.psutil, "swap_memory", lambda: swap)
    with pytest.raises(SetupError, match=r"to build its TensorRT engines.*Add swap"):
        Engines(export, tmp_path).load()
    assert not builds
    for swap.free in (largest, 0):
        Engines(export, tmp_path).load()
    assert len(builds) == 2


def test_whole_engines_are_kept_when_they_do_not_load(exported, tmp_path, builds, monkeypatch):
    def full(*_):
        raise SetupError("Out of memory.")

    engines = Engines(exported("smolvlm", "fp16"), tmp_path)
    engines.load()
    with monkeypatch.context() as patch:
        patch.setattr(cache, "Session", full)
        with pytest.raises(SetupError, match="Out of memory"):
            engines.load()
    engines.load()
    assert len(builds) == 2


def test_the_builders_failure_reaches_the_user(tmp_path):
    with pytest.raises(
        BuildError, match=r"(?s)build failed: .*(TensorrtExecutionProvider|TensorRT 10)"
    ):
        build(tmp_path / "absent.onnx", {})
