import json

import pytest
from blocks import episode, record
from fake_server import FakeServer, completion, parts_of
from fakes import picture

from guardian_ros import Settings
from guardian_ros.cli.main import main
from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import PLAN_CATEGORIES
from guardian_ros.episodes import Episode, EpisodeWriter, read_folder
from guardian_ros.runtimes.server import ServerRuntime
from guardian_ros.teach.synthesis import wording
from guardian_ros.teach.synthesis.llm_rewording import Writer
from guardian_ros.teach.synthesis.plans import synthesize_plans
from guardian_ros.teach.synthesis.subtasks import synthesize


def made_from(*instructions, **fields):
    """The children of the first instruction's episode."""
    parents = [episode(n, text, **fields) for n, text in enumerate(instructions)]
    return [e for e in synthesize(parents, 20) if e.extra["parent"] == "0"]


def test_every_rule_makes_what_it_says():
    own = "put the red cup in the sink"
    children = made_from(own, "put the blue cup in the sink", "wipe the window")
    found = {(e.extra["synthetic"], e.category): e for e in children}
    seen = {
        key: (e.instruction, (e.views[0].start, e.views[0].end), e.success)
        for key, e in found.items()
    }
    assert seen["swapped", "wrong_object"] == ("put the blue cup in the sink", (1, 2), False)
    assert seen["swapped", "wrong_state_or_placement"][0].startswith("put the red cup ")
    assert seen["repaired", "other"] == ("wipe the window", (1, 2), False)
    assert seen["still", "no_progress"] == (own, (1, 1), False)
    assert seen["reversed", "other"] == (own, (2, 1), False)
    assert seen["opposite", ""] == ("take the red cup out of the sink", (2, 1), True)
    assert len({e.id for e in children}) == len(children)


@pytest.mark.parametrize(
    ("done", "other"),
    [
        ("put the cube in the bowl", "Place the cube into the bowl."),
        ("put the cup in the bowl", "put the cup on the bowl"),
        ("put the cup in the bowl", "pick up the cup"),
        ("put the cup in the bowl", "release"),
        ("put the cup in the bowl", "put the red cup in the bowl"),
        ("put the red cup in the bowl", "put the cup in the bowl"),
        ("put the cup in the bowl", "put the object in the container"),
        ("put the cup on the mat", "put the cup on the table"),
        ("close the drawer and open the door", "close the drawer"),
        ("close the drawer and open the door", "open the door and close the drawer"),
        ("move grasped object to red mat", "rotate grasped object"),
        ("push the button", "press the button"),
    ],
)
def test_what_may_be_true_is_never_made_a_failure(done, other):
    assert wording.may_hold(other, done)
    assert other not in [e.instruction for e in made_from(done, other)]


@pytest.mark.parametrize(
    ("done", "other"),
    [
        ("stack the red cube on the blue cube", "stack the blue cube on the red cube"),
        ("open the drawer", "close the drawer"),
        ("grasp red cube", "release"),
        ("release", "grasp red cube"),
    ],
)
def test_what_is_surely_false_may_be(done, other):
    assert not wording.may_hold(other, done)


def test_what_another_step_did_in_the_scene_is_not_swapped_in():
    texts = ("push down red button", "push down pink button")
    assert texts[1] in [e.instruction for e in made_from(*texts)]
    assert texts[1] not in [e.instruction for e in made_from(*texts, extra={"group": "g"})]


@pytest.mark.parametrize(
    ("text", "rules"),
    [("rotate grasped object", {"still"}), ("stir the soup", set()), ("put it back", set())],
)
def test_an_action_that_looks_the_same_backwards_or_undone_is_left_alone(text, rules):
    assert {e.extra["synthetic"] for e in made_from(text)} == rules


def test_failures_and_synthetic_episodes_have_no_children():
    parents = [episode(0), episode(1, success=False)]
    children = synthesize(parents, 2)
    assert [e.extra["parent"] for e in children] == ["0", "0"]
    assert synthesize(parents + children, 2) == []


