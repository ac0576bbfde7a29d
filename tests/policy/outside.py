"""Runs both exports on recorded inputs, as a user without the package would."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["r2d2"] = None  # Importing it now fails.

import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
import tensorflow as tf  # noqa: E402

session, model = onnxruntime.InferenceSession("policy.onnx"), tf.saved_model.load("saved")
names = [output.name for output in session.get_outputs()]
runtimes = {
    "onnx": lambda inputs: dict(zip(names, session.run(names, inputs), strict=True)),
    "saved": model.step,
}
types = {"tensor(float)": np.float32, "tensor(int32)": np.int32}
recorded = dict(np.load("inputs.npz"))
for runtime, step in runtimes.items():
    state = {
        x.name: np.zeros([2, *x.shape[1:]], types[x.type])
        for x in session.get_inputs()
        if x.name.startswith("state.")
    }
    actions = []
    for t in range(len(recorded["first"])):
        outputs = step(state | {name: values[[t, t]] for name, values in recorded.items()})
        state = {name: outputs["next_" + name] for name in state}
        actions.append(np.asarray(outputs["env_action"])[1])
    np.save(f"{runtime}.npy", actions)
