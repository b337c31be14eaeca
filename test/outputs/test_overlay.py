import dataclasses

import numpy as np
import pytest
from fakes import FAIL, PASS
from PIL import Image

from guardian_ros.core.question import Question
from guardian_ros.core.timeline import View
from guardian_ros.core.verdict import Advice, Fault, Kind, Reference, Region, Verdict, undecided
from guardian_ros.evaluate.gallery import pictures_of
from guardian_ros.outputs.overlay import COLOURS, advice_text, render


def flat(value, shape=(48, 64)):
    return np.full((*shape, 3), value, np.uint8)


def has(overlay, colour):
    return bool((overlay == colour).all(axis=-1).any())


@pytest.mark.parametrize("judgement", [PASS, FAIL, undecided(Fault.STALE_CAMERA, "No frames.")])
@pytest.mark.parametrize("count", [0, 1, 3, 8])
def test_it_has_one_size_the_outcomes_colour_and_every_frame(judgement, count):
    views = tuple(
        View(f"view{i}", flat((i, 0, 99)), flat((i, 99, 0), (64, 20))) for i in range(count)
    )
    overlay = render(Verdict.of(judgement, advice=Advice.RETRY, subtask="grasp"), views, 3)
    assert overlay.shape == (960, 1280, 3)
    assert tuple(overlay[0, 0]) == COLOURS[judgement.outcome]
    assert all(has(overlay, view.start[0, 0]) and has(overlay, view.end[0, 0]) for view in views)


def test_evidence_is_marked_on_its_own_view():
    verdict = Verdict.of(FAIL, advice=Advice.REPLAN, kind=Kind.PLAN, task="tidy")
    for name, marked in (("front", True), ("wrist", False)):
        boxed = dataclasses.replace(verdict, evidence=(Region(name, 0.2, 0.2, 0.6, 0.6),))
        assert has(render(boxed, (View("front", flat(0)),), 3), (255, 220, 0)) == marked


@pytest.mark.parametrize(
    "text", ["word " * 2000, "W" * 2000, "i" * 2000, "a\nb\0c 把杯子 {0}" * 99]
)
def test_long_or_odd_text_stays_inside_the_margins(text):
    verdict = Verdict.of(
        dataclasses.replace(FAIL, reasoning=text, judge=text), advice=Advice.RETRY, subtask=text
    )
    overlay = render(verdict, (View("front", flat(0, (1, 900)), flat(0, (900, 1))),), 3)
    assert (overlay[170:, -20:] == overlay[-1, -1]).all()
    assert has(overlay[810:], (255, 255, 255))


def test_a_retry_is_counted_unless_counting_is_off():
    verdict = Verdict.of(FAIL, advice=Advice.RETRY, retries_used=2)
    assert (advice_text(verdict, 3), advice_text(verdict, -1)) == ("RETRY 2 of 3", "RETRY")


def test_the_end_is_shown_beside_the_demonstration_and_both_fill_their_space(tmp_path):
    Image.fromarray(flat(77)).save(tmp_path / "end.png")
    shown = Reference("7", str(tmp_path / "end.png"), Region("b", 0.1, 0.1, 0.3, 0.3))
    verdict = Verdict.of(dataclasses.replace(FAIL, reference=shown), advice=Advice.RETRY)
    views = (View("a", flat(50), flat(55)), View("b", flat(60), flat(65)))

    def share(grey):
        return (render(verdict, views, 3) == grey).all(axis=2).mean()

    assert min(share(65), share(77)) > 0.2
    assert share(55) < 0.01
    (tmp_path / "end.png").unlink()
    assert share(55) > 0.05


def test_both_examples_are_shown_and_a_small_box_does_not_hide_its_thing(tmp_path):
    bad = flat(88, (480, 640))
    bad[240:248, 320:328] = (200, 0, 200)
    for name, pixels in (("good", flat(77)), ("bad", bad)):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    box = Region("b", 0.5, 0.5, 328 / 640, 248 / 480, Reference.FAILURE)
    found = dataclasses.replace(
        FAIL,
        reference=Reference("7", str(tmp_path / "good.png"), box),
        counterexample=Reference("9", str(tmp_path / "bad.png"), box),
    )
    views = (View("b", flat(60), flat(65)),)
    overlay = render(Verdict.of(found, advice=Advice.RETRY), views, 3)
    assert all(has(overlay, colour) for colour in (65, 77, 88, (200, 0, 200)))
    captions = [caption for caption, _ in pictures_of(Question("", "grasp", views), found)]
    assert captions[2:] == ["b, demonstration 7", "b, recorded failure: 9"]
