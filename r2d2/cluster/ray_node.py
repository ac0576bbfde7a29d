"""One node of a Ray cluster that spans hosts."""

import os
import secrets
import shutil
from pathlib import Path

from r2d2.cluster.private_ray import short_temp_dir
from r2d2.cluster.ray_switches import import_ray_to_start_a_node
from r2d2.system.errors import InputError
from r2d2.system.processes import adopt_orphans, end_descendants


def token_path() -> Path:
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")


def require_token() -> None:
    if "RAY_AUTH_TOKEN" not in os.environ and not token_path().is_file():
        raise InputError(
            f"Ray's token is not at {token_path()}. Copy that file from the cluster's head, or "
            "name it in RAY_AUTH_TOKEN_PATH."
        )


def run_node(ip: str, cpus: int, port: int, join: str | None) -> None:
    """Blocks until a signal. Without `join` it is the head, and makes a token if there is none."""
    if not join and not token_path().exists():
        token_path().parent.mkdir(parents=True, exist_ok=True)
        token_path().touch(0o600)
        token_path().write_text(secrets.token_hex(32))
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
        "--num-gpus=0",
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
