"""One node of a Ray cluster that spans hosts."""

import os
import shutil

from r2d2.cluster.private_ray import object_store_bytes, short_temp_dir
from r2d2.cluster.ray_switches import import_ray_to_start_a_node
from r2d2.cluster.ray_token import make_token, require_token
from r2d2.messages import say
from r2d2.processes.descendants import adopt_orphans, end_descendants


def run_node(ip: str, cpus: int, gpus: int, port: int, join: str | None) -> None:
    """Blocks until a signal. Without `join` it is the head, and makes a token if there is none."""
    if not join:
        make_token()
    require_token()
    os.environ["RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"] = "0"
    ray = import_ray_to_start_a_node()
    # This process alone may span hosts, and it is told its address instead of probing for it.
    ray._private.ray_constants.ENABLE_RAY_CLUSTER = True
    ray._private.services.node_ip_address_from_perspective = lambda address=None: ip
    from ray.scripts.scripts import start

    adopt_orphans()
    folder = short_temp_dir()
    head = ["--head", f"--port={port}", "--include-dashboard=false"]
    arguments = [
        *([f"--address={join}"] if join else head),
        f"--temp-dir={folder}",
        f"--node-ip-address={ip}",
        f"--num-cpus={cpus}",
        f"--num-gpus={gpus}",
        f"--object-store-memory={object_store_bytes(1, say)}",
        '--resources={"TPU": 0}',
        "--min-worker-port=0",
        "--max-worker-port=0",
        "--dashboard-agent-listen-port=0",
        "--disable-usage-stats",
        "--block",
    ]
    try:
        start.main(arguments, standalone_mode=False)
    finally:
        end_descendants()
        shutil.rmtree(folder, ignore_errors=True)
