"""The import contract sees only `import` lines. A judge's loader is imported by name."""

import subprocess
import sys

import pytest

pytest.importorskip("rclpy")

SCRIPT = """
import sys
import guardian_ros.ros.node.main
from guardian_ros import Settings
from guardian_ros.judges.load import load_judge
from guardian_ros.outputs.diagnoser import load_diagnosis

def packages():
    names = (name.split(".") for name in sys.modules if name.startswith("guardian_ros."))
    return {".".join(n[1:3]) for n in names if n[1] in ("research", "teach", "evaluate", "sim")}

for judge in ("", "cell", sys.argv[1]):
    load_judge(Settings(judge=judge, runtime="cpu", threads=1)).close()
assert packages() == set(), packages()
assert "torch" not in sys.modules
load_diagnosis(Settings())
assert "research.diagnose" in packages()
"""


def test_a_node_imports_no_research_until_it_is_set_to(watching_judge):
    subprocess.run([sys.executable, "-c", SCRIPT, watching_judge], check=True, timeout=600)
