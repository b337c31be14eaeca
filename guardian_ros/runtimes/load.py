"""Builds the runtime that the settings describe."""

import logging

from guardian_ros.core.cache import cache_root
from guardian_ros.core.errors import InputError, SetupError, needing
from guardian_ros.core.settings import Settings
from guardian_ros.core.stop import deadline
from guardian_ros.runtimes.auto import choose_model
from guardian_ros.runtimes.base import Runtime
from guardian_ros.runtimes.gpu import Gpu, find_gpu
from guardian_ros.runtimes.source import Source

_PROBE_TIMEOUT_S = 180.0  # A server may load its model on the first request.

_log = logging.getLogger(__name__)


def load_runtime(settings: Settings) -> Runtime:
    """A named runtime loads or fails. `auto` may fall back, and its `engine` then says so."""
    runtime = settings.runtime
    if runtime == "server" or (runtime == "auto" and settings.server_url):
        return _server(settings)
    if runtime != "auto":
        return _local(settings, runtime)
    failed: dict[str, str] = {}
    for device in ("tensorrt", "cuda") if find_gpu() and settings.precision != "int8" else ():
        try:
            loaded = _local(settings, device)
            break
        except SetupError as error:
            failed[device] = f"Runtime {device} is not usable. {error}"
            _log.warning("%s", failed[device])
    else:
        loaded = _local(settings, "cpu")
    if failed:
        loaded.engine += f" (fell back from {' and '.join(failed)})"
        loaded.fallbacks = tuple(failed.values())
    return loaded


def source_for(settings: Settings, gpu: Gpu | None) -> Source:
    """The model that the settings mean, if it is to run on `gpu` or else on the CPU."""
    if settings.model.strip().lower() != "auto":
        return Source.named(settings.model)
    choice = choose_model(gpu, settings.runtime)
    _log.info("model auto is %s: %s.", choice.model, choice.why)
    return Source(choice.model)


def precision_for(settings: Settings, *, gpu: bool) -> str:
    return settings.precision if settings.precision != "auto" else "fp16" if gpu else "int8"


def _server(settings: Settings) -> Runtime:
    from guardian_ros.runtimes.server import ServerRuntime
    from guardian_ros.runtimes.server.probe import probe

    runtime = ServerRuntime(settings)
    if settings.check_server:
        images = (3 if settings.reference_from else 2) * max(1, len(settings.cameras))
        _log.info("Checking %s on the %s.", runtime.model, runtime.engine)
        try:
            with deadline(_PROBE_TIMEOUT_S) as stop:
                scored = probe(runtime, images, runtime.owner, stop)
        except BaseException:
            runtime.close()
            raise
        runtime.checked = f"The server saw {images} images in order. {runtime.dialect}".strip()
        if not scored:
            _log.warning("The server gives no logprobs, so verdicts will have no probability.")
    return runtime


def _local(settings: Settings, device: str) -> Runtime:
    gpu = None if device == "cpu" else find_gpu()
    with needing(device if device in ("cpu", "torch") else "gpu"):
        if device == "torch":
            from guardian_ros.runtimes.torch_runtime import TorchRuntime, has_cuda

            source = source_for(settings, gpu if has_cuda() else None)
            return TorchRuntime(source, settings.precision, settings.threads)
        from guardian_ros.runtimes.export.folder import Export, is_export
        from guardian_ros.runtimes.export.store import cached_export
        from guardian_ros.runtimes.onnx_runtime import OnnxRuntime, check_device
    precision = precision_for(settings, gpu=device != "cpu")
    check_device(device, precision)  # Before a download of many gigabytes.
    source = source_for(settings, gpu)
    if source.folder and is_export(source.folder):
        export = Export.open(source.folder)
        if settings.precision not in ("auto", export.precision):
            raise InputError(f"{source.folder} is {export.precision}, not {settings.precision}.")
    else:
        export = cached_export(source, precision, cache_root(settings))
    _log.info("Loading %s on %s.", export.model, device)
    return OnnxRuntime(export, device, cache_root(settings), settings.threads)
