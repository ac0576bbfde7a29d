"""Builds real parts of the pipeline for tests, and runs the real command."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from r2d2.config.load import load_config
from r2d2.data.cutter import Cutter
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import EnvSpec, Leaf

ROOT = Path(__file__).parent.parent
TOYS = ROOT / "tests" / "toys.py"
R2D2 = [sys.executable, "-m", "r2d2"]
GLOO = ["horovodrun", "--gloo", "-np", "2"]

# Small, serial, and without the seconds that XLA and the ONNX conversion take.
TINY = {
    "agent.name": "impala",
    "actors.count": 0,
    "actors.envs": 4,
    "actors.runtime": "tensorflow",
    "learner.batch_size": 4,
    "learner.epochs": 1,
    "learner.minibatches": 1,
    "learner.xla": False,
    "network.head_size": 0,
    "network.hidden": [8],
    "network.core_size": 8,
    "optimizer.name": "adam",
    "sequence.length": 6,
    "replay.ratio": 4,
    "replay.min_fill": 48,
    "eval.every": None,
    "eval.episodes": 4,
}


def toy(name, **settings):
    """A config's mapping. Two underscores in a keyword stand for a dot."""
    changes = {key.replace("__", "."): value for key, value in settings.items()}
    return TINY | {"env.id": name if "-v" in name else f"{TOYS}:{name}"} | changes


def raw_toy(name, **settings):
    """For a comparison with a reference: in the task's own units, and with nothing scheduled."""
    units = {f"env.normalize_{x}": False for x in ("observations", "images", "rewards")}
    return toy(name, **{"stop.updates": 10**6} | units | settings)


@contextlib.contextmanager
def pipeline(settings, restore=lambda state: None, group=None):
    from r2d2.run.assembly.assemble import assemble
    from r2d2.run.assembly.placement import place
    from r2d2.run.start.resume import Origin
    from r2d2.system.group import Group

    config, group = load_config(settings), group or Group()
    with contextlib.ExitStack() as stack:
        placement = place(config, group, config.seed, stack)
        made = config, group, placement, lambda policies: restore(policies.first), config.seed
        parts = assemble(*made, Origin(), stack, print)
        trainer = parts.learner.trainer  # Beside the whole, the first policy's own parts.
        first = {"state": trainer.first.state, "stager": trainer.first.stager}
        yield SimpleNamespace(**parts._asdict(), **first, step=next(iter(trainer.steps.values())))


def shake(state, size=0.3):
    """Moves the weights far from their small first values, so that outputs depend on inputs."""
    random = np.random.default_rng(0)
    for weight in state.optimizers.weights:
        weight.assign(weight.numpy() + size * random.standard_normal(weight.shape))


def tensors_of(parts, segments):
    import tensorflow as tf

    from r2d2.pipeline.mixer import Mixed

    return {k: tf.constant(x) for k, x in parts.stager.arrays(Mixed.of(segments)).items()}


def batch_from(parts, segments):
    tensors = tensors_of(parts, segments)
    return parts.step.stages.objective.batch(tensors | {"real": 1.0})


def segment_spec(burn_in=2, length=6, stride=3, image=False, frame_stack=1):
    shape, dtype = ((6, 6), "uint8") if image else ((3,), "float32")
    observation = Leaf((), "box", shape, dtype, (0,), (255,))
    action = Leaf((), "discrete", (), "int64", (0,), (3,))
    env = EnvSpec((observation,), (action,), None, frame_stack)
    return SegmentSpec(env, burn_in, length, stride, 2, {})


def random_segments(spec, streams, seed=0):
    """Yields a segment of each stream, again and again, from the real cutter."""
    random, cutter = np.random.default_rng(seed), Cutter(spec, np.arange(streams))
    while True:
        row = {
            name: random.uniform(0, 255, (streams, *field.shape)).astype(field.dtype)
            for name, field in spec.row_fields().items()
        }
        row["first"] = row["last"] = np.zeros(streams, bool)
        if segments := cutter.add(row, random.random((streams, 2), np.float32), 0):
            yield segments


def overrides(settings):
    return [f"{key}={json.dumps(value)}" for key, value in settings.items()]


