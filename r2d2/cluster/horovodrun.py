"""Horovod's own launcher for Gloo, less its leaks.

As it comes, it puts the whole environment on command lines, which anyone on a host can read, and
its rendezvous is open to anyone on any interface.
"""

import os
import re
import secrets
import shlex
import subprocess
import sys
import threading
from typing import Any

from r2d2.cluster import rendezvous, secret
from r2d2.errors import InputError, RunError

_PROBE = (
    "import runpy, sys; sys.argv[1:] = sys.stdin.read().split(); "
    "runpy.run_module('horovod.runner.task_fn', run_name='__main__')"
)


def horovodrun(arguments: list[str]) -> None:
    try:
        from horovod.runner import gloo_run, launch
        from horovod.runner.common.util import env
        from horovod.runner.driver import driver_service
        from horovod.runner.http import http_server
    except ImportError:
        raise InputError("Horovod is not installed. Run `r2d2 install-horovod`.") from None

    os.environ |= {secret.VARIABLE: secrets.token_hex(32), rendezvous.GUARDED: "1"}
    # Ranks on this host inherit the environment. The others read it from ssh's input.
    passed = [name for name in os.environ if re.fullmatch(r"[A-Za-z_]\w*", name)]
    lines = [
        f"export {x}={shlex.quote(os.environ[x])}\n" for x in filter(env.is_exportable, passed)
    ]
    with open(os.memfd_create("environment"), "wb") as memory:
        memory.write(os.fsencode("".join(lines)))
        memory.flush()
        own, by_ssh, launch_gloo = {*os.environ}, gloo_run.get_remote_command, gloo_run.launch_gloo

        def remote_command(command: str, **where: Any) -> str:
            command = shlex.quote('eval "$(cat)"; ') + command
            return f"{by_ssh(command, **where)} </proc/{os.getpid()}/fd/{memory.fileno()}"

        def launch_on(
            command: Any, run: Any, settings: Any, nics: Any, environ: Any, ip: str
        ) -> None:
            http_server.find_port = lambda _: _listening(ip)
            added = {name: value for name, value in environ.items() if name not in own}
            launch_gloo(command, run, settings, nics, added, ip)

        gloo_run.get_remote_command, gloo_run.launch_gloo = remote_command, launch_on
        driver_service._launch_task_servers = _probe_hosts
        # It would load TensorFlow to find out. Each rank does that anyway, and checks.
        launch.gloo_built = lambda verbose: True
        sys.argv = ["r2d2 horovodrun", "--gloo", *arguments]
        try:
            launch.run_commandline()
        except (RuntimeError, ValueError) as error:
            raise RunError(str(error).strip()) from None


def _probe_hosts(hosts: list[str], local: set[str], addresses: Any, settings: Any) -> None:
    """Starts the programs that find a common interface. Their arguments hold a key."""
    from horovod.runner.common.util import codec
    from horovod.runner.util.remote import get_remote_command

    ssh = {"port": settings.ssh_port, "identity_file": settings.ssh_identity_file}
    for index, host in enumerate(hosts):
        command = shlex.join([sys.executable, "-c", _PROBE])
        if host not in local:
            command = get_remote_command(shlex.quote(command), host=host, **ssh)
        arguments = map(codec.dumps_base64, [index, len(hosts), addresses, settings])
        probe = subprocess.Popen(command, shell=True, stdin=subprocess.PIPE, text=True)
        threading.Thread(target=probe.communicate, args=[" ".join(arguments)], daemon=True).start()


def _listening(ip: str) -> tuple[Any, int]:
    server = rendezvous.make_server((ip, 0))
    return server, server.server_address[1]
