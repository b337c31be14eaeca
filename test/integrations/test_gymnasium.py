"""The wrapper, with the real Gymnasium and a taught judge."""

import subprocess
import sys
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
import table
from fakes import FAIL, ScriptedJudge
from gymnasium.utils.env_checker import check_env
from watchers import DONE, watching

from guardian_ros import Guardian, GuardianError, SetupError
from guardian_ros.integrations.gymnasium import GuardianReward


class Table(gymnasium.Env):
    """Action 1 moves the drawn robot on, and 0 leaves it. It does not know when it is done."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 5}
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Discrete(16)
    frames = table.run(20).views[0].frames

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return self.place, {}

    def step(self, action):
        self.place = min(self.place + int(action), 15)
        return self.place, -1.0, False, False, {}

    def render(self):
        return self.frames[self.place].read().copy()


gymnasium.register("Table-v0", Table)


def made(steps=30):
    return gymnasium.make("Table-v0", max_episode_steps=steps, render_mode="rgb_array")


def episode(env, moves):
    env.reset(seed=0)
    rewards, terminated, truncated = [], False, False
    while not (terminated or truncated):
        _, reward, terminated, truncated, info = env.step(int(len(rewards) < moves))
        rewards.append(reward)
    return rewards, terminated, truncated, info


@pytest.fixture(scope="module")
def guardian(watching_judge):
    with Guardian(judge=watching_judge, runtime="cpu", threads=1) as guardian:
        yield guardian


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
def test_it_passes_the_environment_checker(watching_judge):
    env = GuardianReward(made(), watching_judge, table.PUT, reward="progress", threads=1)
    check_env(env)
    env.close()


def test_a_success_terminates_with_a_reward_of_one(guardian):
    env = GuardianReward(made(), guardian, table.PUT)
    rewards, terminated, truncated, info = episode(env, 99)
    assert (rewards, terminated, truncated) == ([0] * 12 + [1], True, False)
    assert (info["is_success"], info["guardian"]["env_reward"]) == (True, -1)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_stall_that_is_listed_truncates_with_the_progress_made(guardian):
    env = GuardianReward(made(), guardian, table.PUT, reward="progress", stop_on=["stalled"])
    rewards, terminated, truncated, info = episode(env, 6)
    assert (terminated, truncated, info["guardian"]["warning"]) == (False, True, "stalled")
    assert sum(rewards) == pytest.approx(0.4, abs=0.1)
    assert (len(rewards) < 30, info["guardian"]["outcome"]) == (True, "fail")


def test_done_earns_nothing_unless_the_verdict_agrees():
    doubter = Guardian(judge=watching(lambda *_: DONE, lambda *_: FAIL))
    assert episode(GuardianReward(made(), doubter, "put"), 9)[:2] == ([0, 0], True)


def test_vector_environments_share_a_judge_and_verify_at_the_time_limit(guardian):
    def make():
        env = GuardianReward(made(2), guardian, table.PUT, signals=lambda place: {"place": place})
        return gymnasium.wrappers.RecordEpisodeStatistics(env)

    envs = gymnasium.vector.SyncVectorEnv([make, make])
    assert envs.envs[0].spec.additional_wrappers[0].kwargs["judge"] is guardian
    envs.reset(seed=0)
    infos = [envs.step(np.array([0, 1]))[-1] for _ in range(4)]
    assert infos[1]["guardian"]["outcome"].tolist() == ["fail", "fail"]
    assert infos[3]["guardian"]["outcome"].tolist() == ["", ""]


def test_mistakes_are_named(guardian):
    for env, how, words in (
        (made(), {"fps": 0}, "fps"),
        (made(), {"reward": "dense"}, "success or progress"),
        (made(), {"watch_hz": 2}, "loaded already"),
        (made(), {"judge": Guardian(judge=ScriptedJudge())}, "guardian teach --demos"),
        (Table(), {}, "render_mode"),
    ):
        with pytest.raises(GuardianError, match=words):
            GuardianReward(env, **{"judge": guardian, "subtask": table.PUT} | how)
    with pytest.raises(SetupError, match=table.PUT):
        episode(GuardianReward(made(), guardian, "put the block on the shelf"), 1)


def test_the_api_imports_none_of_these_libraries():
    script = "import sys, guardian_ros.api, guardian_ros.integrations; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    assert not {"gymnasium", "lerobot", "py_trees", "torch"} & set(loaded.split())
