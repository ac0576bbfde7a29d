"""Trackers and the mirror, against a real MLflow server, W&B's offline mode and an S3 server."""

import contextlib
import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests import servers
from tests.helpers import ROOT, toy
from tests.processes import R2D2, overrides, r2d2, started, wait_until
from tests.run.network_trace import STRACE, addresses, beyond_loopback
from tests.run_folders import records, summary

ALL_ON = {"log.trackers": ["mlflow", "wandb"], "checkpoint.mirror": "s3://runs/a"}
ALL_ON |= {"log.every_seconds": 0.5, "checkpoint.every_seconds": 1, "network.core": "none"}


def wandb_records(folder):
    from wandb.proto.wandb_internal_pb2 import Record

    for file in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb")):
        data, place, piece = file.read_bytes(), 7, b""
        while place + 7 <= len(data):  # LevelDB's log: blocks of 32 KiB, and a header of 7 bytes.
            size, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
            piece, place = piece + data[place + 7 : place + 7 + size], place + 7 + size
            place += -place % 2**15 if -place % 2**15 < 7 else 0
            if kind in (1, 4):
                yield Record.FromString(piece)
                piece = b""


def a_run_that_moves():
    import s3fs

    os.environ |= {"WANDB_MODE": "offline", "WANDB_API_KEY": "made-up-" + 32 * "k"}
    with servers.s3() as s3, servers.mlflow_server() as tracker:
        arguments = overrides(toy("CartPole-v1", stop__env_steps=3000) | ALL_ON)
        arguments.append("env.controls.note=typed-password")
        s3fs.S3FileSystem().pipe_file("runs/a/", b"")  # As S3's console makes a folder.
        group = os.environ | {"R2D2_GROUP": "it's a sweep"}
        r2d2("train", *arguments, "--run-dir=a", prefix=STRACE, env=group)
        trace = Path("trace").read_text()
        assert beyond_loopback(trace) == [] and any("(9000)" in x for _, x in addresses(trace))
        shutil.move("a", "first")
        r2d2("train", "--resume=s3://runs/a", "--run-dir=b", "stop.env_steps=6000")
        both_trackers_have_one_run()
        curves_do_not_double_back()
        a_deleted_experiment_is_refused(arguments)
        scores = [r2d2("eval", x, "--json", "--episodes=3").stdout for x in ("s3://runs/a", "b")]
        assert scores[0] == scores[1]
        keyless = {k: x for k, x in os.environ.items() if k not in servers.KEYS}
        refused = r2d2("eval", "s3://runs/a", code=2, prefix=STRACE, env=keyless)
        assert "Check the address and the keys" in refused.stderr
        assert beyond_loopback(Path("trace").read_text()) == []
        it_finishes_when_the_servers_go_away([s3, tracker])
    for file in [*Path("first").rglob("*"), *Path("b").rglob("*"), Path("log")]:
        assert not file.is_file() or b"made-up" not in file.read_bytes(), file


def both_trackers_have_one_run():
    os.environ |= servers.SWITCHES
    import mlflow

    client, logged = mlflow.MlflowClient(), records("b")
    experiment = client.get_experiment_by_name("r2d2").experiment_id
    run, parent = sorted(client.search_runs([experiment]), key=lambda run: run.info.run_name)
    assert (run.info.status, run.data.tags["mlflow.parentRunId"]) == (
        "FINISHED",
        parent.info.run_id,
    )
    assert "typed-password" not in str(run.data)
    assert run.data.params["agent.name"] == "impala" and parent.info.run_name == "it's a sweep"
    assert run.data.tags["changed.stop.env_steps"] == "6000"
    assert run.data.tags["summary.updates"] == str(summary("b")["updates"])
    history = client.get_metric_history(run.info.run_id, "updates")
    assert sorted((x.step, x.value) for x in history) == [
        (x["env_steps"], x["updates"]) for x in logged
    ]

    found = [*wandb_records("first"), *wandb_records("b")]
    assert "typed-password" not in str(found)
    runs = {(x.run.run_id, x.run.run_group) for x in found if x.HasField("run")}
    assert runs == {(json.loads(Path("b/tracking.json").read_text())["id"], "it's a sweep")}

    def values(items, key):
        return [json.loads(x.value_json) for x in items if key in (x.key, *x.nested_key)]

    assert values((x for y in found for x in y.history.item), "updates") == [
        x["updates"] for x in logged
    ]
    assert (
        values((x for y in found for x in y.summary.update), "stopped_by") == ["stop.env_steps"] * 2
    )
    assert "impala" in values((x for y in found for x in y.run.config.update), "agent.name")


