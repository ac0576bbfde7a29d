import gc
import os
import sys
from pathlib import Path

import hypothesis
import pytest

from r2d2.devices.tensorflow_start import import_tensorflow, leave_out_unused_imports
from r2d2.user_code import imports

hypothesis.settings.register_profile(
    "seeded", derandomize=True, max_examples=60, deadline=None, database=None
)
hypothesis.settings.load_profile("seeded")

gc.set_threshold(100_000)  # Tracing makes objects by the million.
leave_out_unused_imports()
tf = import_tensorflow()
# One op at a time, as in a serial run. The other core has the other worker.
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.threading.set_intra_op_parallelism_threads(1)
# Optimizing a graph that runs a few times takes longer than it saves.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
# Two logical devices stand in for GPUs in the tests of placement and staging.
tf.config.set_visible_devices([], "GPU")
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
tf.zeros(1).numpy()  # The first op fixes these settings.


@pytest.fixture(autouse=True)
def empty_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A run adds its working folder to both.
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(imports, "folders", [])
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Each worker starts on an equal part of the list. So none is left with a long test last."""
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    long = [item for item in items if item.get_closest_marker("cluster")]
    others = [item for item in items if not item.get_closest_marker("cluster")]
    size = -(-len(others) // workers)
    items.clear()
    for worker in range(workers):
        items += long[worker::workers] + others[worker * size : (worker + 1) * size]


@pytest.fixture(autouse=True)
def no_graphs_left_behind():
    """They are cycles. Gigabytes of them would pile up, and slow every later test."""
    yield
    gc.collect()
    gc.freeze()  # Walking all that has been imported so far would take half a second each time.
