import json

import pytest
from footage import write_episodes

from guardian_ros.episodes import read_folder
from guardian_ros.evaluate.controls import start_twice
from guardian_ros.judges.base import Wrapper
from guardian_ros.research.audit.log_study import noted


class Borrowed(Wrapper):
    def close(self):
        """Other tests still need the model."""


def test_the_models_own_answers_are_what_is_scored_and_audited(guardian, tmp_path, real_judge):
    folder = write_episodes(
        tmp_path / "in", [(True, 20, 230, {"instruction": "turn on the light"})]
    )
    words = (folder, "--timeout-s", 600)
    found = guardian("evaluate", *words, "--out", "out", judge=Borrowed(real_judge))
    row = json.loads((tmp_path / "out/verdicts.jsonl").read_text())
    question = next(read_folder(folder)).question()
    own, control = (real_judge.decide(q, 600) for q in (question, start_twice(question)))
    assert (found["judge"], found["unknown_rate"]) == (real_judge.name, 0)
    assert row["p_success"] == pytest.approx(own.p_success, abs=0.01)
    assert row["control_p_success"] == pytest.approx(control.p_success, abs=0.01)

    audited = guardian("audit", *words, judge=Borrowed(real_judge))
    assert (audited["forward"]["verdicts"][own.outcome], audited["faults"]) == (1, {})
    logged = noted(real_judge, "Execution log: [controller: the step has failed]")
    assert logged.fingerprint != real_judge.fingerprint
    assert logged.decide(question, 600).p_success != pytest.approx(own.p_success, abs=1e-3)
