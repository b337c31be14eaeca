import json
import queue

from damage import scene
from fakes import FAIL, ScriptedJudge

from guardian_ros.core.request import Request
from guardian_ros.core.settings import Camera, Settings
from guardian_ros.diagnose.taxonomy import Taxonomy
from guardian_ros.episodes import read_folder
from guardian_ros.outputs.diagnoser import Diagnosed, Diagnoser
from guardian_ros.outputs.painter import Painted, Painter
from guardian_ros.outputs.recorder import Recorder
from guardian_ros.sensing.stamps import Encoded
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