def curves_do_not_double_back():
    import mlflow

    shutil.rmtree(sorted(Path("b/checkpoints").iterdir())[-1])  # As if it had been killed.
    Path("b/tracking.json").write_text(Path("first/tracking.json").read_text())
    r2d2("train", "--resume=b", "stop.env_steps=6500", "log.every_seconds=0")
    client = mlflow.MlflowClient()
    runs = client.search_runs([client.get_experiment_by_name("r2d2").experiment_id])
    points = [x for run in runs for x in client.get_metric_history(run.info.run_id, "updates")]
    steps = [x.step for x in sorted(points, key=lambda x: x.timestamp)]
    assert steps == sorted(steps) and steps[-1] >= 6500


def a_deleted_experiment_is_refused(arguments):
    import mlflow

    client = mlflow.MlflowClient()
    client.delete_experiment(client.create_experiment("gone"))
    environ = os.environ | {"MLFLOW_EXPERIMENT_NAME": "gone"}
    assert "is deleted" in r2d2("train", *arguments, code=2, env=environ).stderr
    # What mlflow-skinny lacks to open its default store.
    Path("skinny").mkdir()
    Path("skinny/sqlalchemy.py").write_text("raise ImportError")
    environ = {k: x for k, x in os.environ.items() if k != "MLFLOW_TRACKING_URI"}
    refused = r2d2("train", *arguments, code=2, env=environ | {"PYTHONPATH": "skinny"})
    assert "Set MLFLOW_TRACKING_URI" in refused.stderr


def it_finishes_when_the_servers_go_away(processes):
    command, before = [*R2D2, "train", "--resume=b", "stop.env_steps=null"], len(records("b"))
    with (
        open("log", "w") as log,
        started([*command, "optimizer.learning_rate=1e-3"], stdout=log) as run,
    ):
        wait_until(lambda: len(records("b")) > before + 2, process=run)
        for member in psutil.Process(run.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                assert "made-up" not in " ".join(member.cmdline())
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
        told = "Cannot upload to s3://runs/a", "Cannot reach mlflow"
        wait_until(lambda: all(text in Path("log").read_text() for text in told), process=run)
        updates = records("b")[-1]["updates"]
        wait_until(lambda: records("b")[-1]["updates"] > updates, process=run)
        r2d2("stop", "b")
        assert run.wait(60) == 1
    assert "s3://runs/a lacks the run's end" in Path("log").read_text()


@pytest.mark.cluster
def test_a_run_moves_to_another_machine_as_one_tracked_run_and_outlives_its_servers():
    servers.isolated(a_run_that_moves)


def test_the_kubernetes_job_fits_the_schema_and_its_arguments_load():
    import kubernetes_validate
    import yaml

    from r2d2.config.load import load_config

    job = yaml.safe_load((ROOT / "launch/kubernetes.yaml").read_text())
    kubernetes_validate.validate(job, "1.34", strict=True)
    config, *more = job["spec"]["template"]["spec"]["containers"][0]["args"]
    assert load_config(config, [x for x in more if x[0] != "-"]).checkpoint.mirror.startswith("s3:")
    pod = job["spec"]["template"]["spec"]  # Passing a limit of its own counts as a failure.
    assert pod["containers"][0]["resources"]["limits"]["ephemeral-storage"]
    assert pod["volumes"][0]["emptyDir"]["sizeLimit"]
    job["spec"]["backofLimit"] = 1
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(job, "1.34", strict=True)
