"""The node's counts and health, for Prometheus."""

from collections.abc import Mapping
from typing import Final

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, start_http_server

from guardian_ros.core.errors import SetupError
from guardian_ros.core.request import DEMONSTRATION
from guardian_ros.core.settings import Settings
from guardian_ros.verifier.events import Concluded, Events

MAX_STEPS: Final = 100
"""Any more are counted as `other`, since each is a set of series."""

_STALLS_S: Final = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    """Serves until it is closed.

    Raises:
        SetupError: The address cannot be had.
    """

    def __init__(self, settings: Settings, events: Events) -> None:
        registry = CollectorRegistry()
        self._steps: set[str] = set()
        self._verdicts = Counter(
            "guardian_verdicts", "Final verdicts.", ["step", "outcome", "cause"], registry=registry
        )
        self._stalls = Histogram(
            "guardian_stall_seconds",
            "From a step's end to its verdict.",
            buckets=_STALLS_S,
            registry=registry,
        )
        self._health = Gauge(
            "guardian_health", "0 is well, 1 a warning and 2 a fault.", ["part"], registry=registry
        )
        self._used = Gauge("guardian_quota_used_ratio", "Of record_quota_mb.", registry=registry)
        self._judge = Info("guardian_judge", "The judge that decides.", registry=registry)
        host, port = settings.metrics_host, settings.metrics_port
        try:
            self._server, _ = start_http_server(port, host, registry)
        except (OSError, UnicodeError) as error:
            raise SetupError(
                f"Cannot serve on metrics_host {host}, metrics_port {port}: {error}"
            ) from error
        events.listen(Concluded, self._count)

    def note_health(self, judge: str, levels: Mapping[str, int], quota_used: float) -> None:
        self._judge.info({"name": judge})
        self._used.set(quota_used)
        for part, level in levels.items():
            self._health.labels(part).set(level)

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _count(self, event: Concluded) -> None:
        verdict = event.report.verdict
        if verdict.episode_id.startswith(DEMONSTRATION):
            return
        step = verdict.subtask[:200].encode(errors="replace").decode() or verdict.kind.value
        if len(self._steps) < MAX_STEPS:
            self._steps.add(step)
        step = step if step in self._steps else "other"
        self._verdicts.labels(step, verdict.outcome, verdict.category or verdict.fault).inc()
        self._stalls.observe(verdict.latency_s)
