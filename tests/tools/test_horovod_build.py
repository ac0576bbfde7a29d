"""What can be checked without building Horovod."""

import sys
from pathlib import Path

import pytest

from r2d2.cli.main import main
from r2d2.cluster.slurm import tasks_per_node
from r2d2.tools.horovod_build import cache_folder, switches


@pytest.mark.parametrize(
    "variable", ["HOROVOD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"]
)
def test_under_a_launcher_without_horovod_nothing_trains(variable, monkeypatch, capsys):
    monkeypatch.setenv(variable, "4")
    monkeypatch.setitem(sys.modules, "horovod", None)
    assert main(["train", "cartpole-impala"]) == 2
    assert "r2d2 install-horovod" in capsys.readouterr().err and not Path("runs").exists()


def test_the_users_build_switches_win_and_have_their_own_wheel():
    chosen = switches({"HOROVOD_WITH_MPI": "1", "HOROVOD_GPU_OPERATIONS": "NCCL", "HOME": "/"})
    assert "HOROVOD_WITHOUT_MPI" in switches({}) and "HOROVOD_WITHOUT_MPI" not in chosen
    assert chosen["HOROVOD_GPU_OPERATIONS"] == "NCCL" and "HOME" not in chosen
    assert cache_folder(chosen) != cache_folder(switches({}))


def test_missing_tools_and_a_wrong_archive_are_named_first(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["install-horovod"]) == 2
    assert "a C++ compiler (Debian: g++); CMake" in capsys.readouterr().err
    for tool in "c++", "cmake", "make", "mpicxx", "other.tar.gz":
        Path(tool).touch(0o755)
    assert main(["install-horovod", "--archive", "other.tar.gz"]) == 2
    assert "SHA-256" in capsys.readouterr().err


def test_slurms_list_of_tasks():
    assert tasks_per_node("2(x3),1,12") == [2, 2, 2, 1, 12]
