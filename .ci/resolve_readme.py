"""Resolves each `pip install` of the README with the pip of a new virtual environment."""

import re
import shlex
import subprocess
import tempfile
import venv
from pathlib import Path

blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", Path("README.md").read_text())
lines = re.findall(r"pip install ([^&\n]+)", "".join(blocks))
assert lines, "The README has no `pip install` line."
with tempfile.TemporaryDirectory() as folder:
    venv.create(folder, with_pip=True)
    for line in lines:
        print(f"Resolving: pip install {line}", flush=True)
        command = [f"{folder}/bin/pip", "install", "-qq", "--dry-run", *shlex.split(line)]
        subprocess.run(command, check=True)
