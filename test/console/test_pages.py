"""What the console serves from a recording alone."""

import csv
import io
import json
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import jig
import pytest
from drawn_signals import record_presses
from fakes import picture
from fastapi.testclient import TestClient
from PIL import Image

from guardian_ros import InputError
from guardian_ros.cli.main import main
from guardian_ros.console import index
from guardian_ros.console.access import Access
from guardian_ros.console.app import create_app
from guardian_ros.console.console import Console
from guardian_ros.console.lesson import lesson_in
from guardian_ros.console.link import Link, NodeStatus
from guardian_ros.console.trust import shadow_against_live
from guardian_ros.core.verdict import SUBTASK_CATEGORIES
from guardian_ros.episodes import read_folder, retention
from guardian_ros.episodes.label_log import LABELS, Label, add_label, read_labels
from guardian_ros.judges.instructions import Instructions
from guardian_ros.judges.manifest import Manifest
from guardian_ros.judges.unchanged import CURE

ROOT = Path(__file__).parents[2]
NOON = 1767268800  # Of 1 January 2026, in UTC.
TOKEN = "sixteen-letters-or-more"


class Site(TestClient):
    def __init__(self, folder, access=None, link=None, **more):
        self.console = Console(link or Link(), folder, **more)
        app = create_app(self.console, access or Access("127.0.0.1"))
        super().__init__(app, "http://127.0.0.1:8470")

    def ask(self, path, **values):
        return self.get(f"/api/{path}", params=values).json()

    def tell(self, path, **body):
        return self.post(f"/api/{path}", json=body).json()

    def ids(self, **values):
        return [attempt["id"] for attempt in self.ask("history", **values)["attempts"]]

    def taught(self):
        deadline = time.monotonic() + 300
        while (state := self.ask("state")["teaching"])["state"] == "running":
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return state


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "recording").mkdir()
    for n in range(3):
        Image.fromarray(picture(n)).save(tmp_path / f"recording/{n}.png")
    return tmp_path / "recording"


def add(folder, second, outcome="pass", task="lift the cup", row=(), file="episodes", **verdict):
    name = f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime(NOON + second))}-0"
    said = {"outcome": outcome, "judge": "goal 0123abcd", "subtask": task, **verdict}
    fields = {"id": name, "instruction": task, "views": {"top": ["0.png", "1.png"]}}
    with (folder / f"{file}.jsonl").open("a") as index:
        index.write(json.dumps(fields | {"verdict": said} | dict(row)) + "\n")
    return name


def show(folder, seconds, **row):
    fields = {"group": "demonstration-1", "success": True, **row}
    return [add(folder, second, "unknown", row=fields) for second in seconds]


def test_history_is_filtered_by_task_outcome_and_time(folder):
    first, second = add(folder, 0), add(folder, 10, "fail", "Lift cup.")
    third = add(folder, 20, "unknown", "open it", file="unjudged", fault="stale_camera")
    site = Site(folder)
    assert site.ids() == [third, second, first]
    assert site.ids(task="lift the cup") == [second, first]
    assert site.ids(shown="fail") == site.ids(since=NOON + 5, until=NOON + 15) == [second]
    site.tell("label", id=first, success=False)
    assert site.ids(shown="wrong") == [first]
    assert "cannot be labelled" in site.tell("label", id=third, success=True)["error"]
    assert site.ask("attempt", id=third)["verdict"]["fault"] == "stale_camera"


