"""An operator in real Chromium, with a real node and the real encoder."""

import contextlib
import json
import shutil
import subprocess
import sys

import pytest
from ros_rig import Robot, until
from table import PUT, frames, record

from guardian_ros.episodes import read_folder
from guardian_ros.judges.manifest import Manifest
from guardian_ros.ros.messages import to_image
from guardian_ros.ros.tools.process import COMMAND, parameter_file

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
PATIENCE_MS = 300_000
PAINTED = (
    "() => document.querySelector('canvas')?.getContext('2d').getImageData(9, 9, 1, 1).data[3]"
)
PRESS_AT_THE_NEXT_ATTEMPT = """() => new MutationObserver((_, self) => {
  self.disconnect();
  const key = new KeyboardEvent("keydown", {key: "w", bubbles: true});
  setTimeout(() => document.body.dispatchEvent(key), 100);
}).observe(document.querySelector(".columns").parentNode, {childList: true})"""
MARKUP = '<img src=x onerror="document.title=1"> & "é"'

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")


class Cell:
    """A drawn table under a camera, with the node and the console as processes."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.robot = stack.enter_context(contextlib.closing(Robot()))
        self._scene = frames(0)[0]
        self.robot.camera("top", lambda _, now: to_image(self._scene, now), reliability="reliable")
        parameters = {
            "cameras": ["top"],
            "camera.top.topic": "top",
            "camera.top.reliability": "reliable",
            "camera.top.detect_frozen": False,
            "record_dir": str(folder / "recording"),
            **{"allow_guess": False, "runtime": "cpu", "threads": 1, "judge_ahead": "never"},
            **{"max_frame_age_s": 20, "timeout_s": 120},
        }
        (folder / "cell.yaml").write_text(parameter_file(parameters))

    def start(self, *command):
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def start_node(self):
        names = ("-r", f"__ns:={self.robot.namespace}", "-r", "/diagnostics:=diagnostics")
        return self.start(
            *COMMAND, "--ros-args", "--params-file", self.folder / "cell.yaml", *names
        )

    def lay_out(self, pixels):
        """Returns once the node has the picture. At most one older picture was on its way."""
        self._scene, robot = pixels, self.robot
        robot.statuses.clear()
        before = robot.received("top")
        until(lambda: robot.received("top") > before + 6)

    def attempt(self, seed, subtask=PUT, **how):
        start, end = frames(seed, **how)
        self.lay_out(start)
        receipt = self.robot.client.begin(subtask)
        self.lay_out(end)
        return self.robot.client.verify(receipt)


@pytest.fixture
def cell(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Cell(tmp_path, stack)


@pytest.fixture
def page():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"]).new_page()
        page.set_default_timeout(PATIENCE_MS)
        yield page


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def press(page, key, name):
    """Press a button's key, once the button is there to be pressed."""
    expect(page.get_by_role("button", name=name)).to_be_enabled()
    page.wait_for_selector("body:not([aria-busy=true])")
    page.keyboard.press(key)


def visit(page, name):
    page.get_by_role("link", name=name, exact=True).first.press("Enter")
    expect(page.locator("h1")).to_have_text(name)


def drag(page, *corners):
    """From one place on the live picture to another, in shares of it."""
    page.locator(".layer").scroll_into_view_if_needed()
    box = page.locator(".layer").bounding_box()
    for (x, y), button in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        button()


def fits_a_phone(page):
    size = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 740})
    wide = page.evaluate("() => document.documentElement.scrollWidth")
    page.set_viewport_size(size)
    return wide <= 360


