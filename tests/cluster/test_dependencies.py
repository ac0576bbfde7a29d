"""Places where a dependency behaves in a way that one could not guess."""

import errno
import fcntl
import io
import json
import os
import subprocess
import sys
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from r2d2.cluster import ray_token
from r2d2.cluster.horovod_group import explain
from r2d2.cluster.launcher import under_srun
from r2d2.cluster.private_ray import object_store_bytes
from r2d2.devices import machine
from r2d2.storage import checkpoints, lock
from r2d2.tools import horovod_build


def test_no_array_is_named_allow_pickle_and_an_old_one_is_left_out(monkeypatch):
    savez = np.savez

    def before_2_2(file, **arrays):
        assert "allow_pickle" not in arrays
        savez(file, **arrays)

    monkeypatch.setattr(np, "savez", before_2_2)
    path = checkpoints.save(
        Path("a"), checkpoints.Checkpoint({"updates": 0}, {"w": np.ones(2)}, {}), 1
    )
    with (
        zipfile.ZipFile(path / "variables.npz", "a") as archive,
        archive.open("allow_pickle.npy", "w") as file,
    ):
        np.save(file, False)
    manifest = json.loads((path / "checkpoint.json").read_text())
    manifest["crc32"]["variables.npz"] = zlib.crc32((path / "variables.npz").read_bytes())
    (path / "checkpoint.json").write_text(json.dumps(manifest))
    assert list(checkpoints.load(path).arrays) == ["w"]


def test_horovod_is_unpacked_by_a_python_without_extraction_filters(monkeypatch, tmp_path):
    with tarfile.open("source.tar.gz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo(f"horovod-{horovod_build.VERSION}/setup.py"), io.BytesIO())
    extract = tarfile.TarFile.extractall

    def as_in_3_11_2(self, path, **options):
        assert options.get("filter") is None
        extract(self, path)

    def unpacked(source):
        raise KeyError(*(file.name for file in source.iterdir()))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(tarfile.TarFile, "extractall", as_in_3_11_2)
    monkeypatch.setattr(horovod_build, "_verify", lambda archive: None)
    monkeypatch.setattr(horovod_build, "missing_tools", lambda chosen: [])
    monkeypatch.setattr(horovod_build, "adjust", unpacked)
    monkeypatch.setattr(subprocess, "run", lambda *a, **k: subprocess.CompletedProcess(a, 0))
    with pytest.raises(KeyError, match="setup"):
        horovod_build.install(print, 1, Path("source.tar.gz"), True)


def test_hosts_that_share_a_home_end_with_one_token(monkeypatch, tmp_path):
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(tmp_path / "ray/token"))
    monkeypatch.setattr(Path, "exists", lambda self: False)  # All have looked before any writes.

    def start(_):
        ray_token.make_token()
        return ray_token.token_path().read_text()

    with ThreadPoolExecutor(8) as pool:
        (token,) = set(pool.map(start, range(32)))
    assert len(token) == 64 and ray_token.token_path().stat().st_mode & 0o077 == 0
    assert os.listdir(tmp_path / "ray") == ["token"]


def test_rays_store_fits_shared_memory_and_the_containers_limit(monkeypatch):
    def size(memory, shared, ranks=1):
        monkeypatch.setattr(machine, "memory", lambda: memory)
        monkeypatch.setattr(machine, "shared_memory", lambda: shared)
        return object_store_bytes(ranks, said.append)

    said = []
    assert size(10**12, 10**12) == 2**33 and size(4 * 10**9, 10**12) == 4 * 10**8
    assert 4 * size(10**12, 10**9, ranks=4) < 10**9 and not said
    size(10**12, 64 * 10**6)
    assert "--shm-size" in said[0]


@pytest.mark.parametrize(
    ("environ", "srun"),
    [
        ({"SLURM_STEP_NUM_TASKS": "8"}, True),
        ({"SLURM_STEP_NUM_TASKS": "8", "PMI_SIZE": "8"}, True),
        ({"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "8"}, False),
        ({"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "2", "MPI_LOCALNRANKS": "1"}, False),
        ({"SLURM_STEP_NUM_TASKS": "2", "OMPI_COMM_WORLD_SIZE": "2"}, False),
        ({"PMI_SIZE": "2"}, False),
    ],
)
def test_mpirun_inside_a_job_is_not_taken_for_srun(environ, srun):
    assert under_srun(environ) == srun


@pytest.mark.slow
@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_any_host_takes_over_from_a_killed_run_and_none_from_a_live_one(
    code, monkeypatch
):
    def no_flock(*arguments):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", no_flock)
    monkeypatch.setattr(lock, "LEASE_SECONDS", 1)
    first, second = lock.Lock(Path("lock")), lock.Lock(Path("lock"))
    assert first.acquire() and second.in_use() and not second.acquire()
    marker = Path("lock-lease").read_text()
    first.release()
    assert not second.in_use() and os.uname().nodename in marker
    Path("lock-lease").write_text(marker.replace(os.uname().nodename, "elsewhere"))
    assert second.acquire()
    second.release()


@pytest.mark.parametrize(
    ("cause", "words"),
    [
        ("ncclCommInitRank failed: unhandled system error", "NCCL failed: ncclCommInitRank failed"),
        ("Horovod has been shut down.", "another learner ended: Horovod has been shut down"),
        ("Mismatched tensor shapes", "a collective failed: Mismatched tensor shapes"),
    ],
)
def test_a_collectives_error_keeps_its_cause(cause, words):
    node = "HorovodAllreduce_0"
    text = f"Graph execution error:\n\nDetected at node {node} defined at (most recent call last):"
    text += f'\n  File "a.py", line 1, in f\n\n{cause}\n\t [[{{{{node {node}}}}}]] [Op:__f_9]'
    assert explain(tf.errors.UnknownError(None, None, text)).startswith(words)


def test_a_process_that_is_stuck_in_native_code_ends_at_its_deadline():
    script = (
        "import ctypes; from r2d2.processes.deadline import Deadline\n"
        "deadline = Deadline()\n"
        "with deadline.within(5, 'too early'): pass\n"
        "with deadline.within(0.1, 'stuck'): ctypes.CDLL(None).pause()"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stderr) == (1, "stuck\n")
