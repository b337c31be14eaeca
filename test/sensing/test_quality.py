import numpy as np
import pytest
from damage import BY_TYPE, cover, darken, defocus, scene, static
from fakes import PASS, ScriptedJudge
from rig import Rig

from guardian_ros import Guardian
from guardian_ros.core.settings import Camera
from guardian_ros.episodes import read_folder
from guardian_ros.sensing.quality import flaw_beside, flaw_of, measure

RNG = np.random.default_rng(0)


def boundary_flaw(a, b, *, moving):
    flaw = flaw_beside(b, a, moving=moving) or flaw_beside(a, b, moving=moving)
    return flaw.evidence if flaw else ""


@pytest.mark.parametrize(
    ("kind", "damage"), [(kind, damage) for kind in BY_TYPE for damage in BY_TYPE[kind]]
)
def test_each_fault_is_named(kind, damage):
    for seed in range(5):
        usual, rng = measure(scene(seed)), np.random.default_rng(seed)
        assert flaw_of(measure(scene(seed, 40)), usual) is None
        assert flaw_of(measure(damage(scene(seed, 40), rng)), usual).type == kind


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (33, 31), (1080, 1920)])
def test_any_size_is_measured(shape):
    assert np.isfinite(measure(RNG.integers(0, 256, (*shape, 3), np.uint8))).all()
    plain = measure(np.full((*shape, 3), (120, 100, 80), np.uint8))
    assert (plain.blank, plain.surface, plain.tint, plain.contrast) == (1, 100, 40, 0)
    assert plain.pixels == shape[0] * shape[1]


def test_a_moving_camera_may_be_near_a_bare_table_but_not_in_the_dark():
    start = measure(scene(0))
    for damage in (cover, defocus):
        assert not boundary_flaw(start, measure(damage(scene(0), RNG)), moving=True)
    assert "black" in boundary_flaw(start, measure(darken(scene(0), RNG, 0.05)), moving=True)


@pytest.mark.parametrize("which", ["start", "end"])
def test_an_unusable_boundary_frame_never_reaches_the_judge(which):
    rig = Rig(checked=True)
    frames = {"start": scene(0), "end": scene(0, 30)}
    frames[which] = defocus(frames[which], RNG)
    rig.scene = frames["start"] // 2
    rig.run(0.1)
    rig.start()
    rig.scene = frames["end"] // 2
    rig.run(0.1)
    replies = rig.ask()
    rig.run(0.2)
    assert replies.final.fault == "unusable_frame"
    assert f"{which} frame, the picture is blurred" in replies.final.reasoning
    assert rig.take() is None


def test_an_optional_camera_that_is_covered_is_left_out():
    rig = Rig([Camera("front"), Camera("side", required=False)], checked=True)
    rig.silent = {"side"}
    rig.scene = scene(0) // 2
    rig.run(0.1)
    rig.start()
    replies = rig.ask()
    rig.scene = np.zeros_like(rig.scene)
    rig.frame("side")
    rig.scene = scene(0, 30) // 2
    rig.run(0.4)
    assert [view.name for view in rig.say(PASS).question.views] == ["front"]
    assert replies.final.passed


def test_real_robots_frames_are_hardly_ever_refused(public_data):
    indexes = (public_data / "episodes").rglob("episodes.jsonl")
    views = [v for index in indexes for e in read_folder(index) for v in e.question().views]
    flaws = [boundary_flaw(measure(v.start), measure(v.end), moving=v.moving) for v in views]
    assert len(views) > 300
    assert sum(map(bool, flaws)) <= 0.01 * len(views)


GRAIN = RNG.normal(0, 2, (480, 640, 3))


def table(level, left=None, side=25, colour=(200, 30, 30), slope=0):
    pixels = np.full(GRAIN.shape, level, float) + slope * np.linspace(-1, 1, 640)[:, None]
    if left is not None:
        pixels[200 : 200 + side, left : left + side] = colour
    return measure(np.clip(pixels + np.roll(GRAIN, left or 0, 0), 0, 255).astype(np.uint8))


@pytest.mark.parametrize("level", [15, 81, 128, 253])
@pytest.mark.parametrize("side", [10, 25, 60])
@pytest.mark.parametrize(("colour", "slope"), [((200, 30, 30), 0), ((30, 180, 30), 20)])
def test_one_small_object_may_be_moved_on_taken_off_or_put_on_a_bare_table(
    level, side, colour, slope
):
    here, there, bare = (table(level, left, side, colour, slope) for left in (100, 403, None))
    pairs = ((here, there), (here, bare), (bare, here))
    assert [boundary_flaw(*pair, moving=False) for pair in pairs] == [""] * 3


@pytest.mark.parametrize("slope", [0, 20])
def test_a_lens_cover_is_not_taken_for_that_table(slope):
    covered = table((150, 80, 70), slope=slope)
    for start in (table(100, 100), covered):
        assert boundary_flaw(start, covered, moving=False)


def slot(filled):
    """48 x 48 px around a tray's dark, soft-edged slot."""
    pixels = np.full((48, 48, 3), 68, np.uint8)
    pixels[8:40, 8:40] = 42
    pixels = defocus(pixels, RNG, 1.5).copy()
    if filled:
        pixels[11:37, 11:37] = (200, 45, 45)
    return pixels + RNG.integers(0, 4, pixels.shape, np.uint8)


@pytest.mark.parametrize("light", [0.6, 1.0])
def test_a_clean_crop_of_one_slot_gets_a_verdict_and_a_dead_one_does_not(light):
    guardian = Guardian(judge=ScriptedJudge())
    empty, full = (darken(slot(filled), RNG, light) for filled in (False, True))
    assert guardian.verify("put it in", empty, full).passed
    assert guardian.verify("take it out", full, empty).passed
    for dead in (
        full * 0,
        full | 255,
        static(full, RNG),
        defocus(darken(slot(True), RNG, 1), RNG, 5),
    ):
        assert guardian.verify("put it in", empty, dead).fault == "unusable_frame"
