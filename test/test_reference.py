"""docs/reference/node.md says what the code does."""

import re
from pathlib import Path

from guardian_ros.console import access
from guardian_ros.core import pixels, question, request
from guardian_ros.core.settings import Camera, Settings, SignalSource, server_fields
from guardian_ros.core.settings.spec import specs
from guardian_ros.core.timeline.signal import MAX_CHANNELS, MAX_SIGNALS
from guardian_ros.core.verdict import CATEGORIES, Fault
from guardian_ros.outputs import diagnoser, recorder
from guardian_ros.ros.node import labelling
from guardian_ros.sensing import buffer
from guardian_ros.sensing.signals.buffer import MAX_BUFFERED
from guardian_ros.sensing.signals.collector import MAX_KEPT
from guardian_ros.verifier import ledger, passed, registry, store, verifier

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/reference/node.md").read_text(encoding="utf-8")


def section(title):
    return PAGE.split(f"## {title}\n")[1].split("\n## ")[0]


def parameter_rows():
    camera = {f"camera.<name>.{name}": spec for name, spec in specs(Camera).items()}
    signal = {f"signal.<name>.{name}": spec for name, spec in specs(SignalSource).items()}
    for name, spec in (camera | signal | specs(Settings)).items():
        default = spec.default
        if isinstance(default, tuple):
            default = f"[{', '.join(default)}]"
        default = str(default).lower() if isinstance(default, bool) else default
        default = '""' if default == "" else default
        yield f"| `{name}` | `{default}` | {spec.allowed} | {spec.description} |"


def test_the_parameter_table_matches_the_settings():
    rows = [line for line in section("Parameters").splitlines() if line.startswith("| `")]
    assert rows[2:] == list(parameter_rows()), "\n".join(parameter_rows())


def test_every_fault_category_and_verdict_field_is_listed():
    faults = {code for name, code in vars(Fault).items() if name.isupper()}
    assert set(re.findall(r"^\| `(\w+)`", section("Faults"), re.MULTILINE)) == faults
    message = (ROOT / "msg/Verdict.msg").read_text()
    fields = re.findall(r"^[\w/\[\]]+ ([a-z_]+)", message, re.MULTILINE)
    assert [word for word in (*fields, *CATEGORIES) if f"`{word}`" not in section("Verdict")] == []


def test_the_limits_are_the_codes():
    rows = dict(re.findall(r"^\| (.+?) \| ([\d,]+)", section("Limits"), re.MULTILINE))
    assert {name: int(value.replace(",", "")) for name, value in rows.items()} == {
        "Cameras": question.MAX_VIEWS,
        "Signals": MAX_SIGNALS,
        "Channels in a signal": MAX_CHANNELS,
        "Samples buffered for a signal": MAX_BUFFERED,
        "Samples kept of a signal in one attempt": MAX_KEPT,
        "Pixels in a frame": pixels.MAX_PIXELS,
        "Characters in a task or subtask": question.MAX_TEXT_CHARS,
        "Characters in an id": request.MAX_ID_CHARS,
        "Steps in a plan": question.MAX_PLAN_STEPS,
        "Characters in a plan": question.MAX_PLAN_CHARS,
        "Open attempts": registry.MAX_OPEN,
        "Waiting requests": verifier.MAX_WAITING,
        "Attempts waiting to be recorded": recorder.MAX_UNSAVED,
        "Failures waiting for a diagnosis": diagnoser.MAX_UNDIAGNOSED,
        "Labels waiting to be saved": labelling.MAX_UNSAVED_LABELS,
        "Bytes in a request to the console": access.MAX_BODY_BYTES,
        "Characters in `server_fields`": server_fields.MAX_CHARS,
        "Episodes whose failed try keeps its start for a retry": ledger.MAX_FAILED,
        "Open checks of a step or a job": registry.MAX_OPEN,
        "Jobs whose passed steps are remembered": passed.MAX_JOBS,
        "Steps in a job that is checked": passed.MAX_STEPS,
        "MiB of passed steps' frames": passed.MAX_BYTES // 2**20,
        "Verdicts kept": store.MAX_KEPT,
        "MiB buffered for a camera": buffer.MAX_BYTES // 2**20,
        "MiB buffered for all cameras": buffer.MAX_TOTAL_BYTES // 2**20,
    }


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {"", *(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)}

    broken = []
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []
