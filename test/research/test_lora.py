"""On small random models. docs/results.md has the run on a real one."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import asdict

import pytest
import tiny_models
import torch
from fakes import picture
from safetensors.torch import load_file

from guardian_ros import InputError, Settings
from guardian_ros.core.errors import SetupError
from guardian_ros.core.question import Question
from guardian_ros.core.stop import Stop
from guardian_ros.core.timeline import View
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.vlm import finetuned
from guardian_ros.research.lora import trainer
from guardian_ros.research.lora.examples import ExportedTower, example
from guardian_ros.research.lora.method import STYLES, Lora, LoraRun
from guardian_ros.runtimes.load import load_runtime
from guardian_ros.runtimes.source import Source
from guardian_ros.runtimes.torch_runtime import TorchRuntime
from guardian_ros.teach.methods.trained.method import TrainingSet


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    writer = EpisodeWriter(tmp_path_factory.mktemp("episodes"))
    views = (View("front", picture(0), picture(1)),)
    writer.append("a", Question("", "grasp", views), success=True, reasoning="It is <image> held.")
    writer.append("b", Question("", "push", views), success=False, category="no_progress")
    writer.append("c", Question("tidy", views=views, plan=("release",)), success=False)
    return writer.folder


def training_set(recorded, model, folder, **settings):
    *episodes, plan = read_folder(recorded)
    settings = Settings(
        model=str(model), runtime="cpu", cache_dir=str(folder / "cache"), **settings
    )
    return TrainingSet(episodes=episodes, plans=[plan], settings=settings, folder=folder)


def loss_on(runtime, episode):
    taught = example(runtime, episode, think=False)
    with torch.no_grad():
        logits = runtime.network(**taught.inputs).logits[0, -len(taught.reply) :]
    return float(torch.nn.functional.cross_entropy(logits, taught.reply))


def test_only_the_reply_is_taught_in_guardians_format(recorded, checkpoint):
    runtime = TorchRuntime(Source.named(str(checkpoint("qwen3_vl"))))
    success, failure, plan = read_folder(recorded)
    taught = [
        example(runtime, episode, think=think)
        for episode, think in ((success, True), (failure, False), (plan, False))
    ]
    decode = runtime.processor.tokenizer.decode
    assert [decode(one.reply) for one in taught] == [
        "<think> It is < image> held. </think> "
        "<answer> True </answer> <category> success </category><|im_end|>",
        "<answer> False </answer> <category> no progress </category><|im_end|>",
        "<answer> False </answer> <category> other </category><|im_end|>",
    ]
    for one, word in zip(taught, ("True", "False", "False"), strict=True):
        assert decode(one.reply[: one.outcome]).rstrip().endswith("<answer>")
        assert decode(one.reply[one.outcome]).strip()[0] == word[0]


@pytest.mark.parametrize(("family", "style"), list(zip(tiny_models.FAMILIES, STYLES, strict=True)))
def test_training_lowers_the_loss_and_leaves_the_vision_tower(
    recorded, checkpoint, tmp_path, family, style
):
    model, out = str(checkpoint(family)), tmp_path / "adapter"
    places = {"episodes": str(recorded), "out": str(out), "cache": str(tmp_path)}
    trainer.run(LoraRun(model=model, **places, style=style, epochs=8, rate=0.01))
    assert all("vis" not in name for name in load_file(out / "adapter_model.safetensors"))
    runtime, episode = TorchRuntime(Source.named(model)), next(read_folder(recorded))
    before = loss_on(runtime, episode)
    runtime.network.load_adapter(str(out))
    assert loss_on(runtime, episode) < before - 0.3


def test_the_result_exports_like_any_checkpoint(recorded, checkpoint, tmp_path):
    given = training_set(recorded, checkpoint("smolvlm"), tmp_path)
    learned = Lora(lora_epochs=2, lora_rank=4, lora_rate=0.01).train(given)
    assert {path.suffix for path in (tmp_path / finetuned.MODEL).iterdir()} == {
        ".json",
        ".safetensors",
    }
    taught = Manifest(folder=tmp_path, method="lora", cameras=["front"], **asdict(learned))
    judge = finetuned.load(taught, given.settings)
    assert judge.name.endswith("with a LoRA on cpu int8")
    ours, base = (
        next(runtime.generate(tiny_models.CHAT, 1, Stop())).alternatives
        for runtime in (judge.runtime, load_runtime(given.settings))
    )
    assert ours != base


def test_two_processes_share_the_work(recorded, checkpoint, tmp_path):
    places = {"episodes": str(recorded), "out": str(tmp_path / "out"), "cache": str(tmp_path)}
    job = json.dumps(asdict(LoraRun(model=str(checkpoint("smolvlm")), **places, threads=1)))
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = str(spare.getsockname()[1])
    shared = {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": "lo", "WORLD_SIZE": "2"}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", trainer.__name__, job],
            env={**os.environ, **shared, "RANK": rank, "LOCAL_RANK": rank},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    ]
    try:
        logs = [process.communicate(timeout=300)[1] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert "6/6" in logs[0], logs  # Each takes one of the two pairs, for three epochs.
    assert (tmp_path / "out" / "adapter_model.safetensors").exists()


def test_features_cut_by_a_power_loss_are_made_again(recorded, checkpoint, tmp_path):
    source, episode = Source.named(str(checkpoint("smolvlm"))), next(read_folder(recorded))
    job = LoraRun(model="", episodes="", out="", cache=str(tmp_path))
    runtime, tower = TorchRuntime(source), ExportedTower(source, job)
    whole = example(runtime, episode, think=False, tower=tower).inputs["inputs_embeds"]
    start, end = (tmp_path / "features").rglob("*.npy")
    start.write_bytes(b"")
    end.write_bytes(end.read_bytes()[:200])
    again = example(runtime, episode, think=False, tower=tower).inputs["inputs_embeds"]
    assert torch.equal(again, whole)


def test_an_old_pytorch_is_named(monkeypatch):
    monkeypatch.delattr(torch.optim, "Muon")
    with pytest.raises(SetupError, match=r"needs PyTorch 2\.9"):
        trainer.run(LoraRun(model="", episodes="", out="", cache=""))


def test_what_lora_cannot_learn_from_is_refused(recorded, tmp_path):
    with pytest.raises(InputError, match="needs 'reasoning' in at least half"):
        Lora(lora_style="dropout").train(training_set(recorded, tmp_path, tmp_path))
    with pytest.raises(InputError, match="unset prompt, crop"):
        Lora().train(training_set(recorded, tmp_path, tmp_path, crop="change"))
