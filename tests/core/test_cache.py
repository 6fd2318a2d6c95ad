"""Compiled code is kept between runs, and never outlives an upgrade."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import napari_evidence

CALLER = """
from napari_evidence.core.compiled import kernel
from .callee import answer

@kernel
def ask():
    return answer()

print(ask(), sum(ask.stats.cache_hits.values()))
"""


def test_a_changed_kernel_is_compiled_anew_in_its_callers(tmp_path):
    package = tmp_path / "napari_evidence"
    shutil.copytree(Path(napari_evidence.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "caller.py").write_text(CALLER)

    def run(answer):
        (package / "callee.py").write_text(f"from .core.compiled import kernel\n@kernel\ndef answer(): return {answer}")
        command = [sys.executable, "-B", "-m", "napari_evidence.caller"]
        return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True).split()

    assert [run(1), run(1), run(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
