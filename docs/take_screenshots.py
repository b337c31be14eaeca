"""Follows the tutorial in Chromium, and saves its pictures: ./run python docs/take_screenshots.py

It takes about ten minutes. The simulated arm fails at random, so the pictures differ each time.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).with_name("images")
DEMO = [sys.executable, "-m", "guardian_ros", "demo", "--console", "--port=0", "--json"]


def click(page, name):
    page.wait_for_selector("body:not([aria-busy=true])")
    page.get_by_role("button", name=name, exact=False).first.click()


def visit(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def save(page, name):
    page.wait_for_timeout(1500)
    page.evaluate("Promise.allSettled([...document.images].map((image) => image.decode()))")
    page.screenshot(path=IMAGES / f"{name}.jpg", quality=70)


def follow_tutorial(page):
    visit(page, "Show it")
    for start, end in [("Start", "it worked")] * 10 + [("Start one that fails", "it failed")] * 5:
        click(page, start)
        click(page, f"End: {end}")
        page.get_by_role("button", name="Start one that fails").wait_for()
    page.evaluate("scrollTo(0, 0)")
    save(page, "record")

    visit(page, "Teach")
    click(page, "Teach")
    page.get_by_text("The newest judge").wait_for()
    save(page, "teach")
    click(page, "Deploy")
    page.get_by_text("It is running").first.wait_for()

    visit(page, "Live")
    page.locator(".box").nth(1).wait_for()
    save(page, "live")

    visit(page, "Review")
    page.get_by_text("Did it work?").wait_for()
    save(page, "review")


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(DEMO, cwd=folder, stdout=subprocess.PIPE) as demo,
        sync_playwright() as driver,
    ):
        try:
            address = json.loads(demo.stdout.readline())["address"]
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 860})
            page.set_default_timeout(3_600_000)
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(address)
            follow_tutorial(page)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
