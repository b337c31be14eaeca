"""A Gymnasium environment whose reward and termination come from a taught judge."""

import os
import uuid
from collections.abc import Callable, Collection
from functools import cache
from typing import Any, Final

import gymnasium

from guardian_ros.api import Frames, Guardian, Watching
from guardian_ros.api.watching import Signals
from guardian_ros.core.errors import InputError, SetupError
from guardian_ros.core.feed import DONE, checked_stops
from guardian_ros.core.progress import Progress
from guardian_ros.core.question import check_text
from guardian_ros.core.verdict import Fault, Verdict
from guardian_ros.judges.watch.watch import CANNOT_WATCH

REWARDS: Final = ("success", "progress")


class GuardianReward(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Ends an episode when it looks done. However it ends, it is verified, and a PASS earns 1.

    `info["guardian"]` holds `progress`, `done`, `warning`, `fault`, `reasoning`, `outcome` and
    `env_reward`, and `info["is_success"]` is whether it passed.

    Args:
        judge: A taught judge's folder, or a `Guardian` to share, which is then not closed.
        frames: Gives an observation's frames. By default the environment is rendered.
        signals: Gives an observation's readings, named as in the demonstrations.
        fps: Steps in a second of the robot's time. By default, `metadata["render_fps"]`.
        reward: With `progress`, each step also earns the change in progress.
        stop_on: `done` terminates an episode, and any warning that is listed truncates it.
        options: Settings by name, for a judge that is given as a folder.

    Raises:
        GuardianError: An argument is wrong, or the judge cannot be loaded or cannot watch.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        judge: Guardian | str | os.PathLike[str],
        subtask: str,
        *,
        frames: Callable[[Any], Frames] | None = None,
        signals: Callable[[Any], Signals] | None = None,
        fps: float | None = None,
        reward: str = "success",
        stop_on: Collection[str] = (DONE,),
        **options: Any,
    ) -> None:
        how = {"frames": frames, "signals": signals, "fps": fps, "reward": reward} | options
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, judge=judge, subtask=subtask, stop_on=stop_on, **how
        )
        gymnasium.Wrapper.__init__(self, env)
        check_text("", subtask)
        self._fps = (env.metadata.get("render_fps") if fps is None else fps) or 0
        if not 0 < self._fps < float("inf"):
            raise InputError("Give 'fps': how many steps make a second of the robot's time.")
        if reward not in REWARDS:
            raise InputError(f"'reward' must be {' or '.join(REWARDS)}, not '{reward}'.")
        if frames is None and env.render_mode != "rgb_array":
            raise InputError("Make the environment with render_mode='rgb_array', or give 'frames'.")
        self._shared = isinstance(judge, Guardian)
        if self._shared and options:
            raise InputError(f"Give {', '.join(options)} to the Guardian, which is loaded already.")
        self._subtask, self._stop_on = subtask, checked_stops(stop_on)
        self._frames = frames or self._render
        self._signals = signals or (lambda _: {})
        self._dense = reward == "progress"
        self._guardian = judge if isinstance(judge, Guardian) else Guardian(judge=judge, **options)
        self._watch: Watching | None = None
        self._steps, self._share = 0, 0.0
        if self._guardian.judge.watcher is None:
            self._close_own()
            raise SetupError(CANNOT_WATCH)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._steps, self._share = 0, 0.0
        self._watch = self._guardian.watch(
            self._subtask,
            self._frames(observation),
            signals=self._signals(observation),
            episode_id=uuid.uuid4().hex,
            stop_on=self._stop_on,
        )
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Raises `SetupError` if the judge was not taught to watch this subtask."""
        if (watch := self._watch) is None:
            raise gymnasium.error.ResetNeeded("Call reset() to begin an episode.")
        observation, env_reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        frames = cache(lambda: self._frames(observation))
        progress = watch.step(
            frames, time_s=self._steps / self._fps, signals=self._signals(observation)
        )
        if progress.fault == Fault.NO_JUDGE:
            raise SetupError(progress.reasoning)
        before = self._share
        self._share = before if progress.share is None else float(progress.share)
        if cause := watch.cause:
            terminated, truncated = terminated or cause.done, truncated or not cause.done
        verdict = None
        if terminated or truncated:
            verdict, self._watch = watch.verify(frames()), None
        passed = bool(verdict)
        found = self._report(progress, verdict) | {"env_reward": float(env_reward)}
        return (
            observation,
            passed + (self._share - before if self._dense else 0.0),
            bool(terminated),
            bool(truncated),
            info | {"guardian": found, "is_success": passed},
        )

    def close(self) -> None:
        self._close_own()
        super().close()

    def _render(self, _: object) -> Any:
        return self.env.render()

    def _close_own(self) -> None:
        if not self._shared:
            self._guardian.close()

    def _report(self, progress: Progress, verdict: Verdict | None) -> dict[str, Any]:
        """Plain values of fixed types, which vector environments can stack."""
        last = progress if verdict is None else verdict
        return {
            "progress": self._share,
            "done": bool(progress.done),
            "warning": progress.warning,
            "fault": last.fault,
            "reasoning": last.reasoning,
            "outcome": "" if verdict is None else str(verdict.outcome.value),
        }
