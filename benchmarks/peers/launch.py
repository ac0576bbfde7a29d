"""Installs a trainer in an environment of its own, and watches one run of it."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from r2d2.cluster.ray_switches import SWITCHES

Line = tuple[float, int, float | None]  # Seconds since the command, trained steps, mean return.

_SETTLING_SECONDS = 8
LOOPBACK_ONLY = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
LOOPBACK_ONLY += ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def python_with(folder: Path, packages: list[str]) -> str:
    if not packages:
        return sys.executable
    python, done = str(folder / "bin/python"), folder / "installed"
    if not done.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        # With bytecode, as its users have it. Compiling PyTorch at each start would lose it races.
        subprocess.run([python, "-m", "pip", "install", "-q", "--compile", *packages], check=True)
        if (script := Path(__file__).with_name(f"install_{folder.name}.py")).exists():
            subprocess.run([python, script], check=True)
        done.touch()
    return python


@contextlib.contextmanager
def _started(command: list[str], folder: Path) -> Iterator[psutil.Popen]:
    # Without this file in its home, a peer's Ray would ask cloud metadata services about its host.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch, (folder / "log").open("w") as log:
        environ = os.environ | SWITCHES | {"HOME": str(folder), "TMPDIR": scratch}
        environ |= {"WANDB_MODE": "disabled", "RAY_USAGE_STATS_REPORT_URL": "none"}
        environ.pop("PYTHONDONTWRITEBYTECODE", None)
        environ.pop("XDG_CACHE_HOME", None)  # Each run is a first one, with nothing compiled.
        command = [*LOOPBACK_ONLY, *command]
        process = psutil.Popen(command, stdout=log, stderr=log, env=environ, cwd=folder)
        try:
            yield process
        finally:
            family = _family(process)
            for member in family:
                with contextlib.suppress(psutil.Error):
                    member.kill()
            process.wait()
            psutil.wait_procs(family, 1)


def _family(process: psutil.Popen) -> list[psutil.Process]:
    return [*process.children(recursive=True), process] if process.poll() is None else []


def _bytes_held(process: psutil.Popen) -> int:
    total = 0
    for member in _family(process):
        with contextlib.suppress(psutil.Error):
            total += member.memory_full_info().pss
    return total


def watch(
    python: str, name: str, job: dict[str, Any], folder: Path, enough: Callable[[list[Line]], Any]
) -> tuple[list[Line], float]:
    """The run's progress until `enough` or the job's limit, and the megabytes that it held."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "progress.jsonl").touch()
    script = Path(__file__).resolve().with_name(f"with_{name}.py")
    command = [python, str(script), json.dumps(job | {"folder": str(folder)})]
    began, lines, memory = time.time(), list[Line](), 0
    with _started(command, folder) as process, (folder / "progress.jsonl").open() as progress:
        while not enough(lines) and time.time() - began < job["limit"]:
            if process.poll() is not None:
                sys.exit(f"{name} failed. See {folder / 'log'}")
            time.sleep(0.25)
            lines += [(at - began, *rest) for at, *rest in map(json.loads, progress.readlines())]
            if not memory and lines and lines[-1][0] > lines[0][0] + _SETTLING_SECONDS:
                memory = _bytes_held(process)
        memory = memory or _bytes_held(process)
    return lines, memory / 1e6