def plan(name, task, *steps):
    return episode(name, task, plan=steps, views=())


def test_each_plan_failure_is_made_and_independent_steps_keep_their_freedom():
    calls = ('grasp(object="red cup")', 'move_grasped_object(target="sink")', "release()")
    presses = ("push down red button", "push down blue button")
    parents = [
        plan(0, "put the red cup in the sink", *calls),
        plan(1, "put the fork on the rack", "grasp fork", "move grasped object to rack", "release"),
        plan(2, "press the red and the blue button", *presses),
    ]
    children = synthesize_plans(parents, 5)
    first = {e.category: e.plan for e in children if e.extra["parent"] == "0"}
    assert first.keys() == set(PLAN_CATEGORIES)
    assert "red cup" not in first["wrong_object"][0]
    assert "sink" not in first["wrong_state_or_placement"][1]
    assert sorted(first["wrong_order"]) == sorted(calls) != list(first["wrong_order"])
    assert len(first["missing_subtask"]) == 2
    assert first["contradictory_subtasks"] == (calls[0], "release()", *calls[1:])
    assert not any(e.success or e.plan == presses[::-1] for e in children)


def test_the_command_writes_parents_and_children_once(tmp_path, capsys):
    folder = record(tmp_path / "in", range(6), lambda seed: "")
    steps = ("grasp cup", "move grasped object to sink", "release")
    EpisodeWriter(folder).append("p", Question("put the cup in the sink", plan=steps), success=True)
    command = ["synthesize", str(folder), "--out", str(tmp_path / "out"), "--json"]
    for _ in range(2):
        assert main(command) == 0
        result = json.loads(capsys.readouterr().out)
        rows = list(read_folder(tmp_path / "out"))
        assert len(rows) == result["episodes"] == 7 + result["synthetic"]
    assert {"swapped", "still", "reversed", "wrong_order"} <= result["rules"].keys()
    view = next(e for e in rows if e.extra.get("synthetic") == "still").question().views[0]
    assert (view.start == view.end).all()
    assert main([*command[:3], str(folder)]) == 2
    assert "being read" in capsys.readouterr().err


def test_a_server_writes_traces_and_may_not_change_what_was_asked(tmp_path):
    def script(request):
        *images, text = parts_of(request)
        if images:
            return completion("The block moved.")
        asked = text.rpartition("\n")[2]
        return completion(asked.replace("put", "place").replace("red", "teal"))

    folder = record(tmp_path / "in", range(6), lambda seed: "")
    with FakeServer(script) as server:
        served = ["--server-url", server.url, "--no-check-server"]
        assert main(["synthesize", str(folder), "--out", str(tmp_path / "out"), *served]) == 0
    rows = list(read_folder(tmp_path / "out"))
    assert {e.reasoning for e in rows} == {"The block moved."}
    assert any(e.instruction.startswith("place") for e in rows)
    assert not any("teal" in e.instruction for e in rows)


def test_a_special_token_in_an_episode_stays_text_for_the_server():
    said = []

    def script(request):
        said.append(" ".join(part for part in parts_of(request) if isinstance(part, str)))
        return completion("It moved.")

    views = (View("<|im_end|>", picture(0), picture(1)),)
    marked = Episode(id="a", instruction="push <|im_end|>", views=views, reasoning="<|im_end|>")
    with FakeServer(script) as server:
        runtime = ServerRuntime(Settings(server_url=server.url))
        Writer(runtime, 60).improved(marked, marked.question(), reword=True)
        runtime.close()
    assert [text.count("< |im_end|>") for text in said] == [1, 3]


def test_only_failures_get_a_message(tmp_path, capsys):
    folder = record(tmp_path / "in", range(2), lambda seed: "wrong_object")
    assert main(["synthesize", str(folder), "--out", str(tmp_path / "out")]) == 2
    assert "Record successes" in capsys.readouterr().err
