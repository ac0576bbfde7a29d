"""Does under `srun` what horovodrun does over ssh: gives each rank its place and a rendezvous."""

import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Mapping

from r2d2.cluster.rendezvous import GUARDED, make_server
from r2d2.errors import RunError

_WAIT_SECONDS = 300


def tasks_per_node(text: str) -> list[int]:
    """Expands Slurm's form, such as `2(x3),1`."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", text)
    return [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]


def rendezvous(environ: Mapping[str, str]) -> tuple[str, int]:
    host = environ.get("R2D2_RENDEZVOUS_HOST")
    if not host:
        command = ["scontrol", "show", "hostnames", environ["SLURM_STEP_NODELIST"]]
        host = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[0]
    # Below the ports that Linux hands out by itself, and different for jobs that share a node.
    port = 20_000 + (int(environ["SLURM_JOB_ID"]) * 7 + int(environ["SLURM_STEP_ID"])) % 10_000
    return host, int(environ.get("R2D2_RENDEZVOUS_PORT", port))


def meet_under_slurm() -> None:
    from horovod.runner.common.util.hosts import HostInfo, get_host_assignments
    from horovod.runner.gloo_run import create_slot_env_vars

    counts = tasks_per_node(os.environ["SLURM_STEP_TASKS_PER_NODE"])
    hosts = [HostInfo(f"node{index}", count) for index, count in enumerate(counts)]
    slots = get_host_assignments(hosts, sum(counts))
    rank = sum(counts[: int(os.environ["SLURM_NODEID"])]) + int(os.environ["SLURM_LOCALID"])
    host, port = rendezvous(os.environ)
    if not counts[1:]:
        host, os.environ["HOROVOD_GLOO_IFACE"] = "127.0.0.1", "lo"
    if rank == 0:
        try:
            server = make_server((_own_address(host, alone=not counts[1:]), port))
        except OSError as error:
            raise RunError(
                f"Cannot listen on {port} ({error}). Set R2D2_RENDEZVOUS_PORT."
            ) from None
        server.init(slots)
        threading.Thread(target=server.serve_forever, daemon=True).start()
    _wait_for(host, port)
    os.environ.update(
        create_slot_env_vars(slots[rank]),
        HOROVOD_GLOO_RENDEZVOUS_ADDR=host,
        HOROVOD_GLOO_RENDEZVOUS_PORT=str(port),
        HOROVOD_CONTROLLER="gloo",
        HOROVOD_CPU_OPERATIONS="gloo",
        **{GUARDED: "1"},
    )


def _own_address(host: str, alone: bool) -> str:
    """If its name resolves to loopback here, as it often does, it has to listen everywhere."""
    address = socket.gethostbyname(host)
    return "" if address.startswith("127.") and not alone else address


def _wait_for(host: str, port: int) -> None:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            return socket.create_connection((host, port), timeout=5).close()
        except OSError as error:
            if time.monotonic() > deadline:
                raise RunError(
                    f"Rank 0 does not answer at {host}:{port} ({error}). "
                    "Set R2D2_RENDEZVOUS_HOST to an address of the job's first node."
                ) from None
            time.sleep(0.5)
