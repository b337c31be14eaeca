import gc
import shutil
import weakref

import numpy as np
import table

from guardian_ros import Settings
from guardian_ros.judges.goal import shelf, storage
from guardian_ros.judges.goal.seeing.patches import Patches
from guardian_ros.judges.load import load_judge
from guardian_ros.judges.watch.playback import moments, play_back


def test_each_of_many_comes_back_whole_and_few_stay_in_memory():
    many, rows = shelf.Shelf(), np.zeros((3, 2), np.float32)
    for number in range(100):
        many.add(str(number), Patches(rows + number, rows, np.ones(3, bool)))
    assert [many[key].values.max() for key in many] == [*range(100)]
    alive = [weakref.ref(learned) for learned in many.values()]
    gc.collect()
    assert sum(ref() is not None for ref in alive) == 2 * shelf.HELD


def test_a_task_that_was_put_away_outlasts_its_folder(watching_judge, tmp_path, monkeypatch):
    unpacked, run, reads = storage.unpacked, table.run(20), []
    monkeypatch.setattr(storage, "unpacked", lambda data: reads.append(1) or unpacked(data))
    monkeypatch.setattr(shelf.Shelf, "__len__", lambda _: shelf.HELD)
    settings = Settings(judge=str(shutil.copytree(watching_judge, tmp_path / "judge")), threads=1)
    judge = load_judge(settings)
    shutil.rmtree(settings.judge)
    assert judge.decide(run, 60).passed
    assert judge.decide(table.attempt(20, end="beside"), 60).outcome == "fail"
    *_, (_, last) = play_back(judge, table.PUT, moments(run.timeline, 5), settings)
    assert (last.done, len(reads)) == (True, 2)
