"""Starts, watches and ends the processes of a test."""

import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time

import psutil
import pytest

R2D2 = [sys.executable, "-m", "r2d2"]
GLOO = ["horovodrun", "--gloo", "-np", "2"]


def overrides(settings):
    return [f"{key}={json.dumps(value)}" for key, value in settings.items()]


def r2d2(*arguments, code=0, prefix=(), **options):
    command = [*prefix, *R2D2, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=380, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def loopback_only():
    """A command prefix: a new network namespace, and none of the dependencies' switches."""
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    prefix = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    need(shutil.which("unshare"), "unshare")
    need(subprocess.run([*prefix, "true"]).returncode == 0, "network namespaces and iproute2")
    unset = [f"--unset={name}" for name in os.environ if name.startswith(("RAY_", "ORT_"))]
    return [*prefix, "env", *unset]


def need(present, what):
    """CI installs everything, so there a missing tool is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def wait_until(condition, seconds=120, process=None):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            if process and process.stdout:
                os.set_blocking(process.stdout.fileno(), False)
                print((process.stdout.buffer.read() or b"").decode())
            pytest.fail("waited in vain")
        assert process is None or process.poll() is None or condition(), process.communicate()
        time.sleep(0.1)


def alive(processes):
    def running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if running(process)]


def titled(process, title):
    found = []
    for child in alive(psutil.Process(process.pid).children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            found += [child] * " ".join(child.cmdline()).startswith(title)
    return found


@contextlib.contextmanager
def started(command, **options):
    """A process in a session of its own. What is left of it at the end is killed."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # Tests that run in the background pass on an ignored SIGINT, which no script can trap.
    command = ["env", "--default-signal=INT", *command]
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **pipes | options)
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in [
                process,
                *psutil.Process(process.pid).children(True),
            ]:  # Or it restarts them.
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def need_package(name):
    need(importlib.util.find_spec(name), f"{name}, of the `conventions` extra")