def test_only_the_random_sample_corrects_the_success_rate(folder):
    for second in range(200):
        failed = second % 4 == 0
        add(folder, second, "fail" if failed else "pass", advice="retry" if failed else "continue")
    show(folder, [300])
    add(folder, 301, "unknown", file="unjudged", fault="aborted")
    site = Site(folder)
    [before] = site.ask("rates")["rates"]
    names = ("episodes", "success_rate", "retry_rate", "unknown_rate")
    assert [before[name] for name in names] == [200, 0.75, 0.25, 0]
    assert before["retry_rate_interval"] == pytest.approx([0.1916, 0.3160], abs=1e-3)
    for name in site.ask("review")["ids"][:20]:
        site.tell("label", id=name, success=False)
    assert site.ask("rates")["rates"] == [before]
    sample = site.ask("review", queue="sample")["ids"]
    assert 25 < len(sample) < 55
    for name in sample:
        site.tell("label", id=name, success=False)
    [after] = site.ask("rates")["rates"]
    assert (after["success_rate"], after["success_rate_basis"]) == (0, "corrected")


def test_one_label_moves_the_rate_by_little_and_all_tasks_agree(folder):
    for second in range(300):
        add(folder, second, "pass" if second % 4 else "fail", f"task {second % 3}")
    site = Site(folder)
    before, sample = site.ask("rates")["rates"], site.ask("review", queue="sample")["ids"]
    passed = [name for name in sample if site.ask("attempt", id=name)["outcome"] == "pass"]
    site.tell("label", id=passed[0], success=False, picked=True)
    assert site.ask("rates")["rates"] == before
    assert passed[0] in site.ask("review", queue="sample")["ids"]
    site.tell("label", id=passed[0], success=False)
    assert all(0.7 < one["success_rate"] <= 0.75 for one in site.ask("rates")["rates"])
    for name in sample[:10]:
        site.tell("label", id=name, success=True)
    every, *tasks = (one["success_rate"] for one in site.ask("rates")["rates"])
    assert every == pytest.approx(sum(tasks) / 3)


def test_history_is_searched_by_the_planners_ids_and_exported(folder):
    first = add(folder, 0, task="=cmd()", attempt_id="Pick-7", episode_id="job_1")
    second, site = add(folder, 1, attempt_id="pick-8", episode_id="jobs1"), Site(folder)
    assert site.ids(search=" pick-7") == site.ids(search="job_") == [first]
    site.tell("label", id=second, success=False, category="no_progress", labeller="Zoë")
    assert (site.ids(shown="failed"), site.ids(shown="worked")) == ([second], [])
    text = site.get("/api/history.csv").content.decode("utf-8-sig")
    rows = [
        (r["instruction"], r["success"], r["labeller"]) for r in csv.DictReader(io.StringIO(text))
    ]
    assert rows == [("'=cmd()", "", ""), ("lift the cup", "0", "Zoë")]


def test_two_windows_get_different_attempts(folder):
    for second in range(9):
        add(folder, second)
    site = Site(folder)
    first, second, again = (site.ask("review", window=name, count=2)["ids"] for name in "aba")
    assert (len({*first, *second}), again) == (4, first)


def test_a_demonstration_that_is_removed_leaves_the_gallery_and_is_not_reviewed(folder):
    kept, removed = show(folder, [0, 1], success=None)
    site = Site(folder)
    site.tell("label", id=removed, success=None)
    assert site.ids(shown="demonstration") == site.ask("review")["ids"] == [kept]


def test_the_least_certain_come_first(folder):
    chances = {add(folder, n, p_success=1 - n / 100): 1 - n / 100 for n in range(1, 40)}
    chances |= {add(folder, n, "unknown"): 0.5 for n in range(40, 45)}
    found = [chances[name] for name in Site(folder).ask("review")["ids"]]
    assert found == sorted(found)
    assert found[0] == 0.5 < found[-1]