def test_from_an_empty_folder_to_a_judge_that_fails_a_bad_attempt(cell, page):
    errors, fetched, recording = [], set(), cell.folder / "recording"
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: fetched.add(request.url))
    words = ("console", "--port=0", "--json", f"--node={cell.robot.namespace}/guardian")
    console, node = cell.start(sys.executable, "-m", "guardian_ros", *words), cell.start_node()
    page.goto(address := json.loads(console.stdout.readline())["address"])
    see(page, "Node active")
    expect(page.get_by_role("img", name="Camera top")).to_be_visible()
    page.wait_for_function(PAINTED)

    visit(page, "Teach")
    press(page, "t", "Teach")
    see(page, "too few demonstrations")

    visit(page, "Show it")
    page.get_by_label("The task").press_sequentially(PUT)
    page.keyboard.press("Enter")
    press(page, "Space", "Start")
    press(page, "Escape", "Discard")
    for seed in range(6):
        start, end = frames(seed)
        cell.lay_out(start)
        press(page, "Space", "Start")
        see(page, "End: it worked")
        page.wait_for_timeout(3000)  # The work must outlast the first third, even if End is slow.
        cell.lay_out(end)
        press(page, "Space", "End: it worked")
        see(page, f"{seed + 1} good example")
    assert fits_a_phone(page)
    assert [episode.success for episode in read_folder(recording)] == [True] * 6

    visit(page, "Teach")
    page.get_by_text("Mark where to look").click()
    page.get_by_label("The next box means").select_option("ignore")
    page.wait_for_function(PAINTED)
    drag(page, (0.8, 0.05), (1.2, 0.25))
    assert fits_a_phone(page)
    page.get_by_role("button", name="Teach").press("Enter")
    see(page, "It passed its test")
    [taught] = cell.folder.glob("recording_judges/[0-9]*")
    [box] = Manifest.open(taught).details["ignored"]["top"]
    assert box == pytest.approx([0.8, 0.05, 1, 0.25], abs=0.01)
    see(page, "It has not been measured on real failures")
    see(page, "What to do next")
    page.get_by_role("button", name="Deploy", exact=True).press("Enter")
    see(page, "It is running")
    assert fits_a_phone(page)

    visit(page, "Live")
    assert cell.attempt(20).passed
    bad = cell.attempt(21, end="beside")
    assert (bad.outcome, bad.judge.split()[0]) == ("fail", "goal")
    see(page, bad.reasoning)
    expect(page.locator(".box")).to_have_count(3)  # In the attempt, and in two examples.
    assert fits_a_phone(page)

    cell.attempt(22, MARKUP)
    visit(page, "History")
    expect(page.locator(".attempts a")).to_have_count(9)
    expect(page.locator(".bars")).to_have_count(1)
    see(page, "would settle it")
    assert fits_a_phone(page)
    page.locator(".attempts a").first.press("Enter")
    expect(page.locator(".instruction")).to_have_text(MARKUP)
    for key, name, said in (("w", "It worked", True), ("3", "wrong object", False)):
        press(page, key, name)
        until(lambda said=said: [*read_folder(recording)][-1].success is said)
    for said in (True, None):
        press(page, "u", "Undo")
        until(lambda said=said: [*read_folder(recording)][-1].success is said)

    visit(page, "Teach")
    page.get_by_role("button", name="Roll back").press("Enter")
    see(page, "Rolled back")
    with page.expect_download() as saved:
        page.get_by_role("link", name="Save it as a file").first.click()
    page.get_by_label("A judge's file").set_input_files(saved.value.path())
    see(page, "Check and deploy")
    page.get_by_role("button", name="Try it as a shadow").last.press("Enter")
    see(page, "It is the shadow")
    assert cell.attempt(23, end="beside").fault == "no_judge"
    see(page, "disagrees on 1")
    assert fits_a_phone(page)
    page.get_by_role("button", name="End the trial").press("Enter")
    expect(page.get_by_text("It is the shadow")).to_have_count(0)
    page.wait_for_selector("body:not([aria-busy=true])")
    page.get_by_role("button", name="Restore").first.press("Enter")
    see(page, "It is running")

    visit(page, "Show it")
    press(page, "Space", "Start")
    see(page, "Recording,")
    node.kill()
    see(page, "this demonstration is lost")
    see(page, "is not running, or cannot be reached")
    visit(page, "Review")
    expect(page.locator(".tabs a")).to_have_count(2)
    if page.get_by_text("Least certain first (0)").count():  # Ids, and so the sample, are random.
        page.get_by_role("link", name="Random sample").press("Enter")
    press(page, "f", "It failed")
    see(page, "Saved: it failed")
    assert fits_a_phone(page)
    cell.start_node()
    see(page, "The node was restarted")
    see(page, "Node active")
    visit(page, "Teach")
    see(page, "It is running")
    visit(page, "Show it")
    see(page, "which is lost. Show it again")
    page.get_by_role("button", name="Remove").first.press("Enter")
    expect(page.locator(".thumbnails a")).to_have_count(5)

    console.kill()
    see(page, "The console cannot be reached")
    labels = [episode.success for episode in read_folder(recording)]
    assert (labels.count(True), labels.count(False)) == (5, 1)
    assert errors == [url for url in fetched if not url.startswith(address)] == []


def test_no_attempt_is_labelled_unseen_or_given_to_two_windows(page, tmp_path):
    recording = record(tmp_path / "recording", range(4))
    words = ("console", recording, "--no-node", "--port=0", "--json")
    command = [sys.executable, "-m", "guardian_ros", *words]
    with contextlib.ExitStack() as stack:
        console = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(console.kill)
        address = json.loads(console.stdout.readline())["address"]
        other = page.context.browser.new_page()
        for window, name in ((page, "e3"), (other, "e2")):
            window.goto(f"{address}#review")
            expect(window.get_by_text(name, exact=True)).to_be_visible()
        page.evaluate(PRESS_AT_THE_NEXT_ATTEMPT)
        press(page, "w", "It worked")
        expect(page.get_by_role("button", name='Undo "worked" on the attempt e3')).to_be_visible()
        expect(page.get_by_text("e1", exact=True)).to_be_visible()
        page.wait_for_selector("body:not([aria-busy=true])")
        assert [episode.success for episode in read_folder(recording)] == [None, None, None, True]
        page.evaluate("location.hash = 'attempt?id=e0'")
        expect(page.get_by_role("button", name="Undo", exact=True)).to_be_disabled()
        own = page.get_by_label("Your own category")
        own.press_sequentially("wrong objct")  # Typing a W must not label it.
        page.get_by_role("button", name="Save as your own category").click()
        see(page, "Did you mean 'wrong_object'?")
        assert next(read_folder(recording)).success is None
        own.fill("Part off rim")
        page.get_by_role("button", name="Save as your own category").click()
        see(page, "Saved: it failed")
        assert next(read_folder(recording)).category == "part_off_rim"
        visit(page, "Teach")
        page.get_by_text("Name a step with parameters").click()
        page.get_by_label("The step's form").fill("put the {part} in the tray")
        page.get_by_role("button", name="Name it").press("Enter")
        see(page, "block needs 4 more")
        assert fits_a_phone(page)
        visit(page, "Show it")
        see(page, "block needs 4 more")
