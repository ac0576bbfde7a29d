"""Real servers on loopback, for tests that run where there is no other network."""

import contextlib
import os
import socket
import subprocess
import sys

from tests.helpers import ROOT
from tests.processes import loopback_only, started, wait_until

KEYS = {"AWS_ACCESS_KEY_ID": "made-up-id", "AWS_SECRET_ACCESS_KEY": "made-up-secret"}
SWITCHES = {"MLFLOW_DISABLE_TELEMETRY": "true", "AWS_EC2_METADATA_DISABLED": "true"}
S3_PORT, MLFLOW_PORT = 9000, 5000


def isolated(function):
    """Runs a function of a test module in a network namespace, where the ports are all free."""
    module = f"tests.{os.path.relpath(function.__code__.co_filename, ROOT / 'tests')[:-3]}"
    program = f"from {module.replace('/', '.')} import {function.__name__} as f; f()"
    environ = [f"PYTHONPATH={ROOT}", f"HOME={os.getcwd()}"]
    subprocess.run([*loopback_only(), *environ, sys.executable, "-c", program], check=True)


@contextlib.contextmanager
def server(module, port, *arguments):
    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = [sys.executable, "-m", module, *arguments, "--host=127.0.0.1", f"--port={port}"]
    with (
        open(f"{module}.log", "a") as log,
        started(command, stdout=log, env=os.environ | SWITCHES) as process,
    ):
        wait_until(listening, process=process)
        yield process


@contextlib.contextmanager
def s3():
    """With the bucket `runs`."""
    import s3fs

    os.environ |= KEYS | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{S3_PORT}"}
    with server("moto.server", S3_PORT) as process:
        s3fs.S3FileSystem(skip_instance_cache=True).mkdir("runs")
        yield process


def mlflow_server():
    os.environ["MLFLOW_TRACKING_URI"] = f"http://someone:made-up-password@127.0.0.1:{MLFLOW_PORT}"
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    store = "--backend-store-uri=sqlite:///mlflow.db"
    return server("mlflow", MLFLOW_PORT, "server", store, "--workers=1")
