"""`diagnose`, `collect-clips` and `evaluate-clips`, with real judges."""

import json

from damage import darken, film, scene, spoilt

from guardian_ros.core.settings import Settings
from guardian_ros.research.diagnose.clip import Clip
from guardian_ros.research.diagnose.examiner import Examiner
from guardian_ros.research.diagnose.pipeline import Case
from guardian_ros.research.diagnose.taxonomy import Taxonomy

FRAMES = [scene(0, 2 * n) for n in range(30)]
MARKUP = "</title><script>alert(1)</script>{{ 7 * 7 }}"


def test_the_report_holds_the_clip_and_keeps_text_as_text(guardian, tmp_path):
    video = film(tmp_path / "a.mp4", spoilt(FRAMES, darken, 10, 20))
    found = guardian("diagnose", video, "--instruction", MARKUP, "--pixels-only", status=1)
    assert (found["version"], found["events"][0]["type"]) == (1, "low_visibility")
    page = (tmp_path / "guardian-diagnosis.html").read_text()
    assert "data:video/mp4;base64," in page
    assert "<script>alert" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt;{{ 7 * 7 }}" in page


def test_an_empty_video_is_refused_before_a_model_loads(guardian, tmp_path):
    (tmp_path / "a.mp4").touch()
    found = guardian("diagnose", "a.mp4", "--instruction", "push", "--model", "none", status=2)
    assert "a.mp4" in found["error"]


def test_broken_references_are_skipped_and_the_rest_are_scored(guardian, tmp_path):
    film(tmp_path / "a.mp4", spoilt(FRAMES, darken, 10, 20))
    dark = {"type": "Low visibility", "start_s": 1, "end_s": "2"}
    row = {"instruction": "push", "video": "a.mp4", "events": [dark]}
    rows = [row, row | {"video": "gone.mp4"}, row | {"events": [dark | {"type": "dark"}]}]
    text = "\r\n\r\n".join(map(json.dumps, rows))
    (tmp_path / "clips.jsonl").write_bytes(text.encode("utf-8-sig"))
    found = guardian("evaluate-clips", tmp_path, "--pixels-only")
    assert (found["skipped"], found["diagnose"]["f1"]) == (2, 1)


def test_the_cells_judge_finds_the_simulators_events(guardian):
    assert guardian("collect-clips", "--out", "clips", "--clips", 3, "--seed", 2)["clean"] == 1
    found = guardian("evaluate-clips", "clips", "--judge", "cell", "--no-baseline")["diagnose"]
    assert found["true"] >= 2
    assert (found["any_type_f1"], found["clean_accuracy"]) == (1, 1)
    assert found["temporal_iou"] > 0.7


def test_a_real_model_answers_the_closed_questions(real_judge, tmp_path):
    videos = {"front": film(tmp_path / "a.mp4", FRAMES[:18])}
    clip = Clip.of_videos(videos, "push the block", (), Settings())
    found = Case(clip, Taxonomy.load()).diagnose(Examiner(real_judge, Settings(timeout_s=600)))
    assert (found.not_examined, list(found.scene)) == ((), ["block"])
    assert 3 <= found.questions <= found.budget
