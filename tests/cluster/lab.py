"""Hosts in network namespaces, each with its own sshd, host name and working folder."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from tests.processes import need, started, wait_until

NAMES = ("alpha", "beta", "gamma")
ADDRESSES = {name: f"198.18.0.{number}" for number, name in enumerate(NAMES, 1)}


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


class Lab:
    """On every host, `work` is the same path and a different folder: `root / name`."""

    def __init__(self, root, stack):
        need(os.geteuid() == 0 and Path("/usr/sbin/sshd").exists(), "root and sshd")
        self.root, self.work, self._pids = root, root / "work", {}
        for folder in (self.work, root / "bin", *(root / name for name in NAMES)):
            folder.mkdir()
        self._configure()
        switch = self._namespace(stack, ["--net"], "ip link add lab up type bridge")
        for name in NAMES:
            mounts = {root / name: self.work, root / "hosts": "/etc/hosts"}
            mounts[root / "resolv.conf"] = "/etc/resolv.conf"
            setup = [shlex.join(["mount", "--bind", str(a), str(b)]) for a, b in mounts.items()]
            setup += [f"hostname {name}", "ip link set lo up", "mkdir -p /run/sshd"]
            pid = self._namespace(stack, ["--net", "--mount", "--uts"], " && ".join(setup))
            self._pids[name], outside = pid, ["nsenter", "-t", switch, "-n", "ip", "link"]
            run(*outside, "add", name, "type", "veth", "peer", "name", "eth0", "netns", pid)
            run(*outside, "set", name, "master", "lab", "up")
            run(*self.on(name), "ip", "address", "add", f"{ADDRESSES[name]}/24", "dev", "eth0")
            run(*self.on(name), "ip", "link", "set", "eth0", "up")
            stack.enter_context(
                started([*self.on(name), "/usr/sbin/sshd", "-D", "-f", root / "sshd"])
            )
        for name in NAMES:
            login = [*self.on("alpha"), "ssh", name, "true"]
            wait_until(lambda login=login: subprocess.run(login).returncode == 0, 20)

    def on(self, name):
        """A command prefix."""
        path = f"PATH={self.root}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        enter = ["nsenter", "-t", str(self._pids[name]), "-n", "-m", "-u"]
        return [*enter, "env", "-C", str(self.work), path, f"HOME={self.work}"]

    def pids_on(self, name):
        """Every process on a host, whoever started it."""
        own, found = os.readlink(f"/proc/{self._pids[name]}/ns/net"), set()
        for link in Path("/proc").glob("[0-9]*/ns/net"):
            with contextlib.suppress(OSError):
                if os.readlink(link) == own:
                    found.add(int(link.parts[2]))
        return found

    def kill(self, name, spared):
        """The host falls silent, and all but the `spared` processes die."""
        run(*self.on(name), "ip", "link", "set", "eth0", "down")
        for pid in self.pids_on(name) - spared:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def revive(self, name):
        run(*self.on(name), "ip", "link", "set", "eth0", "up")

    def _namespace(self, stack, kinds, setup):
        process = stack.enter_context(
            started(["unshare", *kinds, "sh", "-c", f"{setup} && echo up && exec sleep 3600"])
        )
        assert process.stdout.readline() == "up\n"
        return process.pid

    def _configure(self):
        root = self.root
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / "key")
        hosts = "".join(f"{address} {name}\n" for name, address in ADDRESSES.items())
        files = {
            "hosts": f"127.0.0.1 localhost\n{hosts}",
            "resolv.conf": "nameserver 127.0.0.1\n",
            "sshd": f"HostKey {root}/key\nAuthorizedKeysFile {root}/key.pub\nStrictModes no\n"
            f"PidFile none\nUsePAM yes\nSetEnv HOME={self.work}\n",
            "ssh": f"IdentityFile {root}/key\nUserKnownHostsFile /dev/null\n"
            "StrictHostKeyChecking no\nLogLevel ERROR\n",
            "bin/ssh": f'#!/bin/sh\nexec {shutil.which("ssh")} -F {root}/ssh "$@"\n',
        }
        for name, text in files.items():
            (root / name).write_text(text)
        (root / "bin/ssh").chmod(0o755)