def r2d2(*arguments, code=0, prefix=(), **options):
    command = [*prefix, *R2D2, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=380, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def loopback_only():
    """A command prefix: a new network namespace, and none of the dependencies' switches."""
    unshare = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    prefix = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    need(shutil.which("unshare"), "unshare")
    need(subprocess.run([*prefix, "true"]).returncode == 0, "network namespaces and iproute2")
    unset = [f"--unset={name}" for name in os.environ if name.startswith(("RAY_", "ORT_"))]
    return [*prefix, "env", *unset]


def need(present, what):
    """CI installs everything, so there a missing tool is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def records(run):
    from r2d2.monitor.jsonl import read

    return read(Path(run) / "metrics.jsonl")


def summary(run):
    return json.loads((Path(run) / "summary.json").read_text())


def wait_until(condition, seconds=120, process=None):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            if process and process.stdout:
                os.set_blocking(process.stdout.fileno(), False)
                print((process.stdout.buffer.read() or b"").decode())
            pytest.fail("waited in vain")
        assert process is None or process.poll() is None or condition(), process.communicate()
        time.sleep(0.1)


def alive(processes):
    def running(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if running(process)]


def titled(process, title):
    found = []
    for child in alive(psutil.Process(process.pid).children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            found += [child] * " ".join(child.cmdline()).startswith(title)
    return found


@contextlib.contextmanager
def started(command, **options):
    """A process in a session of its own. What is left of it at the end is killed."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    # Tests that run in the background pass on an ignored SIGINT, which no script can trap.
    command = ["env", "--default-signal=INT", *command]
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **pipes | options)
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in [*psutil.Process(process.pid).children(True), process]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
        process.wait()


def saved_replay(run):
    """Each weight in the newest checkpoint's replay, by all of its segment's content."""
    from r2d2.policy.graph import PolicyGraph
    from r2d2.replay.store import unpack
    from r2d2.storage import checkpoints, trees

    checkpoint = checkpoints.open_any(Path(run), pytest.fail)
    graph, found = PolicyGraph.from_files(checkpoint.files), {}
    config = load_config(checkpoints.stored_settings(checkpoint))
    spec = SegmentSpec.of(graph, config.sequence, config.env.reward_smoothing)
    for shard in [rank["replay"] for rank in trees.from_files("ranks", checkpoint.files)]:
        for name, first, _ in shard["chunks"]:
            arrays = dict(np.load(next(Path().rglob(name))))
            rows = np.arange(max(shard["oldest"] - first, 0), len(arrays["stream"]))
            for part, segments in unpack(spec, arrays, rows):
                for place, row in enumerate(part):
                    # Format 1 has no context, which is read as zeros.
                    names = [k for k in sorted(segments) if k in arrays]
                    content = b"".join(segments[k][place].tobytes() for k in names)
                    assert content not in found
                    found[content] = shard["weights"][first + row - shard["oldest"]]
    return found


def arrays_of(run):
    """Those of the run's newest checkpoint."""
    from r2d2.storage import checkpoints

    return checkpoints.open_any(Path(run), pytest.fail).arrays


def load_and_save(run, changes=()):
    """Resumes a run that is at its limit, and so would be left alone, to see what it restores."""
    from r2d2.run import session, train

    def save(self, together):
        self._begin_saving(together)
        return self._saver.finish(together)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "_summary_if_finished", lambda request: None)
        patch.setattr(session.Session, "_save", save)
        return train.train(None, changes, run)


def habit(name, kwargs=None, **settings):
    """As `toy`, for an environment of habits.py."""
    own = {"env.id": f"{ROOT}/tests/habits.py:{name}", "env.kwargs": kwargs or {}}
    return (
        toy("", network__core="none") | own | {k.replace("__", "."): x for k, x in settings.items()}
    )


def scored(run, *arguments):
    """What `r2d2 eval --json` prints."""
    from r2d2.cli.main import main

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["eval", str(run), "--json", *arguments]) == 0
    return json.loads(printed.getvalue())


def files_in(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@contextlib.contextmanager
def small_disk(size):
    """The folder `disk`, on a file system of this size."""
    Path("disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", "disk"]
    need(os.geteuid() == 0 and subprocess.run(mount).returncode == 0, "root, to mount a small disk")
    try:
        yield Path("disk")
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


def fill(disk):
    subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)


def episodes_of(name, count=3, rows=60, **settings):
    """The rows of each episode of each stream under random actions, the outcomes, and the spec."""
    from r2d2.config.environment import EnvSettings
    from r2d2.data.random_actions import RandomActions
    from r2d2.envs.choose import make_streams

    envs = make_streams(EnvSettings(name, **settings), range(count), 0, trial=True)
    with contextlib.closing(envs):
        policy, row = RandomActions(envs.spec, 0), envs.reset(range(count))
        under_way, ended = {}, []
        for _ in range(rows):
            for place, stream in enumerate(range(count) if envs.which is None else envs.which):
                own = {key: values[place] for key, values in row.items()}
                assert own["first"] == (stream not in under_way)
                under_way.setdefault(stream, []).append(own)
                ended += [under_way.pop(stream)] if own["last"] else []
            row = envs.step(policy.step(row)[0])
        return ended, envs.outcomes(), envs.spec


def loss_of(agent, batch):
    state = agent.prepare(batch)
    return agent.loss(batch._replace(targets=agent.targets(batch, state)), state)