def test_a_large_models_verdict_is_suggested_and_is_no_label(folder, tmp_path):
    judges = ("gemini-flash on a server", "SmolVLM2-500M on cpu", "the gripper rules")
    names = [add(folder, n, "fail", judge=judge) for n, judge in enumerate(judges)]
    names += [add(folder, 3), add(folder, 4)]
    row = {"source": "", "id": names[4], "outcome": "fail", "digest": "", "success": None}
    row |= {"judge": "qwen3-vl", "judged_category": "wrong_object"}
    (tmp_path / "verdicts.jsonl").write_text(json.dumps(row))
    site = Site(folder, suggestions=tmp_path)
    found = [site.ask("attempt", id=name)["suggestion"] for name in names]
    assert [one and one["judge"] for one in found] == [judges[0], None, None, None, "qwen3-vl"]
    assert site.ask("review")["ids"][0] == names[4]  # The two judges disagree.
    assert {episode.success for episode in read_folder(folder)} == {None}
    assert site.ask("lesson")["tasks"][0]["failures"] == 0
    site.tell("label", id=names[4], success=False, suggested_by="qwen3-vl")
    assert read_labels(folder)[names[4]].suggested_by == "qwen3-vl"


@pytest.mark.parametrize(
    ("judged", "kept"), [("part_on_rim", "part_on_rim"), ("x" * 65, ""), (None, ""), ([], "")]
)
def test_a_suggestion_keeps_a_category_of_the_users_own(folder, tmp_path, judged, kept):
    name = add(folder, 0)
    row = {"source": "", "id": name, "outcome": "fail", "digest": "", "success": None}
    row |= {"judge": "goal 0123abcd", "judged_category": judged}
    (tmp_path / "verdicts.jsonl").write_text(json.dumps(row))
    site = Site(folder, suggestions=tmp_path)
    suggested = site.ask("attempt", id=name)["suggestion"]
    site.tell("label", id=name, success=suggested["success"], category=suggested["category"])
    assert [(e.success, e.category) for e in read_folder(folder)] == [(False, kept)]


def test_two_consoles_label_at_once(folder):
    names = [add(folder, second) for second in range(20)]
    sites = [Site(folder), Site(folder)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: sites[n % 2].tell("label", id=names[n], success=n < 5), range(20)))
    assert [episode.success for episode in read_folder(folder)] == [True] * 5 + [False] * 15
    assert (
        sites[0].ask("review") == sites[1].ask("review") == {"ids": [], "doubtful": 0, "sample": 0}
    )


def test_it_follows_a_recording_that_grows_tears_and_is_moved_away(folder):
    site, first = Site(folder), add(folder, 0)
    with (folder / "episodes.jsonl").open("a") as index:
        index.write('[]\n{"id": "torn')
    assert site.ids() == [first]
    with (folder / "episodes.jsonl").open("a") as index:
        index.write("\n")
    second = add(folder, 1)
    assert (site.ids(), site.ask("history")["broken_lines"]) == ([second, first], 2)
    (folder / "episodes.jsonl").rename(folder / "old")
    newer = [add(folder, second) for second in range(5, 9)]
    assert site.ids() == newer[::-1]


def test_clips_have_every_frame_and_the_last_releases_recording_opens(folder):
    row = {"views": {"top": ["0.png", "1.png", "2.png"]}, "times": [0, 0.5, 2]}
    (folder / "force.csv").write_text("t,z\n" + "".join(f"{n},{n == 777:d}\n" for n in range(999)))
    name, site = add(folder, 0, row=row | {"signals": {"force": "force.csv"}}), Site(folder)
    assert site.ask("attempt", id=name)["views"] == [{"name": "top", "times": [0, 0.5, 2]}]
    assert [777, 1] in site.ask("traces", id=name)["traces"][0]["points"]
    assert "no such frame" in site.ask("frame", id=name, camera="top", number=3)["error"]
    site = Site(ROOT / "test/release/4180b71/recording")
    names = site.ids()
    assert len(names) == 4
    frame = site.get("/api/frame", params={"id": names[0], "camera": "top", "side": 32})
    assert max(Image.open(io.BytesIO(frame.content)).size) == 32


