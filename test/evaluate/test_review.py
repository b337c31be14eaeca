"""Marking verdicts in a real browser, and giving the saved file back."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
from footage import flat

from guardian_ros.core.request import Report, Request
from guardian_ros.core.timeline import Timeline, View
from guardian_ros.core.verdict import Judgement, Outcome
from guardian_ros.outputs.recorder import Recording

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--virtual-time-budget=60000", "--dump-dom", *["--no-sandbox"] * (os.geteuid() == 0)),
)
USER = """<script>
URL.createObjectURL = (blob) => {
  blob.text().then((text) => { document.body.textContent = JSON.stringify(text); });
  return "#";
};
HTMLAnchorElement.prototype.click = () => {};
for (const [id, success, category] of MARKS) {
  const form = [...document.forms].find((one) => JSON.parse(one.dataset.episode)[1] === id);
  form.querySelector(`[value=${success}]`).click();
  form.elements.category.value = category;
}
document.getElementById("save").click();
</script>"""
IDS = ["plain", '=cmd|"a,b"', "é</script>", "left alone"]


def review(tmp_path, marks):
    page, script = tmp_path / "page.html", json.dumps(marks).replace("<", "\\u003c")
    page.write_text((tmp_path / "out/report.html").read_text() + USER.replace("MARKS", script))
    command = [BROWSER, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    saved = json.loads(html.unescape(re.findall(r'<body>(".*")</body>', dom)[0]))
    (tmp_path / "labels.csv").write_bytes(saved.encode())


@pytest.mark.skipif(not BROWSER, reason="needs Chromium")
def test_two_reviews_of_a_recording_add_up_and_label_nothing_else(guardian, tmp_path):
    recording = Recording(tmp_path / "recorded", 10**9)
    for name in IDS:
        verdict = Request(name, "lift").verdict(Judgement(outcome=Outcome.FAIL))
        recording.save(name, Report(verdict, Timeline((View("main", flat(0), flat(90)),))))
    guardian("evaluate", "recorded", "--out", "out")
    assert "The node said FAIL." in (tmp_path / "out/report.html").read_text()
    review(tmp_path, [(IDS[0], True, ""), (IDS[1], False, "wrong_object")])
    guardian("evaluate", "recorded", "--out", "out", "--labels", "labels.csv")
    review(tmp_path, [(IDS[2], False, "")])
    guardian("evaluate", "recorded", "--out", "out", "--labels", "labels.csv")
    rows = map(json.loads, (tmp_path / "out/verdicts.jsonl").read_text().splitlines())
    truths = [(row["success"], row["category"]) for row in rows]
    assert truths == [(True, ""), (False, "wrong_object"), (False, ""), (None, "")]
    assert "\"'=cmd" in (tmp_path / "labels.csv").read_text()
