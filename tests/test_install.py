"""The package as users install it, away from the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.processes import loopback_only
from tests.run_folders import summary

pytestmark = pytest.mark.cluster  # It needs a package index, for setuptools.


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_a_preset(source, tmp_path):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, "copy", ignore=ignored)
    pip = [sys.executable, "-m", "pip", "-q"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "./copy"], check=True)
        package = next(Path().glob("*.whl"))
    else:
        git = ["git", "-C", "copy", "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in ["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]:
            subprocess.run([*git, *command], check=True)
        package = f"git+file://{tmp_path}/copy"
    subprocess.run([*pip, "install", "--no-deps", "--target", "site", package], check=True)
    shutil.rmtree("copy")
    assert Path("site/r2d2/presets/cartpole-impala.yaml").is_file()
    command = ["site/bin/r2d2", "train", "cartpole-impala", "stop.updates=5", "--run-dir", "a"]
    command.append("learner.xla=false")
    subprocess.run([*loopback_only(), f"PYTHONPATH={tmp_path}/site", *command], check=True)
    assert summary("a")["updates"] == 5