def test_no_file_outside_the_recording_is_served(folder):
    outside = Path(shutil.copy(folder / "0.png", folder.parent))
    (folder / "link.png").symlink_to(outside)
    site = Site(folder)
    for n, path in enumerate(("../0.png", "..\\0.png", str(outside), "link.png")):
        name = add(folder, n, row={"views": {"top": [path, path]}, "signals": {"s": path}})
        assert "outside" in site.ask("frame", id=name, camera="top")["error"]
        assert "outside" in site.ask("traces", id=name)["error"]
    assert site.get("/%2e%2e/app.py").status_code == 404
    assert "has no judge" in site.tell("deploy", name="../recording")["error"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://127.0.0.1:8470", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:8470"}, 200),
        ({"Host": "other.example:8470"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Length": "70000"}, 413),
    ],
)
def test_only_its_own_pages_may_change_anything(folder, headers, status):
    body = {"id": add(folder, 0), "success": True}
    assert Site(folder).post("/api/label", json=body, headers=headers).status_code == status
    assert (folder / LABELS).exists() == (status == 200)


def test_any_other_address_needs_a_token(folder):
    assert [bool(Access(host).token) for host in ("localhost", "::1", "0.0.0.0", "")] == [
        0,
        0,
        1,
        1,
    ]
    assert Access("127.0.0.1", names=["proxy.example"]).token
    with pytest.raises(InputError, match="at least 16"):
        Access("0.0.0.0", "short")
    site = Site(folder, Access("0.0.0.0", TOKEN))  # Nothing is bound: the calls are in-process.
    for path in ("/", "/app.js", "/api/state", "/?token=wröng"):
        assert site.get(path).status_code == 401
    assert site.get("/api/state", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    assert site.get("/", params={"token": TOKEN}).url == "http://127.0.0.1:8470/"
    assert site.get("/api/state").status_code == 200
    assert site.get("/api/state", headers={"Host": "other.example"}).status_code == 403


def test_bad_requests_and_a_full_disk_get_plain_messages(folder):
    name, site = add(folder, 0), Site(folder)
    assert "'page'" in site.ask("history", page="x")["error"]
    assert "no attempt" in site.tell("label", id="absent", success=True)["error"]
    assert "Only a failure" in site.tell("label", id=name, success=True, category="other")["error"]
    assert "No node" in site.tell("demonstration/start", task="lift it")["error"]
    assert "Name the task" in site.tell("demonstration/start", task=" ")["error"]
    assert "nothing to undo" in site.tell("roll_back")["error"]
    assert "too few demonstrations" in site.tell("teach")["error"]
    (folder / LABELS).symlink_to("/dev/full")
    assert "was not saved" in site.tell("label", id=name, success=True)["error"]
    assert site.ask("attempt", id=name)["success"] is None


def test_the_sample_is_never_taught_from(folder):
    for second in range(40):
        add(folder, second, row={"success": True})
    add(folder, 50, task="open it")
    lesson = lesson_in(Site(folder).console.index)
    taught, tested = ([a["id"] for a in part] for part in (lesson.taught, lesson.tested))
    assert (len({*taught, *tested}), len(taught + tested), lesson.left_out) == (40, 40, ["open it"])


def running(judge, recording):
    """A node that has this judge."""
    link, texts = Link(), {"judge": "", "cache_dir": str(recording.parent / "cache")}
    about = {"state": "active", "started": 0, "health": (), "attempt": None, "verdict": None}
    loaded = [str(judge)]
    link.status = lambda: NodeStatus(
        **texts, **about, judge_folder=loaded[-1], record_dir=str(recording)
    )
    link.load_judge = lambda folder: loaded.append(folder) or loaded[-2]
    return link


def test_any_earlier_judge_comes_back_and_no_task_is_lost_unasked(folder):
    site = Site(folder, link=running("", folder))
    for name, tasks in (("1", ["lift it"]), ("2", ["lift it", "open it"])):
        (home := site.console.judges.folder / name / "report").mkdir(parents=True)
        details = {"tasks": {task: task for task in tasks}, "aliases": {}}
        Manifest(folder=home.parent, method="goal", encoder="", cameras=(), details=details).save()
        (home / "console.json").write_text(json.dumps({"version": 1, "title": f"Judge {name}"}))
        assert site.tell("deploy", name=name, by="Ana") is None

    def now():
        return site.ask("judges")["running"]["title"]

    assert "lacks: open it" in site.tell("deploy", name="1")["error"]
    assert [site.tell("roll_back") or now() for _ in range(2)] == ["Judge 1", ""]
    assert "nothing to undo" in site.tell("roll_back")["error"]
    history = site.ask("judges")["history"]
    assert [one["title"] for one in history] == ["", "Judge 1", "Judge 2", "Judge 1", ""]
    assert (site.tell("deploy", name=history[2]["folder"]) or now()) == "Judge 2"
    assert (site.tell("deploy", name="1", losing=["open it"]) or now()) == "Judge 1"
    assert history[2]["by"] == "Ana"


def test_teaching_adds_to_the_running_judge_and_tests_both_on_the_sample(tmp_path):
    folder, old = record_presses(tmp_path / "presses", [True, True, False] * 10), tmp_path / "old"
    assert main(["teach", str(folder), "--instruction=another task", f"--out={old}"]) == 0
    rows = map(json.loads, (folder / "episodes.jsonl").read_text().splitlines())
    rows = [row | {"id": f"n{row['id']}", "verdict": {"outcome": "unknown"}} for row in rows]
    for row in rows:
        add_label(folder, Label(row["id"], row.pop("success")))
    (folder / "episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    site = Site(folder, link=running(old, folder))
    site.tell("teach")
    assert site.taught()["message"] == "The new judge is ready."
    [first], [task] = site.ask("judges")["judges"], site.ask("lesson")["tasks"]
    assert [one["instruction"] for one in first["tasks"]] == ["another task", task["instruction"]]
    assert first["tasks"][1]["demonstrations"] <= task["successes"] < 20

    site = Site(folder, link=running(first["folder"], folder))
    removed = lesson_in(site.console.index).taught[0]["id"]
    site.tell("label", id=removed, success=None)
    site.tell("teach")
    assert site.taught()["state"] == "done"
    new, before = site.ask("judges")["judges"][0]["scores"]
    assert new["right"] == before["right"] >= 0.9 * new["of"]
    assert new["of"] == 59


def test_a_teaching_that_is_cancelled_or_fails_leaves_nothing_behind(folder):
    show(folder, range(5), views={"top": ["0.png", "lost.png"]})
    site = Site(folder)
    site.tell("teach")
    assert "already" in site.tell("teach")["error"]
    site.tell("teach/cancel")
    assert site.taught()["state"] == "cancelled"
    site.tell("teach")
    state = site.taught()
    assert state["state"] == "failed"
    assert "lost.png" in state["message"]
    assert list(site.console.judges.folder.iterdir()) == []


def test_the_command_names_what_is_wrong(folder, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for words, message in (
            ([folder / "absent"], "There is no folder"),
            ([folder, "--port", taken.getsockname()[1]], "Choose another --port"),
            ([folder, "--port=0", "--suggestions", folder], "guardian evaluate --out"),
        ):
            assert main(["console", "--no-node", *map(str, words)]) == 2
            assert message in capsys.readouterr().err


def test_it_runs_without_ros(folder):
    code = "import sys; sys.modules['rclpy'] = None; from guardian_ros.cli.main import main"
    command = [sys.executable, "-c", f"{code}; sys.exit(main())", "console", folder, "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().split()[-1]
        try:
            with urlopen(f"{address}api/state", timeout=120) as reply:
                assert json.load(reply)["expects_node"] is False
        finally:
            process.terminate()
    assert (process.returncode, address.startswith("http://127.0.0.1:")) == (0, True)


def test_the_page_offers_every_category():
    script = (ROOT / "guardian_ros/console/static/labels.js").read_text()
    assert ", ".join(map(json.dumps, SUBTASK_CATEGORIES)) in script


def test_the_index_outlasts_the_console_and_is_made_again_if_damaged(folder, monkeypatch):
    first = add(folder, 0)
    Site(folder).tell("label", id=first, success=False)
    second = add(folder, 1)
    with monkeypatch.context() as patch:
        read, columns = [], index._columns
        patch.setattr(index, "_columns", lambda *row: read.append(row) or columns(*row))
        assert (Site(folder).ids(), len(read)) == ([second, first], 1)
    for file in (folder.parent / "cache").rglob("*.sqlite*"):
        file.unlink()
        file.write_bytes(b"damaged" * 999)
    assert Site(folder).ids(shown="failed") == [first]


def test_any_period_is_counted_exactly(folder):
    seconds = range(0, 5 * 86_400, 7_200)
    for second in seconds:
        add(folder, second)
    site = Site(folder)
    for since, until in ((0, 10**6), (43_200, 129_600), (50_000, 300_001), (7_200, 7_200), (9, 8)):
        count = site.ask("history", since=NOON + since, until=NOON + until)["count"]
        assert count == sum(since <= second <= until for second in seconds)
    assert site.ask("history", since=NOON + 1)["count"] == len(seconds) - 1
    assert site.ask("history", until=NOON + 200_000)["count"] == 28


def test_an_attempt_that_a_retention_cleared_stays_in_history_and_leaves_review(folder):
    old, kept, site = add(folder, 0), add(folder, 1), Site(folder)
    site.tell("label", id=kept, success=True)
    retention.clear(folder / "episodes.jsonl", 1e-9, lambda _: False)
    assert (site.ids(), site.ask("review")["doubtful"]) == ([kept, old], 0)
    assert [site.ask("attempt", id=name)["can_label"] for name in (old, kept)] == [False, True]


def test_failures_are_shown_over_time_by_step_and_kind(folder):
    missed, mistaken = add(folder, 0), add(folder, 1, "fail", category="no_progress")
    for second in (2, 7200, 7201):
        add(folder, second, "fail", "open it", category="no_progress")
    site = Site(folder)
    site.tell("label", id=missed, success=False, category="part_on_rim")
    site.tell("label", id=mistaken, success=True)
    assert [[*line.values()] for line in site.ask("failures")["lines"]] == [
        ["open it", "no_progress", [1, 0, 2]],
        ["lift the cup", "part_on_rim", [1, 0, 0]],
    ]
    add(folder, 3 * 86_400, "fail", "open it", category="no_progress")
    assert site.ask("failures")["lines"][0]["counts"] == [3, 0, 0, 1]
    assert site.ask("failures", task="absent")["lines"] == []


def test_a_judges_errors_are_measured_on_blind_labels_of_its_own_verdicts(folder):
    for second in range(300):
        add(folder, second)
    site = Site(folder)
    assert site.ask("trust")["steps"][0]["pass"]["needed"] == 36
    picked, *sample = site.ask("review", queue="sample")["ids"]
    site.tell("label", id=picked, success=False, picked=True)
    site.tell("label", id=site.ask("review")["ids"][0], success=False)
    for name in sample[:36]:
        site.tell("label", id=name, success=True)
    found = site.ask("trust")["steps"][0]["pass"]
    assert (found["wrong"], found["labels"], found["needed"]) == (0, 36, 0)
    site.tell("label", id=sample[36], success=False)
    found = site.ask("trust")["steps"][0]["pass"]
    assert (found["share"], found["needed"] > 20) == (1 / 37, True)
    add(folder, 86_400, judge="goal 4567cdef")
    [step] = site.ask("trust")["steps"]
    assert (step["judge"], step["pass"]["labels"]) == ("goal 4567cdef", 0)


@pytest.mark.parametrize(
    ("truths", "standing"),
    [([0] * 5, "unsettled"), ([0] * 6, "better"), ([1] * 6, "worse"), ([1] * 12 + [0], "laxer")],
)
def test_a_shadows_disagreements_are_asked_first_and_decide_which_is_better(
    folder, truths, standing
):
    live, other = ("fail", "pass") if standing == "laxer" else ("pass", "fail")
    names = [add(folder, n, live, p_success=0.99 if n < 25 else 0.5) for n in range(50)]
    for n in range(50):
        add(folder, n, other if n < 25 else live, file="shadow", row={"folder": "new"})
    site = Site(folder)
    assert site.ids(shown="disputed") == names[24:0:-1]
    for name, truth in zip(site.ask("review")["ids"], truths, strict=False):
        assert site.ask("attempt", id=name)["shadow"]["outcome"] == other
        site.tell("label", id=name, success=bool(truth))
    found = shadow_against_live(site.console.index, "new")
    assert (found["compared"], found["disputed"], found["standing"]) == (50, 25, standing)


def test_a_judge_leaves_and_arrives_as_one_file(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(default := folder.parent / "default"))
    site, kind = Site(folder, link=running("cell", folder)), {"Content-Type": "application/zip"}
    assert "has no judge" in site.ask("judge.zip", name=str(folder))["error"]
    file = site.get("/api/judge.zip", params={"name": "cell"}).content
    assert "no whole judge" in site.post("/api/judge.zip", content=file[:999], headers=kind).text
    assert site.post("/api/judge.zip", content=file, headers=kind).status_code == 200
    [arrived] = site.ask("judges")["imported"]
    assert arrived["model"] == f"head {Manifest.named('cell').digest[:8]}"
    assert site.tell("deploy", name=arrived["folder"]) is None
    assert site.ask("judges")["running"]["model"] == arrived["model"]
    assert site.get("/api/judge.zip", params={"name": arrived["folder"]}).is_success
    site.get("/api/lesson").raise_for_status()
    assert not default.exists()  # The node has a cache of its own.
    assert Manifest.named(arrived["folder"]).digest == Manifest.named("cell").digest


@pytest.mark.parametrize("advice", [CURE, Instructions({"a": "lift it"}, {}).why_unknown("fly")])
def test_no_page_advises_a_terminal(folder, advice):
    name = add(folder, 0, "unknown", reasoning=advice)
    shown = Site(folder).ask("attempt", id=name)["verdict"]["reasoning"]
    assert "`" not in shown
    assert shown.endswith("open Show it, and then Teach.")


def test_the_last_releases_labels_open(public_data):
    recording = public_data / "released/28693c1/recording"
    episodes, site = list(read_folder(recording)), Site(recording)
    assert {e.id: e.success for e in episodes}.items() <= {
        name: site.ask("attempt", id=name)["success"] for name in site.ids()
    }.items()
    assert any(episode.success is not None for episode in episodes)


def test_a_named_step_says_what_needs_showing_and_is_taught_as_one(tmp_path):
    pairings = [(part, nest) for part in ("hex nut", "wedge") for nest in ("A1", "A2")]
    folder = jig.record(tmp_path / "jig", range(3), pairings)
    jig.record(folder, [20], [("washer", "A1")])
    site = Site(folder)
    assert "too few demonstrations" in site.tell("teach")["error"]
    assert "has a brace" in site.tell("step", pattern="load {nest")["error"]
    site.tell("step", pattern=jig.STEP)
    [step] = Site(folder).ask("lesson")["steps"]
    assert step["more"]["part"] == {"hex nut": 0, "wedge": 0, "washer": 4}
    site.tell("teach")
    assert site.taught()["message"] == "The new judge is ready."
    taught = Manifest.open(Path(site.ask("judges")["judges"][0]["folder"]))
    assert taught.details["steps"][jig.STEP]["part"] == ["hex nut", "wedge"]
    site.tell("step", pattern=jig.STEP, wanted=False)
    assert site.ask("lesson")["steps"] == []
