"""Only a process that has the run's secret can be one of its ranks."""

import contextlib
import http.client
import os
from pathlib import Path

import psutil
import pytest

from tests import servers
from tests.helpers import ROOT, toy
from tests.processes import GLOO, R2D2, loopback_only, overrides, started, wait_until
from tests.run_folders import records

pytestmark = pytest.mark.cluster
TRAIN = [*R2D2, "train", *overrides(toy("Counting", network__core="none")), "--run-dir=a"]


def test_a_rank_with_another_secret_is_refused_before_the_run_begins():
    each_its_own = ["sh", "-c", 'R2D2_SECRET=$HOROVOD_RANK exec "$@"', "sh"]
    with started([*loopback_only(), *GLOO, *each_its_own, *TRAIN, "stop.updates=1"]) as process:
        printed = process.communicate(timeout=120)[0]
    assert process.returncode and "has not the same secret" in printed and not Path("a").exists()


def a_launch_on_one_host():
    script = [ROOT / "launch/one-host.sh", 2, "a", *TRAIN[4:-1], "log.every_seconds=0.1"]
    environ = os.environ | {"db_pass": "hush-hush", "HOROVOD_GLOO_TIMEOUT_SECONDS": "60"}
    with started([*script, "env.controls.note=${db_pass}"], env=environ) as process:
        wait_until(lambda: records("a"), process=process)
        ports = set()
        for member in psutil.Process(process.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                assert "hush-hush" not in " ".join(member.cmdline())
                ports.add(member.environ().get("HOROVOD_GLOO_RENDEZVOUS_PORT"))
        (rendezvous,) = map(int, ports - {None})
        listening = [x.laddr for x in psutil.net_connections() if x.status == "LISTEN"]
        assert {x.ip for x in listening} == {"127.0.0.1"} and rendezvous in {
            x.port for x in listening
        }
        connection = http.client.HTTPConnection("127.0.0.1", rendezvous, timeout=10)
        connection.request("PUT", "/global/0", b"")
        assert connection.getresponse().status == 403


def test_the_scripts_listen_narrowly_refuse_strangers_and_put_no_variable_on_a_command_line():
    servers.isolated(a_launch_on_one_host)
