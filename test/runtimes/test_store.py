"""The cache of exports stays usable, whatever happens to one."""

import errno
import json
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from tiny_models import CHAT

from guardian_ros import Guardian, InputError, Settings, SetupError
from guardian_ros.cli.main import main
from guardian_ros.core.stop import Stop
from guardian_ros.runtimes.export import build
from guardian_ros.runtimes.export.folder import MANIFEST, Export
from guardian_ros.runtimes.export.store import cached_export, export_to
from guardian_ros.runtimes.load import load_runtime
from guardian_ros.runtimes.source import Source


@pytest.fixture
def source(checkpoint):
    return Source.named(str(checkpoint("qwen3_vl")))


def folders(cache):
    return [path.name for path in (cache / "exports").iterdir() if path.is_dir()]


def exporting(source, cache, before=""):
    code = (
        "import logging, os, sys; from pathlib import Path; logging.basicConfig(level='INFO')\n"
        "from guardian_ros.runtimes.export import build, store\n"
        f"{before}\n"
        "store.cached_export(store.Source.named(sys.argv[1]), 'fp16', Path(sys.argv[2]))"
    )
    command = [sys.executable, "-c", code, source.folder, cache]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def test_two_at_once_export_once(source, tmp_path):
    both = [exporting(source, tmp_path) for _ in range(2)]
    logs = [process.communicate(timeout=120)[1] for process in both]
    assert [process.returncode for process in both] == [0, 0]
    assert sum("This happens once" in log for log in logs) == 1


def test_a_killed_export_leaves_nothing_that_counts(source, tmp_path):
    killed = exporting(
        source, tmp_path, "build.write_reference = lambda _: os.kill(os.getpid(), 9)"
    )
    killed.communicate(timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert all(name.endswith(".partial") for name in folders(tmp_path))
    export = cached_export(source, "fp16", tmp_path)
    assert folders(tmp_path) == [export.folder.name]


def test_a_cut_file_is_exported_again(source, tmp_path):
    export = cached_export(source, "int8", tmp_path)
    (export.folder / "decoder.weights").write_bytes(b"cut")
    with pytest.raises(SetupError, match=r"decoder\.weights is missing or cut short"):
        Export.open(export.folder)
    assert cached_export(source, "int8", tmp_path) == export


def test_a_changed_checkpoint_is_exported_again(source, tmp_path):
    copy = Source.named(str(shutil.copytree(source.folder, tmp_path / "model")))
    first = cached_export(copy, "int8", tmp_path)
    (copy.folder / "chat_template.jinja").write_text("<|im_start|>another")
    assert cached_export(copy, "int8", tmp_path).digest != first.digest


def test_too_little_disk_is_refused_and_a_full_one_cleaned_up(source, tmp_path, monkeypatch):
    def full(export):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(build, "write_reference", full)
        with pytest.raises(SetupError, match=r"No space left.*cache_dir"):
            cached_export(source, "fp16", tmp_path)
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
        with pytest.raises(SetupError, match=r"export needs .* GB.*cache_dir"):
            cached_export(source, "fp16", tmp_path)
    assert folders(tmp_path) == []
    assert cached_export(source, "fp16", tmp_path).precision == "fp16"


def test_memory_that_runs_out_in_an_export_is_named(source, tmp_path, monkeypatch):
    def exhausted(export):
        raise MemoryError

    monkeypatch.setattr(build, "write_reference", exhausted)
    with pytest.raises(SetupError, match="failed: out of memory"):
        cached_export(source, "fp16", tmp_path)


def test_too_little_memory_is_refused(source, tmp_path, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(SetupError, match=r"needs over .* Choose a smaller model"):
        Guardian(model=str(source.folder), runtime="cpu", cache_dir=str(tmp_path))


def test_an_export_runs_elsewhere_without_its_checkpoint(source, tmp_path, capsys):
    def reply(model):
        runtime = load_runtime(Settings(model=str(model), runtime="cpu"))
        return [token.text for token in runtime.generate(CHAT, 5, Stop())]

    copy = shutil.copytree(source.folder, tmp_path / "checkpoint")
    out = tmp_path / "my export"
    assert main(["export", f"--model={copy}", "--runtime=tensorrt", f"--out={out}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["precision"] == "fp16"
    here = reply(out)
    shutil.rmtree(copy)
    assert reply(out.rename(tmp_path / "robot")) == here


def test_an_export_replaces_only_an_export_and_only_when_told(source, tmp_path):
    out = tmp_path / "out"
    export_to(source, "int8", out)
    with pytest.raises(InputError, match="--force"):
        export_to(source, "fp16", out)
    assert export_to(source, "fp16", out, force=True).precision == "fp16"
    (out / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        export_to(source, "int8", out, force=True)
    assert (out / "notes.txt").read_text() == "mine"


def test_a_newer_format_asks_for_an_upgrade(source, tmp_path):
    manifest = export_to(source, "int8", tmp_path / "out").folder / MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 2}))
    with pytest.raises(SetupError, match=r"format 2.*Upgrade"):
        Export.open(manifest.parent)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("smolvm", "Did you mean 'smolvlm'"),
        ("/no/such", "no preset, folder"),
        ("x" * 5000, "no preset"),
    ],
    ids=["misspelt", "absent", "long"],
)
def test_a_wrong_model_is_named(model, message):
    with pytest.raises(InputError, match=message):
        Source.named(model)
