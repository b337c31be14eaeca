import json
import queue
import threading
import weakref

from damage import scene
from fakes import FAIL, ScriptedJudge
from rig import Rig

from guardian_ros.core.progress import Progress
from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.timeline import Signal, Timeline, View
from guardian_ros.episodes import read_folder
from guardian_ros.outputs import background
from guardian_ros.outputs.diagnoser import Diagnosed, Diagnoser, load_diagnosis
from guardian_ros.outputs.painter import Painted, Painter, ProgressPainted
from guardian_ros.outputs.recorder import Recorder
from guardian_ros.sensing.stamps import Encoded
from guardian_ros.verifier.events import Concluded, Events, Progressed
from guardian_ros.verifier.threads import LiveVerifier


def test_a_failure_is_recorded_diagnosed_and_drawn_without_ros(tmp_path):
    settings = Settings(cameras=(Camera("front"),), max_frame_age_s=60, record_dir=str(tmp_path))
    painted, diagnosed = queue.SimpleQueue(), queue.SimpleQueue()
    with LiveVerifier(settings, ScriptedJudge(lambda *_: FAIL)) as live:
        parts = [Recorder(settings, live.events), Painter(settings, live.events)]
        parts.append(Diagnoser(live, load_diagnosis(settings)))
        live.events.listen(Painted, painted.put)
        live.events.listen(Diagnosed, diagnosed.put)
        live.add_frame("front", Encoded.of(scene(0)))
        live.started(Request("a", "grasp the cup"))
        live.finished("a")
        live.add_frame("front", Encoded.of(scene(0, 30)))
        assert painted.get(timeout=60).overlay.shape == (960, 1280, 3)
        assert diagnosed.get(timeout=60).diagnosis.events
    for part in parts:
        part.close()
    (episode,) = read_folder(tmp_path)
    assert json.loads((tmp_path / "diagnoses.jsonl").read_text())["id"] == episode.id


def test_an_attempt_that_lacks_the_cells_cameras_is_kept_but_is_no_episode(tmp_path):
    events, felt = Events(), Timeline(signals=(Signal.of("gripper", [0, 1], [1, 0]),))
    recorder = Recorder(Settings(cameras=(Camera("front"),), record_dir=str(tmp_path)), events)
    events.emit(Concluded(Report(Request("a", "grasp").verdict(FAIL), felt)))
    recorder.close()
    assert [path.name for path in tmp_path.glob("*.jsonl")] == ["unjudged.jsonl"]


def test_a_recording_keeps_the_frames_in_between_on_one_clock(tmp_path):
    rig = Rig([Camera("front"), Camera("side")], record_dir=str(tmp_path))
    recorder = Recorder(rig.settings, rig.events)
    rig.start()
    for level in range(110, 210, 10):
        rig.scene[:] = level
        rig.run(0.4)
    rig.ask()
    rig.run(0.1)
    rig.say(FAIL)
    recorder.close()
    (episode,) = read_folder(tmp_path)
    for view in episode.views:
        assert len(view.frames) >= 20
        assert [round(view.at(s).mean(), -1) for s in (0, 0.9, 2.1, 4.2)] == [100, 120, 150, 200]


def test_progress_is_drawn_but_leaves_a_verdict_time_to_be_read():
    events, drawn = Events(), queue.SimpleQueue()
    painter = Painter(Settings(), events)
    events.listen(ProgressPainted, drawn.put)
    events.listen(Painted, drawn.put)
    running = Progressed(Progress(share=0.5), 0, (View("front", scene(0)),))
    events.emit(running)
    bar = drawn.get(timeout=60).overlay[150]
    assert (bar[630] == bar[0]).all()
    assert (bar[650] != bar[0]).any()
    events.emit(Concluded(Report(Request("a", "grasp").verdict(FAIL))))
    events.emit(running)
    painter.close()
    assert drawn.get(timeout=60).verdict.outcome == "fail"
    assert drawn.empty()


def test_background_work_is_bounded_outlives_an_error_and_keeps_no_finished_job():
    worker, done = background.Background("test", 2), []
    began, go, freed = threading.Event(), threading.Event(), threading.Event()
    worker.offer(lambda: (began.set(), go.wait(60)))
    assert began.wait(60)
    jobs = [lambda: 1 / 0, lambda: done.append("second"), lambda: done.append("third")]
    weakref.finalize(jobs[1], freed.set)
    while jobs:
        worker.offer(jobs.pop(0))
    go.set()
    assert freed.wait(60)
    worker.close()
    assert (done, worker.dropped) == (["second"], 1)


def test_closing_drops_the_jobs_behind_one_that_hangs(monkeypatch):
    monkeypatch.setattr(background, "_DRAIN_S", 0.01)
    worker, go, done = background.Background("test", 2), threading.Event(), []
    worker.offer(lambda: go.wait(60))
    worker.offer(lambda: done.append("late"))
    worker.close()
    go.set()
    worker._thread.join(60)
    assert (done, worker._thread.is_alive()) == ([], False)
