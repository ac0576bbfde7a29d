"""Times what export_step.py wrote on JAX's first device, and compares it with the CPU's result.

It needs only JAX: python benchmarks/run_step.py OUT
"""

import json
import statistics
import sys
import time
from pathlib import Path

import jax
import numpy as np
from jax.extend.backend import get_backend, get_compile_options

jax.config.update("jax_enable_x64", True)  # The counters are int64.
folder, backend, device = Path(sys.argv[1]), get_backend(), jax.devices()[0]
began = time.perf_counter()
program = backend.compile_and_load(
    (folder / "step.mlir").read_text(), [device], get_compile_options(1, 1)
)
compiling = time.perf_counter() - began
with np.load(folder / "inputs.npz") as file:
    arrays = [file[f"arr_{index}"] for index in range(len(file.files))]

seconds = []
while len(seconds) < 3 or (sum(seconds) < 5 and len(seconds) < 50):
    inputs = jax.block_until_ready([jax.device_put(array.copy(), device) for array in arrays])
    began = time.perf_counter()
    outputs = jax.block_until_ready(program.execute(inputs))
    seconds.append(time.perf_counter() - began)

expected = np.load(folder / "expected.npy")
error = np.abs(np.asarray(outputs[0]) - expected) / np.maximum(np.abs(expected), 1)
result = {"device": device.device_kind, "compile_seconds": compiling}
result |= {"step_seconds": statistics.median(seconds[1:]), "largest_error": float(error.max())}
print(json.dumps(result))
sys.exit(0 if error.max() < 0.01 else "The result differs from the CPU's by more than 1%.")
