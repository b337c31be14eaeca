import itertools
from dataclasses import asdict

import numpy as np
import pytest
from safetensors.numpy import load_file

from guardian_ros import InputError, Settings
from guardian_ros.bench.scenes import Scenes
from guardian_ros.core.question import Question
from guardian_ros.episodes import EpisodeWriter, read_folder
from guardian_ros.judges.manifest import Manifest
from guardian_ros.research.failsense import head, method
from guardian_ros.research.failsense import judge as failsense
from guardian_ros.teach.methods.trained.method import TrainingSet


def test_the_vote_is_one_a_head_and_two_for_the_model():
    for *heads, model in itertools.product((0.2, 0.9), repeat=4):
        votes = sum(p > 0.5 for p in heads) + 2 * (model > 0.5)
        assert (failsense.weighted_vote(heads, model) > 0.5) == (votes >= 3)


def test_heads_find_a_few_telling_tokens_and_serve_as_they_trained(tmp_path):
    random, files, labels = np.random.default_rng(0), [], [n % 2 == 0 for n in range(240)]
    for n, label in enumerate(labels):
        states = random.normal(size=(3, random.integers(8, 16), 12))
        states[:, random.integers(8, size=3), 0] += 6 * label
        files.append(tmp_path / f"{n}.npy")
        np.save(files[-1], states.astype(np.float16))
    heads = head.fit_heads(files[:200], labels[:200], tmp_path / "heads", seed=0)
    weights, (layers, padding) = load_file(tmp_path / "heads"), head._batch(files[200:])
    for n, trained in enumerate(heads):
        served = [failsense.head_probability(weights, n, np.load(file)[n]) for file in files[200:]]
        assert served == pytest.approx(trained(layers[n], padding).sigmoid().tolist(), abs=1e-4)
        assert np.mean((np.array(served) > 0.5) == labels[200:]) > 0.9


@pytest.mark.usefixtures("real_judge")
def test_heads_outvote_the_real_model_from_its_own_forward_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(method, "cache_root", lambda settings: tmp_path)
    monkeypatch.setattr(head, "_EPOCHS", 60)
    views, writer = Scenes().question(1).views, EpisodeWriter(tmp_path / "episodes")
    for verb, thing in itertools.product(("lift", "drop"), ("cup", "box")):
        writer.append(verb, Question("", f"{verb} the {thing}", views), success=verb == "lift")
    episodes, settings = list(read_folder(writer.folder)), Settings(model="smolvlm", runtime="cpu")
    learned = method.FailSense().train(
        TrainingSet(episodes=episodes, settings=settings, folder=tmp_path)
    )
    taught = Manifest(folder=tmp_path, method="failsense", cameras=["left"], **asdict(learned))
    judge = failsense.load(taught, settings)
    runs, run = [], judge.runtime.graphs._decoder.run
    monkeypatch.setattr(judge.runtime.graphs._decoder, "run", lambda *a: runs.append(1) or run(*a))
    assert judge.decide(episodes[0].question(), 300).passed
    assert len(runs) == 2  # The prompt, and the token that settles the answer.
    assert judge.decide(episodes[2].question(), 300).outcome == "fail"


def test_a_server_has_no_inner_layers():
    with pytest.raises(InputError, match="cpu, cuda or tensorrt"):
        failsense.stateful_runtime(Settings(server_url="http://127.0.0.1:1/v1"))
