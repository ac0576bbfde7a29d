"""Joins this process to a Ray, as a driver."""

import contextlib
import logging
import signal
import socket
import threading
import uuid
from collections.abc import Iterator

import psutil

from r2d2.cluster.ray_token import require_token
from r2d2.cluster.workers import ray
from r2d2.errors import InputError, RunError
from r2d2.ranks.group import Group


@contextlib.contextmanager
def connection(address: str, shared: bool, group: Group) -> Iterator[None]:
    """`shared` is true for the user's own cluster."""
    if ray.is_initialized():
        raise InputError("This process already uses a Ray. Call ray.shutdown() before training.")
    namespace = group.broadcast(f"r2d2-{uuid.uuid4().hex}")
    node = _node_here(address) if shared else None
    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(
            address=address, namespace=namespace, logging_level=logging.ERROR, _node_ip_address=node
        )
    except (ConnectionError, ray.exceptions.AuthenticationError) as error:
        raise RunError(f"Cannot join the Ray at {address}: {error}") from error
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, handler)  # Ray has replaced it.
    try:
        yield
    finally:
        ray.shutdown()


def _node_here(address: str) -> str:
    """The address of this host's node. Ray itself takes a minute or more to report these errors.

    Ray would take any node whose process it can see, even one in another network namespace.
    """
    require_token()
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"ray.address: no Ray answers at the host:port {address} ({error})."
        ) from None
    own = {entry.address for entries in psutil.net_if_addrs().values() for entry in entries}
    for process in psutil.process_iter(["name", "cmdline"]):
        arguments = (process.info["cmdline"] or []) if process.info["name"] == "raylet" else []
        flags = dict(argument.partition("=")[::2] for argument in arguments)
        # Another run's private Ray on this host has another port.
        if flags.get("--node_ip_address") in own and flags["--gcs-address"].endswith(f":{port}"):
            return flags["--node_ip_address"]
    raise InputError(
        f"A learner's host must be a node of the cluster. On {socket.gethostname()}, run: "
        f"r2d2 ray-node --ip THIS_HOST --join {address} --cpus 0"
    )
