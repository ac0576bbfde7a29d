"""The program of a tracker's own process."""

import json
import os
import re
from multiprocessing.connection import Connection
from typing import Any

from r2d2.errors import InputError
from r2d2.monitor.trackers import CHECK, TrackedRun

Records = list[tuple[float, dict[str, Any]]]  # Each with its time.

# Both clients would send telemetry, and Databricks' and AWS's would look for keys at a cloud's
# metadata address. They read these on import.
_SWITCHES = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
_SWITCHES |= {"WANDB_ERROR_REPORTING": "false"}
_DEFAULTS = {"AWS_EC2_METADATA_DISABLED": "true", "WANDB_SILENT": "true"}
_DEFAULTS |= {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_DEFAULTS |= {"MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true", "MLFLOW_LOGGING_LEVEL": "ERROR"}
_MOST_METRICS, _MOST_PARAMETERS, _MOST_TEXT = 900, 90, 6000  # In one request to MLflow.


class Mlflow:
    """A run is found again by its tag. A sweep's trials are children of one run."""

    def __init__(self, run: TrackedRun) -> None:
        import mlflow

        self._client, self._experiment = self.connect()
        self._entities, self._clock = mlflow.entities, run.clock
        tags = {}
        if run.group:
            tags["mlflow.parentRunId"] = self._find(run.group, run.group, {}).info.run_id
            self._client.set_terminated(tags["mlflow.parentRunId"])
        found = self._find(run.id, run.name, tags)
        self._id, stored = found.info.run_id, found.data.params
        self.reached = found.data.metrics.get(run.clock, -1)
        self._client.update_run(self._id, "RUNNING")
        texts = {key: _text(value) for key, value in run.settings.items()}
        new = [self._entities.Param(key, text) for key, text in texts.items() if key not in stored]
        for start in range(0, len(new), _MOST_PARAMETERS):
            self._client.log_batch(self._id, params=new[start : start + _MOST_PARAMETERS])
        for key in (key for key, text in texts.items() if stored.get(key, text) != text):
            self._client.set_tag(self._id, f"changed.{key}", texts[key])  # A parameter cannot.

    def log(self, records: Records) -> None:
        metrics = [
            self._entities.Metric(_metric_name(name), value, int(1e3 * time), record[self._clock])
            for time, record in records
            for name, value in record.items()
        ]
        for start in range(0, len(metrics), _MOST_METRICS):
            self._client.log_batch(self._id, metrics[start : start + _MOST_METRICS])

    def finish(self, summary: dict[str, Any] | None) -> None:
        tags = [self._entities.RunTag(f"summary.{k}", _text(x)) for k, x in (summary or {}).items()]
        self._client.log_batch(self._id, tags=tags)
        reason = (summary or {}).get("stopped_by", "error")
        status = {"error": "FAILED", "SIGINT": "KILLED", "SIGTERM": "KILLED"}
        self._client.set_terminated(self._id, status.get(reason, "FINISHED"))

    @staticmethod
    def connect() -> tuple[Any, str]:
        """The client and the experiment's id. An InputError is one that waiting cannot mend."""
        import mlflow

        try:
            client = mlflow.MlflowClient()  # It asks no server yet, but opens any other store.
        except Exception as error:
            raise InputError(
                f"MLflow cannot open its store ({type(error).__name__}). Set "
                "MLFLOW_TRACKING_URI to a server's address. For a database of your own, such as "
                "the default sqlite:///mlflow.db, run: pip install mlflow"
            ) from None
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", "r2d2")
        found: Any
        if number := os.environ.get("MLFLOW_EXPERIMENT_ID"):
            try:
                found = client.get_experiment(number)
            except mlflow.MlflowException as error:
                if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                    raise
                raise InputError(f"No experiment has MLFLOW_EXPERIMENT_ID={number}.") from None
        elif not (found := client.get_experiment_by_name(name)):
            return client, client.create_experiment(name)
        if found.lifecycle_stage == "deleted":
            raise InputError(
                f"MLflow's experiment {found.name!r} is deleted. Name another in "
                f"MLFLOW_EXPERIMENT_{'ID' if number else 'NAME'}, or run: mlflow experiments "
                f"restore --experiment-id {found.experiment_id}"
            )
        return client, found.experiment_id

    def _find(self, key: str, name: str, tags: dict[str, str]) -> Any:
        """The oldest run with this key. Trials that start together may each make their parent."""
        key = key.encode().hex() if not key.isalnum() else key

        def oldest() -> Any:
            query, order = f"tags.r2d2_id = '{key}'", ["attributes.start_time ASC"]
            runs = self._client.search_runs([self._experiment], query, order_by=order)
            return runs[0] if runs else None

        if not (found := oldest()):
            made = self._client.create_run(self._experiment, None, tags | {"r2d2_id": key}, name)
            if (found := oldest() or made).info.run_id != made.info.run_id:
                self._client.delete_run(made.info.run_id)
        return found


class Wandb:
    def __init__(self, run: TrackedRun) -> None:
        import wandb

        # Its system monitor can ask a cloud's metadata address, and its own notes of the process
        # have the command line and the machine.
        quiet = ("x_disable_stats", "x_disable_meta", "x_disable_machine_info", "disable_git")
        settings: dict[str, Any] = dict.fromkeys(quiet, True)
        self._run = wandb.init(
            id=run.id,
            resume="allow",
            name=os.environ.get("WANDB_NAME", run.name),
            project=os.environ.get("WANDB_PROJECT", "r2d2"),
            group=os.environ.get("WANDB_RUN_GROUP", run.group),
            dir=os.environ.get("WANDB_DIR", run.folder),
            config=run.settings,
            allow_val_change=True,
            settings=wandb.Settings(console="off", x_save_requirements=False, **settings),
        )
        self._run.define_metric("*", step_metric=run.clock)  # Its own steps cannot go back.
        self.reached = self._run.summary.get(run.clock, -1) if self._run.resumed else -1

    def log(self, records: Records) -> None:
        for _, record in records:
            self._run.log(record)

    def finish(self, summary: dict[str, Any] | None) -> None:
        self._run.summary.update(summary or {})
        self._run.finish(int((summary or {}).get("stopped_by", "error") == "error"))


def _text(value: Any) -> str:
    return (value if isinstance(value, str) else json.dumps(value))[:_MOST_TEXT]


def _metric_name(name: str) -> str:
    """MLflow takes few characters, and nothing that could be read as another path."""
    parts = (re.sub(r"[^\w. -]|^\.*$", "_", part) for part in name[:240].split("/"))
    return "/".join(parts)


def _why_unusable() -> str | None:
    try:
        Mlflow.connect()
    except InputError as error:
        return str(error)
    except Exception:  # A server that is down may come back.
        pass
    return None


def serve(line: Connection, notes: int) -> None:
    os.environ |= _DEFAULTS | dict(os.environ) | _SWITCHES
    os.nice(10)
    client: Any = None
    last = False
    if line.recv() == CHECK:
        line.send(_why_unusable())
        return
    while not last:
        name, run, records, last, summary = line.recv()
        try:
            client = client or {"mlflow": Mlflow, "wandb": Wandb}[name](run)
            # After a resume from an earlier checkpoint, a curve must not double back.
            client.log([(time, x) for time, x in records if x[run.clock] > client.reached])
            if last:
                client.finish(summary)
            line.send(None)
        except Exception as error:  # Each client has its own.
            line.send(f"{type(error).__name__}: {error}".splitlines()[0][:300])
