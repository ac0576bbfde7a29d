"""Tells whether this process is one of many learners, and joins the others if so."""

import importlib.util
import os

from r2d2.system.errors import InputError
from r2d2.system.group import Group

# Set by horovodrun with Gloo, by Open MPI, by MPICH and Intel MPI, and by srun.
_SIZES = ("HOROVOD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")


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

    under_srun = "SLURM_STEP_NUM_TASKS" in os.environ and variable in _SIZES[2:]
    if under_srun:
        meet_under_slurm()
    return HorovodGroup(int(os.environ[variable]))
