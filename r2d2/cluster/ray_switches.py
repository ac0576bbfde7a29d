"""Imports Ray with its calls to outside addresses off. Nothing else may import it first."""

import os
from typing import Any

# Daemons and workers inherit these.
SWITCHES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Despite its name: keeps Ray from finding its own address by routing toward a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "ORT_DISABLE_TELEMETRY": "1",
}


def import_ray() -> Any:
    os.environ.update(SWITCHES)
    import ray

    ray._private.ray_constants.ENABLE_RAY_CLUSTER = False  # In case it was imported before.
    return ray


def import_ray_to_start_a_node() -> Any:
    """Also removes the daemons that a run does not use. No setting of Ray's does that.

    The API server asks cloud metadata services who hosts it, even with the dashboard and usage
    statistics off. If Ray renames any of these, the run fails here and makes no call.
    """
    ray = import_ray()
    import ray._private.node as node

    for daemon in ("start_api_server", "start_monitor", "start_ray_client_server"):
        getattr(node.Node, daemon)
        setattr(node.Node, daemon, lambda *args, **kwargs: None)
    # With Ray's `default` extra installed, its agents would open ports for metrics and jobs.
    ray._private.utils.get_dashboard_dependency_error()
    ray._private.utils.get_dashboard_dependency_error = ImportError
    return ray
