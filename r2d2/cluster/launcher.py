"""Tells whether this process is one of many learners, and joins the others if so."""

import importlib.util
import os
from collections.abc import Mapping

from r2d2.errors import InputError
from r2d2.ranks.group import Group

# Set by horovodrun with Gloo, by Open MPI, by MPICH and Intel MPI, and by srun.
_SIZES = ("HOROVOD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


def under_srun(environ: Mapping[str, str]) -> bool:
    """Whether each rank is a task of Slurm's.

    The `mpirun` of MPICH and of Intel starts one task on each node, and that starts the ranks.
    """
    tasks = environ.get("SLURM_STEP_NUM_TASKS")
    launched = any(name in environ for name in (*_SIZES[:2], "MPI_LOCALNRANKS"))
    return tasks is not None and not launched and environ.get("PMI_SIZE", tasks) == tasks


def join_group() -> Group:
    variable = next((name for name in _SIZES if name in os.environ), None)
    if variable is None or int(os.environ[variable]) == 1:
        return Group()
    if importlib.util.find_spec("horovod") is None:
        raise InputError(
            f"This is one of {os.environ[variable]} learners ({variable}), and Horovod is not "
            "installed. Run `r2d2 install-horovod` on every host."
        )
    from r2d2.cluster.horovod_group import HorovodGroup
    from r2d2.cluster.slurm import meet_under_slurm

    if under_srun(os.environ):
        meet_under_slurm()
    return HorovodGroup(int(os.environ[variable]))
