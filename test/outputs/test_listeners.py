import json
import queue

from damage import scene
from fakes import FAIL, ScriptedJudge

from guardian_ros.core.request import Report, Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.core.timeline import Signal, Timeline
from guardian_ros.diagnose.taxonomy import Taxonomy
from guardian_ros.episodes import read_folder
from guardian_ros.outputs.diagnoser import Diagnosed, Diagnoser
from guardian_ros.outputs.painter import Painted, Painter
from guardian_ros.outputs.recorder import Recorder
from guardian_ros.sensing.stamps import Encoded
from guardian_ros.verifier.events import Concluded, Events
from guardian_ros.verifier.threads import LiveVerifier


def test_a_failure_is_recorded_diagnosed_and_drawn_without_ros(tmp_path):
    settings = Settings(cameras=(Camera("front"),), max_frame_age_s=60, record_dir=str(tmp_path))
    painted, diagnosed = queue.SimpleQueue(), queue.SimpleQueue()
    with LiveVerifier(settings, ScriptedJudge(lambda *_: FAIL)) as live:
        parts = [Recorder(settings, live.events), Painter(settings, live.events)]
        parts.append(Diagnoser(live, Taxonomy.load()))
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
